"""Store findings, and file them under issues. All of it runs under the project's lock."""

from collections.abc import Iterable

from tracing import models
from tracing.analysis import jsontext
from tracing.analysis.detectors import CATALOGUE
from tracing.analysis.findings import Finding
from tracing.digest.prepare import Change
from tracing.storage import bulk
from tracing.storage.counters import Filed, Tally
from tracing.storage.rows import TraceRow

# Invented tool names are endless. Past this many issues, new ones share one issue for each kind.
MAX_ISSUES_PER_PROJECT = 10_000

_COLUMNS = (
    "project_id trace_id position kind started_ms issue_id recovered counted conversation data"
).split()
_COUNTED = (
    "SELECT issue_id, trace_id, started_ms, recovered FROM tracing_finding "
    "WHERE counted AND issue_id IS NOT NULL AND"
)


def replace_findings(project_id: int, changes: list[Change], tally: Tally) -> None:
    revised = [change.after.id for change in changes if change.before]
    tally.count_findings(map(Filed._make, bulk.select(f"{_COUNTED} trace_id IN", revised)), -1)
    bulk.delete(models.Finding, "trace_id", revised)
    found = [
        (change.after, analysis.conversation_digests, position, finding)
        for change in changes
        if (analysis := change.analysis)
        for position, finding in enumerate(analysis.verdict.findings)
    ]
    issues = _IssueFinder(project_id, [(row, f) for row, _, _, f in found if f.files_issue])
    new, filed = [], []
    for row, digests, position, finding in found:
        issue_id = issues.id_for(row, finding) if finding.files_issue else None
        conversation = digests[-1] if issue_id and digests else None
        place = (project_id, row.id, position, finding.kind, row.started_ms)
        new.append(
            (*place, issue_id, finding.recovered, True, conversation, jsontext.dumps(finding))
        )
        if issue_id:
            filed.append(Filed(issue_id, row.id, row.started_ms, finding.recovered))
    bulk.insert(models.Finding, _COLUMNS, new)
    tally.count_findings(filed, +1)
    transcripts = (c.analysis.conversation_digests for c in changes if c.analysis)
    _uncount_continued(project_id, list(filter(None, transcripts)), tally)


def _uncount_continued(project_id: int, transcripts: list[list[int]], tally: Tally) -> None:
    """A conversation that is sent again, longer, under a new id counts only as the longer one."""
    starts = {digest for digests in transcripts for digest in digests[:-1]}
    new_starts = [(project_id, digest) for digest in sorted(starts)]
    bulk.add(models.ConversationStart, ["project_id", "digest"], [], new_starts)
    query = "SELECT digest FROM tracing_conversationstart WHERE project_id = %s AND digest IN"
    wholes = {digests[-1] for digests in transcripts}
    starts.update(digest for (digest,) in bulk.select(query, wholes, project_id))
    rows = bulk.select(f"{_COUNTED} conversation IS NOT NULL AND conversation IN", starts)
    own = _in_project(project_id, (row[1] for row in rows))
    tally.count_findings((Filed._make(row) for row in rows if row[1] in own), -1)
    bulk.select("UPDATE tracing_finding SET counted = FALSE WHERE trace_id IN", own)


def _in_project(project_id: int, trace_ids: Iterable[int]) -> set[int]:
    rows = bulk.select("SELECT id, project_id FROM tracing_trace WHERE id IN", set(trace_ids))
    return {pk for pk, owner in rows if owner == project_id}


class _IssueFinder:
    def __init__(self, project_id: int, findings: list[tuple[TraceRow, Finding]]) -> None:
        self._project_id = project_id
        self._ids = self._stored({finding.fingerprint(row.agent) for row, finding in findings})
        self._room: int | None = None

    def id_for(self, row: TraceRow, finding: Finding) -> int:
        fingerprint = finding.fingerprint(row.agent)
        if fingerprint not in self._ids:
            self._ids[fingerprint] = self._create(fingerprint, row, finding)
        return self._ids[fingerprint]

    def _stored(self, fingerprints: set[str]) -> dict[str, int]:
        query = "SELECT value, issue_id FROM tracing_fingerprint WHERE project_id = %s AND value IN"
        return {row[0]: row[1] for row in bulk.select(query, fingerprints, self._project_id)}

    def _create(self, fingerprint: str, row: TraceRow, finding: Finding) -> int:
        if self._room is None:
            issues = models.Issue.objects.filter(project_id=self._project_id)
            self._room = MAX_ISSUES_PER_PROJECT - issues.count()
        self._room -= 1
        agent, tool, title = row.agent, finding.tool, finding.title
        if finding.corrected_from and finding.kind in CATALOGUE:
            # Its own title describes the kind that it is not.
            title = CATALOGUE[finding.kind][1].replace("%", "%%")
        values = {key: value for key, value in finding.values.items() if f"%({key})s" in title}
        if self._room < 0:
            fingerprint, agent, tool = f"other:{finding.kind}", "", ""
            values = dict.fromkeys(values, "…")
            if shared := self._stored({fingerprint}):
                return shared[fingerprint]
        issue = models.Issue.objects.create(
            project_id=self._project_id,
            kind=finding.kind,
            layer=finding.layer.value,
            agent=agent,
            tool=tool,
            title=title,
            title_values=values,
            first_seen_ms=row.started_ms,
            last_seen_ms=row.started_ms,
        )
        issue.fingerprints.create(project_id=self._project_id, value=fingerprint)
        return issue.pk
