"""An issue's recent examples: the most varied of them, and their typical cause chain."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from badcases.variety import most_varied
from dashboards.scope import Scope
from tracing import models
from tracing.analysis.findings import Finding, Verdict
from tracing.traces import decode_finding

_LOOKED_AT = 40  # of its newest findings
_SHOWN = 6
_LONGEST_CHAIN = 50


class Example(NamedTuple):
    """A finding, with what the page shows of its trace."""

    trace_id: int
    position: int
    finding: Finding
    started_ms: int
    title: str
    external_id: str
    model: str
    prompt_version: str
    outcome: str


class Examples:
    def __init__(self, issue: models.Issue, scope: Scope) -> None:
        self._issue, self._scope = issue, scope

    @cached_property
    def _recent(self) -> list[Example]:
        found = models.Finding.objects.filter(issue=self._issue, counted=True)
        if (slice_ids := self._scope.selection.slice_ids) is not None:
            found = found.filter(slice_id__in=slice_ids)
        columns = [f"trace__{name}" for name in Example._fields[4:]]
        newest = found.order_by("-started_ms", "-trace_id").values_list(
            "trace_id", "position", "data", "started_ms", *columns
        )[:_LOOKED_AT]
        first_of_each = {row[0]: row for row in sorted(newest, key=lambda row: -row[1])}
        examples = [
            Example(pk, position, decode_finding(data), *rest)
            for pk, position, data, *rest in first_of_each.values()
        ]
        return sorted(examples, key=lambda each: (each.finding.recovered, -each.started_ms))

    @cached_property
    def varied(self) -> list[Example]:
        """The newest that stands, and then those that are least like it."""

        def text(each: Example) -> str:
            return f"{each.title} {each.finding.evidence} {each.model} {each.outcome}"

        return [each for each, _is_duplicate in most_varied(self._recent, text, _SHOWN)]

    @cached_property
    def typical_chain(self) -> tuple[list[Finding], int, int]:
        """With how many of the recent examples have it, and how many those are."""
        stored = models.Finding.objects.filter(
            trace__in=[each.trace_id for each in self._recent], position__lt=_LONGEST_CHAIN
        )
        findings = defaultdict(list)
        for trace_id, data in stored.order_by("position").values_list("trace_id", "data"):
            findings[trace_id].append(decode_finding(data))
        chains: dict[tuple[str, ...], list[list[Finding]]] = defaultdict(list)
        for each in self._recent:
            whole = Verdict(findings[each.trace_id]).chain_of(each.finding) or [each.finding]
            chain = list({link.kind: link for link in whole}.values())
            chains[tuple(link.kind for link in chain)].append(chain)
        commonest: list[list[Finding]] = max(chains.values(), key=len, default=[[]])
        return commonest[0], len(commonest), len(self._recent)
