"""Store findings, and file them under issues. All of it runs under the project's lock."""

import zlib
from collections import defaultdict
from collections.abc import Iterable

from tracing import models
from tracing.analysis import jsontext
from tracing.analysis.detectors import CATALOGUE
from tracing.analysis.findings import Finding
from tracing.clock import now_ms
from tracing.digest.analyse import Change
from tracing.fields import decoded
from tracing.fixed_in import FixedIn
from tracing.storage import bulk
from tracing.storage.counters import Filed, Tally
from tracing.storage.rows import TraceRow

# Invented tool names are endless. Past this many issues, new ones share one issue for each kind.
MAX_ISSUES_PER_PROJECT = 10_000

_COLUMNS = [
    *Filed._fields,
    *"project_id position kind is_notice user counted conversation data".split(),
]
_COUNTED = (
    f"SELECT {', '.join(Filed._fields)} FROM tracing_finding "
    "WHERE counted AND issue_id IS NOT NULL AND"
)


def replace_findings(project_id: int, changes: list[Change], tally: Tally) -> None:
    revised = [change.after.id for change in changes if change.before]
    tally.count_findings(map(Filed._make, bulk.select(f"{_COUNTED} trace_id IN", revised)), -1)
    bulk.delete(models.Finding, "trace_id", revised)
    found = [
        (change.after, analysis, position, finding)
        for change in changes
        if (analysis := change.analysis)
        for position, finding in enumerate(analysis.verdict.findings)
    ]
    issues = _IssueFinder(project_id, [(row, f) for row, _, _, f in found if f.files_issue])
    new, filed = [], []
    places: dict[tuple[int, int | None], tuple[int, str]] = {}
    hit: dict[int, list[tuple[TraceRow, int]]] = defaultdict(list)
    for row, analysis, position, finding in found:
        issue_id = issues.id_for(row, finding) if finding.files_issue else None
        digests = analysis.conversation_digests
        place = places.setdefault((row.id, issue_id), analysis.measures.places[position])
        counted_as = (row.id, row.started_ms, row.slice_id, *place, finding.recovered)
        user = zlib.crc32(row.user_id.encode()) if row.user_id else None
        rest = (user, True, digests[-1] if issue_id and digests else None, jsontext.dumps(finding))
        is_notice = finding.level == "notice"
        new.append((issue_id, *counted_as, project_id, position, finding.kind, is_notice, *rest))
        if issue_id:
            filed.append(Filed(issue_id, *counted_as))
            hit[issue_id].append((row, position))
    _reopen_regressed(hit)
    bulk.insert(models.Finding, _COLUMNS, new)
    tally.count_findings(filed, +1)
    transcripts = (c.analysis.conversation_digests for c in changes if c.analysis)
    _uncount_continued(project_id, list(filter(None, transcripts)), tally)


def _reopen_regressed(hit: dict[int, list[tuple[TraceRow, int]]]) -> None:
    """By each trace's own time and version, so that a late or imported one changes nothing."""
    query = "SELECT id, fixed_in FROM tracing_issue WHERE status = 'resolved' AND id IN"
    for pk, fixed_in in bulk.select(query, hit):
        scope = decoded(fixed_in, FixedIn)
        if back := next((each for each in hit[pk] if scope.covers(each[0])), None):
            models.Issue.objects.filter(pk=pk).update(
                status=models.Issue.Status.OPEN, fixed_in="", regressed_ms=now_ms()
            )
            values = {"trace": back[0].id, "finding": back[1]}
            models.IssueEvent.record("regressed", None, values, issue_id=pk)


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
