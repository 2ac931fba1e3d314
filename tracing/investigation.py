"""When an issue began, what changed then, and what it is concentrated on."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import accumulate, compress, pairwise
from typing import Any, NamedTuple

from django.db.models import QuerySet

from tracing.analysis.set_up import short_name
from tracing.analysis.statistics import Rate, latest_episode, log_chance_of_as_many, total
from tracing.analysis.suspects import Cell, Hourly, Suspect, name_suspects
from tracing.clock import DAY, HOUR
from tracing.filters import TraceFilter, find_traces
from tracing.models import OTHER, Finding, Issue, ToolChange
from tracing.selection import Selection

LOOKBACK_MS = 30 * DAY
RESULT_SHAPE = "result_shape"  # the dimension of a change that has a tool, but no value
_LEAST_HISTORY = (3, 30)  # hours with traffic, and traces
# The chances that a value just happened not to run, given its use before a gap and after it.
_ABSENT_BEFORE, _ABSENT_AFTER = math.log(1e-6), math.log(1e-3)
_HOURS_OF_USE = 24
_VERSIONS = ("prompt_version", "release", "tool_version")  # one takes the place of another
_DEPLOYED = ("prompt_version", "release", "model")
_LABEL_DIMENSIONS = (*_DEPLOYED, "temperature")
# Each is a column of the issue's counters. These are the metric and key that count its traffic.
_FACET_DIMENSIONS = {"turn": ("turn", "turn"), "tool_version": ("tool", "version")}


class Onset(NamedTuple):
    at_ms: int  # its first trace in the hour when the rate rose
    before: Rate
    during: Rate
    calm_ms: int  # where `before` starts
    hour_ms: int
    ended_ms: int | None


class Change(NamedTuple):
    at_ms: int
    dimension: str
    value: str
    tool: str = ""
    is_return: bool = False  # if so, only its hour is known


class _Traffic(NamedTuple):
    """For each slice, by place among the hours: the traces that were hit, and all of them.

    A slice has only the hours in which it ran: there can be thousands, each short-lived.
    """

    hours: list[int]
    hit: dict[int, dict[int, int]]
    of: dict[int, dict[int, int]]

    def added(self, by_slice: dict[int, dict[int, int]], parts: Collection[int]) -> list[int]:
        sums = [0] * len(self.hours)
        for part in parts:
            for place, traces in by_slice[part].items():
                sums[place] += traces
        return sums

    def summed(self, parts: Collection[int]) -> dict[int, Rate]:
        hit, of = self.added(self.hit, parts), self.added(self.of, parts)
        return {self.hours[n]: Rate(hit[n], of[n]) for n in compress(range(len(of)), of)}


class Investigation:
    """It looks at the 30 days up to the issue's last trace, in the traffic of its own agents."""

    def __init__(self, issue: Issue, selection: Selection) -> None:
        self._issue, self._catalogue = issue, selection.catalogue
        since = issue.last_seen_ms - LOOKBACK_MS
        window = selection.between(since - since % DAY)
        groups = ["slice_id", *_FACET_DIMENSIONS]
        self._hit_places = window.sums("issue", [issue.pk], groups, ["traces"])
        slices = self._catalogue.slices
        self.agents = {slices[row[0]].agent for row in self._hit_places} or {issue.agent}
        self.window = window.having(agent=self.agents)
        self._hourly_by_dimension: dict[str, Hourly] = {}

    @cached_property
    def _traffic(self) -> _Traffic:
        groups, runs = ["start_ms", "slice_id"], self._catalogue.facets("run")
        rows = self.window.sums("facet", runs, groups, ["traces"], by_hour=True)
        hours = sorted({row[0] for row in rows})
        places = {ms: n for n, ms in enumerate(hours)}
        of: dict[int, dict[int, int]] = {part: {} for part in sorted({row[1] for row in rows})}
        hit: dict[int, dict[int, int]] = {part: {} for part in of}
        for ms, part, traces in rows:
            of[part][places[ms]] = traces
        for ms, part, traces in self._hit_by_hour("slice_id"):
            if ms in places and part in of:
                hit[part][places[ms]] = min(traces, of[part].get(places[ms], 0))
        return _Traffic(hours, hit, of)

    def _hit_by_hour(self, column: str) -> list[tuple[int, Any, int]]:
        return self.window.sums("issue", [self._issue.pk], ["start_ms", column], ["traces"], True)

    @cached_property
    def _hours(self) -> dict[int, Rate]:
        return self._traffic.summed(self._traffic.of)

    @cached_property
    def _facet_values(self) -> dict[int, tuple[str, Any]]:
        """Each facet that counts its traffic, with its dimension and value."""
        tool = self._issue.tool
        by_metric = {metric: (name, key) for name, (metric, key) in _FACET_DIMENSIONS.items()}
        return {
            pk: (name, facet[key])
            for pk, facet in self._catalogue.facets(*by_metric).items()
            if facet.get("tool", tool) == tool
            for name, key in [by_metric[facet["metric"]]]
        }

    def _facet_cells(self) -> dict[str, list[Cell]]:
        traffic, hit = Counter[tuple[str, Any, int]](), Counter[tuple[str, Any, int]]()
        values, slices = self._facet_values, self._catalogue.slices
        for pk, part, traces in self.window.sums(
            "facet", values, ["facet_id", "slice_id"], ["traces"]
        ):
            traffic[*values[pk], part] += traces
        for part, *place, traces in self._hit_places:
            for name, value in zip(_FACET_DIMENSIONS, place, strict=True):
                hit[name, value, part] += traces
        tables: dict[str, list[Cell]] = {name: [] for name in _FACET_DIMENSIONS}
        for (name, value, part), traces in traffic.items():
            rate = Rate(min(hit[name, value, part], traces), traces)
            tables[name].append(Cell(slices[part], str(value), rate))
        return tables

    def _facet_hours(self, dimension: str) -> Hourly:
        values = {
            pk: value for pk, (name, value) in self._facet_values.items() if name == dimension
        }
        traffic = Counter[tuple[int, Any]]()
        for pk, ms, traces in self.window.hourly(values):
            traffic[ms, values[pk]] += traces
        hit = {(ms, value): traces for ms, value, traces in self._hit_by_hour(dimension)}
        found: Hourly = defaultdict(dict)
        for (ms, value), traces in sorted(traffic.items()):
            found[str(value)][ms] = Rate(min(hit.get((ms, value), 0), traces), traces)
        return found

    def _slices_by(self, dimension: str) -> dict[str, list[int]]:
        parts = defaultdict(list)
        for part in self._traffic.of:
            parts[getattr(self._catalogue.slices[part], dimension)].append(part)
        return parts

    def _label_hours(self, dimension: str) -> Hourly:
        return {
            value: self._traffic.summed(own) for value, own in self._slices_by(dimension).items()
        }

    def _use(self, dimension: str) -> tuple[list[int], dict[str, list[int]]]:
        """Some hours, and each value's traces in them."""
        if dimension not in _FACET_DIMENSIONS:
            traffic, slices = self._traffic, self._slices_by(dimension)
            return traffic.hours, {v: traffic.added(traffic.of, own) for v, own in slices.items()}
        hourly = self._hourly(dimension)
        hours = sorted(set[int]().union(*hourly.values()))
        return hours, {v: [own.get(ms, Rate()).of for ms in hours] for v, own in hourly.items()}

    def _hourly(self, dimension: str) -> Hourly:
        if dimension not in self._hourly_by_dimension:
            read = self._facet_hours if dimension in _FACET_DIMENSIONS else self._label_hours
            self._hourly_by_dimension[dimension] = read(dimension)
        return self._hourly_by_dimension[dimension]

    @property
    def has_history(self) -> bool:
        """Whether a rise could have shown."""
        hours, traces = _LEAST_HISTORY
        return len(self._hours) >= hours and total(self._hours.values()).of >= traces

    @cached_property
    def onset(self) -> Onset | None:
        """Of its latest episode. None if its rate has not risen in the traffic on record."""
        hours, rates = list(self._hours), list(self._hours.values())
        if not (episode := latest_episode(rates)):
            return None
        calm_from, start, stop = episode
        found = self._findings().filter(started_ms__gte=hours[start])
        first = found.order_by("started_ms").values_list("started_ms", flat=True).first()
        return Onset(
            first or hours[start],
            total(rates[calm_from:start]),
            total(rates[start:stop]),
            hours[calm_from],
            hours[start],
            None if stop is None else hours[stop],
        )

    @cached_property
    def changes(self) -> list[Change]:
        """When each prompt version, release, model and version of its tool came, or came back.

        And when its tool's results changed shape.
        """
        slices = [each for each in self._catalogue.slices.values() if each.agent in self.agents]
        firsts: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)

        def note(dimension: str, tool: str, value: str, ms: int) -> None:
            if value and value != OTHER:
                firsts[dimension, tool][value] = min(ms, firsts[dimension, tool].get(value, ms))

        for each in slices:
            for dimension in _DEPLOYED:
                note(dimension, "", getattr(each, dimension), each.first_ms)
        for facet in self._catalogue.facets("tool").values():
            if self._issue.tool in ("", facet["tool"]):
                note("tool_version", facet["tool"], facet["version"], facet["first_ms"])
        found = []
        for (dimension, tool), by_value in firsts.items():
            # Values that ran side by side from the start are no change.
            start = min(by_value.values())
            settled = start + min(DAY, max(0, self._issue.last_seen_ms - start) // 20)
            found += [
                Change(ms, dimension, value, tool) for value, ms in by_value.items() if ms > settled
            ]
            if len(by_value) > 1 and tool in ("", self._issue.tool):
                found += [
                    Change(ms, dimension, value, tool, is_return=True)
                    for value, ms in _returns(*self._use(dimension))
                    if value in by_value
                ]
        return sorted(found + self._result_changes())

    def _result_changes(self) -> list[Change]:
        own = ToolChange.objects.filter(
            tool__project_id=self._issue.project_id, what="result", at_ms__gte=self.window.since
        )
        own = own.filter(tool__name=short_name(self._issue.tool)) if self._issue.tool else own
        return [
            Change(ms, RESULT_SHAPE, "", tool)
            for ms, tool in own.values_list("at_ms", "tool__name")
        ]

    def ran_in_episode(self, change: Change) -> bool:
        """Whether any trace that the issue hit since its onset had that value."""
        assert self.onset
        since, until = self.onset.hour_ms, self.onset.ended_ms or self.window.until
        is_of_results = change.dimension == RESULT_SHAPE
        if is_of_results:
            since = max(since, change.at_ms // HOUR * HOUR)
        elif change.tool in ("", self._issue.tool):
            own = self._hourly(change.dimension).get(change.value, {})
            return any(rate.hit for ms, rate in own.items() if since <= ms < until)
        # The issue's counters know no version of any other tool.
        where = [f"tool:{change.tool}"] + ([] if is_of_results else [f"version:{change.value}"])
        wanted = TraceFilter(
            issue=self._issue.pk, has="tool", where=where, since=since, until=until
        )
        return find_traces(self._catalogue, wanted).exists()

    @cached_property
    def suspects(self) -> list[Suspect]:
        slices, traffic = self._catalogue.slices, self._traffic
        rates = {
            part: Rate(sum(traffic.hit[part].values()), sum(of.values()))
            for part, of in traffic.of.items()
        }
        tables = {
            name: [
                Cell(slices[part], getattr(slices[part], name), rate)
                for part, rate in rates.items()
            ]
            for name in _LABEL_DIMENSIONS
        }
        return self._present_first(name_suspects(tables | self._facet_cells(), self._hourly))

    def _findings(self) -> QuerySet[Finding]:
        found = Finding.objects.filter(issue=self._issue, counted=True)
        slice_ids = self.window.slice_ids
        return found if slice_ids is None else found.filter(slice_id__in=slice_ids)

    @cached_property
    def reopener(self) -> Finding | None:
        """The failure that reopened it, for a day. After that, something else may be behind it."""
        issue = self._issue
        if not issue.regressed_ms or issue.last_seen_ms - issue.regressed_ms > DAY:
            return None
        event = issue.events.filter(type="regressed").last()
        return self._findings().filter(trace=event.values["trace"]).first() if event else None

    def _last_hour_of(self, dimension: str, value: str) -> int:
        return max(self._hourly(dimension).get(value, ()), default=0)

    def value_in(self, finding: Finding, dimension: str) -> str:
        labels = self._catalogue.slices.get(finding.slice_id)
        return str(getattr(finding if dimension in _FACET_DIMENSIONS else labels, dimension, ""))

    def _present_first(self, suspects: list[Suspect]) -> list[Suspect]:
        """An old version can have the most evidence, long after it was replaced."""
        lead = suspects and (self.reopener or self._findings().order_by("started_ms").last())
        if not lead:
            return suspects
        live = [s for s in suspects if s.value == self.value_in(lead, s.dimension)]
        for each in suspects:
            if each not in live and each.dimension != "turn":
                last_ms = self._last_hour_of(each.dimension, each.value)
                each.is_past = bool(self.reopener) or last_ms < lead.started_ms - DAY
        replaced = {each.dimension for each in live}.intersection(_VERSIONS)
        return sorted(
            suspects, key=lambda s: (s.is_past, s.dimension in replaced and s not in live)
        )


def _returns(hours: list[int], use: dict[str, list[int]]) -> Iterator[tuple[str, int]]:
    """Each value and hour in which it ran again, after others had taken its place."""
    before = list(accumulate(map(sum, zip(*use.values(), strict=True)), initial=0))

    def is_unlikely(own: list[int], places: list[int], gap: int, limit: float) -> bool:
        share = Rate(sum(own[n] for n in places), before[places[-1] + 1] - before[places[0]])
        return log_chance_of_as_many(share, Rate(0, gap)) < limit

    for value, own in use.items():
        ran = list(compress(range(len(hours)), own))
        for n, (last, again) in enumerate(pairwise(ran), 1):
            if (
                (gap := before[again] - before[last + 1])
                and is_unlikely(own, ran[max(0, n - _HOURS_OF_USE) : n], gap, _ABSENT_BEFORE)
                and is_unlikely(own, ran[n : n + _HOURS_OF_USE], gap, _ABSENT_AFTER)
            ):
                yield value, hours[again]
