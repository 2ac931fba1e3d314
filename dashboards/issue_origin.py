"""Since when and why, as the issue page shows it: the onset, the chart and the suspects."""

from functools import cached_property
from typing import Any, NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dashboards import charts, diffs
from dashboards.boards.panels import Figure, traces_text
from dashboards.charts import Marker, Point, Series
from dashboards.scope import Scope, counted
from dashboards.templatetags.display import filled, layer_name
from dashboards.tool_versions import readable, version_names
from tracing import models
from tracing.analysis.jsontext import Json
from tracing.analysis.statistics import Rate, percent
from tracing.analysis.suspects import Suspect
from tracing.clock import DAY, HOUR
from tracing.investigation import RESULT_SHAPE, Change, Investigation
from tracing.wording import listed

DIMENSION_NAMES = {
    "prompt_version": gettext_lazy("Prompt version"),
    "tool_version": gettext_lazy("Tool version"),
    RESULT_SHAPE: gettext_lazy("The results of"),
    "release": gettext_lazy("Release"),
    "model": gettext_lazy("Model"),
    "temperature": gettext_lazy("Temperature"),
    "turn": gettext_lazy("Turn"),
}
_CHANGES_SHOWN = 6
_LINES_SHOWN = 12


class NamedChange(NamedTuple):
    change: Change
    name: Any  # of its dimension
    what: str


class ShownRate(NamedTuple):
    name: str
    rate: Rate
    hit: Figure
    of: Figure

    @property
    def interval(self) -> str:
        return " – ".join(map(percent, self.rate.interval))


class Origin:
    def __init__(self, issue: models.Issue, scope: Scope) -> None:
        self.issue, self._scope = issue, scope
        self._found = Investigation(issue, scope.selection)
        self.onset, self.has_history = self._found.onset, self._found.has_history
        self._window = scope.between(self._found.window.since)
        self.since_ms = self._found.window.since

    @cached_property
    def chart(self) -> Json | None:
        scope = self._scope
        counts = scope.selection.bucketed("issue", [self.issue.pk], scope.period.starts)
        points = [
            Point(b, n, scope.link(b, issue=self.issue.pk), traces_text(n), n)
            for _pk, b, n in sorted(counts)
        ]
        markers = [
            Marker(each.at_ms, what if each.value else _("%s changed") % what)
            for each, _name, what in self.changes
        ]
        markers += [Marker(self.onset.at_ms, _("Onset"), is_onset=True)] if self.onset else []
        series = Series(layer_name(self.issue.layer), f"--layer-{self.issue.layer}", points)
        return charts.over_time(scope.period, [series], markers=markers) if points else None

    @cached_property
    def changes(self) -> list[NamedChange]:
        """Those nearest its onset, or else the latest."""
        found = [each for each in self._found.changes if each.at_ms >= self.since_ms]
        moment = self.onset.at_ms if self.onset else self.issue.last_seen_ms
        nearest = sorted(found, key=lambda each: abs(each.at_ms - moment))[:_CHANGES_SHOWN]
        tools = {each.tool for each in nearest if each.dimension == "tool_version"}
        names = version_names(self.issue.project_id, tools)

        def shown(change: Change) -> NamedChange:
            value = change.value and names.get((change.tool, change.value), change.value)
            what = f"{change.tool} {value}".strip()
            return NamedChange(change, DIMENSION_NAMES[change.dimension], what)

        return [shown(each) for each in sorted(nearest)]

    @property
    def changes_at_onset(self) -> list[NamedChange]:
        at = self.onset.at_ms if self.onset else 0
        near = [each for each in self.changes if at - DAY <= each.change.at_ms <= at + 2 * HOUR]
        return [each for each in near if self._found.ran_in_episode(each.change)]

    @property
    def onset_rates(self) -> list[Figure]:
        """Before it, and since."""
        onset, window = self.onset, self._found.window
        assert onset
        ends = [(onset.calm_ms, onset.hour_ms), (onset.hour_ms, onset.ended_ms or window.until)]
        return [
            Figure(
                percent(rate.share), self._scope.between(*each).link(issue=self.issue.pk), rate.hit
            )
            for rate, each in zip((onset.before, onset.during), ends, strict=True)
        ]

    @property
    def suspects(self) -> list[Json]:
        found = self._found.suspects
        return [
            {
                "name": DIMENSION_NAMES[each.dimension],
                "is_past": each.is_past,
                "sentence": filled(*shown.sentence(), is_brief=True),
                "rates": self._rates(each, shown),
                "coincides_with": each.coincides_with
                and DIMENSION_NAMES[each.coincides_with.dimension],
                "diff": self._prompt_diff(each) if each is self._prompt_suspect else None,
            }
            for each, shown in zip(found, readable(self.issue, found), strict=True)
        ]

    @property
    def found_suspects(self) -> list[Suspect]:
        return self._found.suspects

    @cached_property
    def _prompt_suspect(self) -> Suspect | None:
        return next(
            (each for each in self._found.suspects if each.dimension == "prompt_version"), None
        )

    def _rates(self, suspect: Suspect, shown: Suspect) -> list[ShownRate]:
        is_pair = len(suspect.others) == 1
        other = suspect.others[0] if is_pair else None
        rest = _("The others except %s") % listed(shown.aside) if shown.aside else _("The others")
        name = rest if other is None else shown.others[0] or _("(none)")
        return [
            self._rate(suspect, suspect.value, shown.value, suspect.rate),
            self._rate(suspect, other, name, suspect.other_rate),
        ]

    def _rate(self, suspect: Suspect, value: str | None, name: str, rate: Rate) -> ShownRate:
        """No one list holds "the others", so those have no link."""
        dimension, agents = suspect.dimension, list(self._found.agents)
        traffic: Json = {dimension: value}
        if dimension in ("turn", "tool_version"):
            traffic = (
                counted("turn", turn=value)
                if dimension == "turn"
                else counted("tool", tool=self.issue.tool, version=value)
            )
        hit_url = self._window.link(issue=self.issue.pk, **{dimension: value}) if value else ""
        of_url = self._window.link(agent=agents[0], **traffic) if value and len(agents) == 1 else ""
        return ShownRate(
            name,
            rate,
            Figure(f"{rate.hit:,}", hit_url, rate.hit),
            Figure(f"{rate.of:,}", of_url, rate.of),
        )

    def _prompt_diff(self, suspect: Suspect) -> Json | None:
        """From the version before it, or if it is the oldest, to the one after."""
        catalogue, agent = self._scope.catalogue, self.issue.agent
        run = catalogue.versions_run(agent, "prompt_version")
        order = [name for name in reversed(run) if name == suspect.value or name in suspect.others]
        if suspect.value not in order or len(order) < 2:
            return None
        old, new = order[max(0, order.index(suspect.value) - 1) :][:2]
        oldest_first = sorted(catalogue.slices.values(), key=lambda each: each.first_ms)
        names = {
            each.prompt_version: each.prompt_name for each in oldest_first if each.agent == agent
        }
        versions = models.PromptVersion.objects.filter(
            prompt__project_id=catalogue.project_id,
            prompt__name__in=[names[old], names[new]],
            name__in=[old, new],
        )
        rows = versions.values_list("name", "prompt__name", "text")
        texts = {name: text for name, prompt, text in rows if prompt == names[name]}
        prompts = texts.get(old, ""), texts.get(new, "")
        if not all(prompts):
            return None
        lines = diffs.changed_lines(*prompts)
        return {
            "old": old,
            "new": new,
            "lines": lines[:_LINES_SHOWN],
            "more": max(0, len(lines) - _LINES_SHOWN),
        }
