"""Changes of prompts and tools, as the overview lists them and charts mark them."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from django.urls import reverse
from django.utils.http import urlencode
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dashboards.boards.panels import NONE, Figure
from dashboards.charts import Marker
from dashboards.scope import Scope, counted
from dashboards.templatetags.display import filled
from tracing.analysis.statistics import percent
from tracing.clock import DAY
from tracing.models import ToolChange
from tracing.registry import changes
from tracing.registry.comparison import Side, what_moved
from tracing.selection import Catalogue

RECENT_MS = 14 * DAY
_PROMPTS_LISTED, _TOOLS_LISTED = 2, 4
_MOST_MARKERS = 8


class ShownChange(NamedTuple):
    at_ms: int
    title: str
    url: str
    sentences: list[tuple[str, Mapping[str, object]]]
    effect_url: str = ""  # that takes longer to tell than the rest of a page
    prompt_change: changes.PromptChange | None = None
    rates: list[Figure] = []  # of failed runs, before and after
    tool_change: ToolChange | None = None

    @property
    def details(self) -> list[SafeString]:
        return [filled(*each) for each in self.sentences]


def recent_changes(scope: Scope, since_ms: int) -> list[ShownChange]:
    """And reminders of any age. The latest come first."""
    tools = changes.tool_changes(scope.catalogue.project_id)
    wanted = (tools.filter(cleared_ms=None) | tools.filter(at_ms__gte=since_ms))[:_TOOLS_LISTED]
    found = of_prompts(scope, since_ms) + [of_tool(each, scope) for each in wanted]
    return sorted(found, key=lambda each: -each.at_ms)


def of_prompts(scope: Scope, since_ms: int) -> list[ShownChange]:
    project_id = scope.catalogue.project_id
    found = changes.prompt_changes(project_id, since_ms)[:_PROMPTS_LISTED]
    return [_of_prompt(each, project_id) for each in found]


def _of_prompt(change: changes.PromptChange, project_id: int) -> ShownChange:
    pair = {"old": change.old, "new": change.new}
    url, effect_url = (
        f"{reverse(page, args=[project_id, change.prompt_id])}?{urlencode(pair)}"
        for page in ("prompt-compare", "prompt-effect")
    )
    title = _("Prompt %(name)s: %(old)s → %(new)s") % (pair | {"name": change.prompt})
    return ShownChange(change.at_ms, title, url, [], effect_url, change)


def effect_of(catalogue: Catalogue, prompt: str, old: str, new: str) -> str:
    moved = what_moved(Side(prompt, old, catalogue), Side(prompt, new, catalogue))
    if moved is None:
        return _("Too little traffic to tell.")
    hows = Counter(each.how for each in moved)
    better, worse = hows["went_away"] + hows["fell"], hows["came"] + hows["grew"]
    effects = [
        ngettext("%d issue went away or fell.", "%d issues went away or fell.", better) % better,
        ngettext("%d issue came or grew.", "%d issues came or grew.", worse) % worse,
    ]
    effect = " ".join(text for text, count in zip(effects, (better, worse), strict=True) if count)
    return effect or _("No issue clearly moved.")


def of_tool(change: ToolChange, scope: Scope) -> ShownChange:
    everything, tool = scope.unfiltered(), change.tool
    rates = [
        Figure(
            percent(each.failed.share) if each.failed.of else NONE,
            everything.between(each.since, each.until).link(
                **counted("tool_in_failed_run", tool=tool.name)
            ),
            each.failed.hit,
        )
        for each in changes.around(change, scope.catalogue)
    ]
    title = _("%s has a new schema") if change.what == "schema" else _("%s returns other fields")
    return ShownChange(
        change.at_ms,
        title % tool.name,
        reverse("tool", args=[tool.project_id, tool.pk]),
        [each.sentence() for each in change.fields()],
        rates=rates,
        tool_change=change,
    )


def tool_markers(scope: Scope, tools: list[str] | None = None) -> list[tuple[str, Marker]]:
    found = changes.tool_changes(scope.catalogue.project_id)
    found = found if tools is None else found.filter(tool__name__in=tools)
    recent = found.filter(at_ms__gte=scope.period.start_ms).values_list("tool__name", "at_ms")
    return [(name, Marker(ms, _("%s changed") % name)) for name, ms in recent[:_MOST_MARKERS]]


def markers(scope: Scope) -> list[Marker]:
    project_id, since_ms = scope.catalogue.project_id, scope.period.start_ms
    found = [marker for _name, marker in tool_markers(scope)] + [
        Marker(each.at_ms, f"{each.prompt} {each.new}")
        for each in changes.prompt_changes(project_id, since_ms)[:_MOST_MARKERS]
    ]
    return sorted(found)[-_MOST_MARKERS:]
