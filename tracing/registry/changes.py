"""What changed in a project's prompts and tools, and how often runs failed around that."""

from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from django.db.models import QuerySet

from tracing.analysis.statistics import Rate
from tracing.clock import DAY, HOUR
from tracing.models import ToolChange
from tracing.selection import Catalogue, Selection
from tracing.storage import bulk

_COMPARED_MS = 7 * DAY  # on each side of a tool's change


class PromptChange(NamedTuple):
    at_ms: int
    prompt_id: int
    prompt: str
    old: str
    new: str


class Stretch(NamedTuple):
    since: int
    until: int
    failed: Rate  # of the runs that called the tool


def prompt_changes(project_id: int, since_ms: int) -> list[PromptChange]:
    """When a version first ran after another. The latest come first."""
    ran = bulk.select(
        "SELECT v.first_ms, p.id, p.name, v.name, v.id FROM tracing_promptversion v "
        "JOIN tracing_prompt p ON p.id = v.prompt_id WHERE v.first_ms IS NOT NULL AND EXISTS "
        "(SELECT 1 FROM tracing_promptversion WHERE prompt_id = p.id AND first_ms >= %s) "
        "AND p.project_id IN",
        [project_id],
        since_ms,
    )
    found = [
        PromptChange(new[0], new[1], new[2], old[3], new[3])
        for old, new in pairwise(sorted(ran, key=itemgetter(1, 0, 4)))
        if old[1] == new[1] and new[0] >= since_ms
    ]
    return sorted(found, reverse=True)


def tool_changes(project_id: int) -> QuerySet[ToolChange]:
    own = ToolChange.objects.filter(tool__project_id=project_id)
    return own.select_related("tool", "cleared_by").order_by("-at_ms", "-id")


def around(change: ToolChange, catalogue: Catalogue) -> tuple[Stretch, Stretch]:
    """Before it, and from its hour on."""
    facets = catalogue.facets("tool", "tool_in_failed_run")
    own = [pk for pk, facet in facets.items() if facet["tool"] == change.tool.name]

    def stretch(since: int, until: int) -> Stretch:
        sums = Selection(catalogue, since, until).sums("facet", own, ["facet_id"], ["traces"])
        called = sum(traces for pk, traces in sums if facets[pk]["metric"] == "tool")
        failed = sum(traces for _, traces in sums) - called
        return Stretch(since, until, Rate(min(failed, called), called))

    hour = change.at_ms // HOUR * HOUR
    return stretch(hour - _COMPARED_MS, hour), stretch(hour, hour + _COMPARED_MS)
