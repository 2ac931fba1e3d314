"""How two versions of a prompt did in production, and whether a prompt is becoming a patchwork."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tracing.analysis.jsontext import Json
from tracing.analysis.statistics import Rate, log_chance_of_as_many, raised_stretch, total
from tracing.analysis.templates import prohibitions_in, units_of
from tracing.models import Issue, PromptVersion
from tracing.selection import Catalogue, Selection

LEAST_TRACES = 30  # on each side, to say anything
_FALSE_ALARMS = 0.01  # over all the issues of one comparison
_LEAST_RATIO = 1.5
_GONE = 0.1  # of its other rate
_EVIDENCE_OF_EPISODE = 9  # a log-likelihood ratio
_LEAST_REST = 0.25  # as much traffic as the episode had, to tell how the version does without it
_HOWS = {
    (True, True): "came",
    (True, False): "grew",
    (False, True): "went_away",
    (False, False): "fell",
}
_VERSIONS_OF_A_PILE = 4
_PROHIBITIONS_OF_A_PILE = 3  # added over those versions


class Moved(NamedTuple):
    issue: Issue
    how: str  # went_away, fell, came, grew or episode
    old: Rate
    new: Rate


class Side:
    """All the traces that ran with one version."""

    def __init__(self, prompt: str, version: str, catalogue: Catalogue) -> None:
        self.labels = {"prompt_name": prompt, "prompt_version": version}
        self.selection = Selection(
            catalogue, labels={name: [value] for name, value in self.labels.items()}
        )
        self.traces = sum(row["traces"] for row in self.selection.totals("run"))

    @cached_property
    def _rows(self) -> list[Json]:
        return self.selection.totals("outcome", "kind")

    def rate(self, metric: str, **keys: str) -> Rate:
        return Rate(sum(row["traces"] for row in self._of(metric, keys)), self.traces)

    def values(self, metric: str, key: str, **keys: str) -> set[str]:
        return {row[key] for row in self._of(metric, keys)}

    def hourly(self, issue_ids: list[int]) -> dict[int, list[Rate]]:
        """Each issue's rate in each hour that had traffic."""
        if not issue_ids:
            return {}
        selection, groups = self.selection, ["issue_id", "start_ms"]
        rows = selection.sums("issue", issue_ids, groups, ["traces"], by_hour=True)
        hours = sorted(selection.hourly(selection.catalogue.facets("run")))
        calm = {ms: Rate(0, n) for _, ms, n in hours}
        found = {pk: calm.copy() for pk in issue_ids}
        for pk, ms, traces in rows:
            if ms in calm:
                found[pk][ms] = Rate(min(traces, calm[ms].of), calm[ms].of)
        return {pk: list(own.values()) for pk, own in found.items()}

    def _of(self, metric: str, keys: dict[str, str]) -> list[Json]:
        return [row for row in self._rows if row.items() >= (keys | {"metric": metric}).items()]


def what_moved(old: Side, new: Side) -> list[Moved] | None:
    """The clearest first. None if either has too little traffic to tell."""
    if min(old.traces, new.traces) < LEAST_TRACES:
        return None
    issues = Issue.objects.filter(project_id=old.selection.catalogue.project_id, count__gt=0)
    ids = list(issues.values_list("id", flat=True))
    before, after = (
        dict(side.selection.sums("issue", ids, ["issue_id"], ["traces"])) for side in (old, new)
    )
    hit, found = before.keys() | after.keys(), []
    for pk in hit:
        was, now = Rate(before.get(pk, 0), old.traces), Rate(after.get(pk, 0), new.traces)
        side, high, low = (new, now, was) if now.share > was.share else (old, was, now)
        chance = log_chance_of_as_many(high, low)
        if (
            chance < math.log(_FALSE_ALARMS / 2 / len(hit))
            and high.share >= _LEAST_RATIO * low.share
        ):
            found.append((chance, pk, side, low, was, now))
    loaded, moved = issues.in_bulk([each[1] for each in found]), []
    hourly = {side: side.hourly([f[1] for f in found if f[2] is side]) for side in (old, new)}
    for _, pk, side, low, was, now in sorted(found, key=lambda each: each[:2]):
        is_whole = low.share <= _GONE * max(was.share, now.share)
        how = "episode" if _is_episode(hourly[side][pk], low) else _HOWS[side is new, is_whole]
        moved.append(Moved(loaded[pk], how, was, now))
    return moved


def _is_episode(hours: list[Rate], other_version: Rate) -> bool:
    """An outage, or a tool's change, raises it for only a part of the version's time."""
    start, stop, evidence = raised_stretch(hours)
    inside = total(hours[start:stop])
    rest = max(total(hours[:start]), total(hours[stop:]), key=lambda each: each.of)
    is_raised_anyway = log_chance_of_as_many(rest, other_version) < math.log(_FALSE_ALARMS / 10)
    is_sizeable = rest.of >= _LEAST_REST * inside.of
    return evidence >= _EVIDENCE_OF_EPISODE and is_sizeable and not is_raised_anyway


class Growth(NamedTuple):
    version: PromptVersion
    characters: int
    prohibitions: int


def growth_of(versions: Sequence[PromptVersion]) -> list[Growth]:
    """Oldest first, and without the data that was filled in."""
    return [
        Growth(v, sum(map(len, units_of(v.text))), prohibitions_in(v.text))
        for v in versions
        if v.text
    ]


def pile_of_patches(growth: Sequence[Growth]) -> Growth | None:
    """Where it began, if version after version has only made it longer and forbidden more."""
    start = len(growth) - 1
    while start > 0 and growth[start - 1].characters < growth[start].characters:
        start -= 1
    is_pile = len(growth) - start >= _VERSIONS_OF_A_PILE and (
        growth[-1].prohibitions - growth[start].prohibitions >= _PROHIBITIONS_OF_A_PILE
    )
    return growth[start] if is_pile else None
