"""Write prepared changes in one short transaction."""

from django.db import transaction
from msgspec.structs import astuple

from tracing.clock import DAY, now_ms
from tracing.digest import session_writes
from tracing.digest.analyse import Change
from tracing.digest.filing import replace_findings
from tracing.ingest import inbox
from tracing.models import Trace
from tracing.registry.prompts import assign_versions
from tracing.registry.tools import note_tools
from tracing.storage import bulk, chunks, rows, search
from tracing.storage.counters import Tally


@transaction.atomic
def commit(
    project_id: int, changes: list[Change], leased: list[inbox.Leased] | None = None
) -> list[str]:
    """Return the ids of the traces that another worker changed meanwhile: they are not written."""
    bulk.lock_project(project_id)
    if leased:
        inbox.check_held(leased)
    current = rows.find_revisions(project_id, [change.after.external_id for change in changes])
    feedback = rows.find_feedback(project_id, [change.after.external_id for change in changes])
    stale, fresh = [], []
    for change in changes:
        pk, revision = current.get(change.after.external_id, (0, 0))
        feedback_id, _judgement = feedback.get(change.after.external_id, (0, None))
        # By its id too: one that was deleted and sent again counts its revisions anew.
        expected = change.after.id, change.after.revision - 1, change.feedback_id
        if (pk, revision, feedback_id) == expected:
            fresh.append(change)
        else:
            stale.append(change.after.external_id)
    set_ups = [
        (c.after, c.analysis.set_up, not (c.before and c.before.analysed_ms))
        for c in fresh
        if c.analysis
    ]
    relabelled = assign_versions(project_id, [(row, set_up.prompts) for row, set_up, _ in set_ups])
    note_tools(project_id, set_ups)
    # What comes a day late is history, whichever way it came.
    live = {
        c.after.external_id
        for c in fresh
        if c.after.is_live and c.after.started_ms > now_ms() - DAY
    }
    tally = Tally(project_id, live)
    for before in filter(None, (change.before for change in fresh)):
        tally.uncount_trace(before)
    tally.count_traces([(c.after, c.analysis.measures if c.analysis else None) for c in fresh])
    _write_rows(project_id, fresh)
    chunks.remove([c.after.id for c in fresh if c.replaces_chunks])
    chunks.add(project_id, [(c.after.id, c.chunk) for c in fresh if c.chunk])
    tally.live_trace_ids = {c.after.id for c in fresh if c.after.external_id in live}
    search.remove([c.after.id for c in fresh if c.analysis and c.before and c.before.analysed_ms])
    search.add([(c.after.id, c.analysis.terms) for c in fresh if c.analysis])
    replace_findings(project_id, [change for change in fresh if change.analysis], tally)
    tally.write()
    session_writes.store(
        {c.after.id: c.analysis.writes for c in fresh if c.analysis},
        revised=[c.after.id for c in fresh if c.analysis and c.before and c.before.analysed_ms],
    )
    rows.make_due(relabelled, now_ms())
    return stale


def _write_rows(project_id: int, changes: list[Change]) -> None:
    columns = rows.COLUMNS[:-1]
    bulk.update(Trace, columns, [astuple(change.after) for change in changes if change.before])
    new = {change.after.external_id: change.after for change in changes if not change.before}
    bulk.insert(Trace, columns, [astuple(row)[:-1] for row in new.values()])
    for external_id, (pk, _) in rows.find_revisions(project_id, new).items():
        new[external_id].id = pk
