"""What a worker does when it wakes."""

import time
from collections import defaultdict

import structlog
from django.db import InterfaceError, OperationalError, transaction

from tracing import health
from tracing.analysis.spans import REPLAY_ID_PREFIX, Span, by_trace
from tracing.clock import HOUR, now_ms
from tracing.digest.commit import commit
from tracing.digest.prepare import prepare
from tracing.ingest import inbox
from tracing.models import Trace
from tracing.storage import rows, search
from tracing.storage.bulk import lock_project, slices

_TRACES_PER_COMMIT = 500
_DUE_AT_ONCE = 100
_OUTAGE = (OperationalError, InterfaceError)

log = structlog.get_logger()


def absorb(
    project_id: int,
    traces: dict[str, list[Span]],
    received_ms: int,
    analyse_now: bool = False,
    leased: list[inbox.Leased] | None = None,
) -> None:
    """Store and diagnose spans. Absorbing the same spans again changes nothing."""
    # A replayed agent may report as it always does. Its run keeps the attempt; production must not.
    in_production = (each for each in traces if not each.startswith(REPLAY_ID_PREFIX))
    for external_ids in slices(in_production, _TRACES_PER_COMMIT):
        while external_ids:
            incoming = {external_id: traces[external_id] for external_id in external_ids}
            changes = prepare(project_id, incoming, received_ms, analyse_now, is_live=bool(leased))
            external_ids = commit(project_id, changes, leased) if changes else []


def digest_next() -> bool:
    """Digest some inbox rows; False if there were none."""
    leased = inbox.lease()
    if not leased:
        return False
    started = time.perf_counter()
    try:
        absorb(
            leased[0].project_id,
            by_trace(span for row in leased for span in inbox.spans_of(row)),
            leased[-1].received_ms,
            leased=leased,
        )
    except inbox.LeaseLostError:
        inbox.release(leased)
    except _OUTAGE:
        inbox.release(leased)
        raise
    except Exception as error:
        log.exception("digest_failed", rows=[row.id for row in leased])
        inbox.record_failure(leased, type(error).__name__)
    else:
        inbox.drop(leased)
        spans, ms = sum(row.span_count for row in leased), (time.perf_counter() - started) * 1000
        log.info("digested", requests=len(leased), spans=spans, ms=round(ms, 1))
        search.merge_if_due()
    return True


def analyse_due(until_ms: int | None = None, project_id: int | None = None) -> bool:
    """Analyse some traces whose wait is over; False if there were none."""
    due = Trace.objects.filter(due_ms__isnull=False, due_ms__lte=until_ms or now_ms())
    if project_id:
        due = due.filter(project_id=project_id)
    waiting: dict[int, list[str]] = defaultdict(list)
    for owner, external_id in due.order_by("due_ms").values_list("project_id", "external_id")[
        :_DUE_AT_ONCE
    ]:
        waiting[owner].append(external_id)
    for owner, external_ids in waiting.items():
        analyse_stored(owner, external_ids, (until_ms or now_ms()) + HOUR)
    return bool(waiting)


def end_silent(until_ms: int | None = None) -> None:
    """Stop waiting for roots that have not come, and have those traces analysed as ended."""
    silent = Trace.objects.filter(ends_ms__isnull=False, ends_ms__lte=until_ms or now_ms())
    found: dict[int, list[int]] = defaultdict(list)
    for owner, pk in silent.order_by("ends_ms").values_list("project_id", "id")[
        :_TRACES_PER_COMMIT
    ]:
        found[owner].append(pk)
    for owner, ids in found.items():
        with transaction.atomic():
            lock_project(owner)
            # Asked again under the lock: a span may just have come.
            ended = list(silent.filter(id__in=ids).values_list("id", flat=True))
            Trace.objects.filter(id__in=ended).update(ends_ms=None)
            rows.make_due(ended, now_ms())


def analyse_stored(project_id: int, external_ids: list[str], retry_ms: int) -> None:
    """Analyse those that are due. One that cannot be analysed waits, and spares the others."""
    try:
        absorb(project_id, {each: [] for each in external_ids}, now_ms(), analyse_now=True)
    except _OUTAGE:
        raise
    except Exception:
        if len(external_ids) > 1:
            for external_id in external_ids:
                analyse_stored(project_id, [external_id], retry_ms)
            return
        log.exception("analysis_failed", project=project_id)
        stuck = Trace.objects.filter(project_id=project_id, external_id__in=external_ids)
        stuck.update(due_ms=retry_ms)


def work_until_idle() -> None:
    next_look = 0.0
    while True:
        health.beat()
        busy = digest_next()
        # Also while the inbox is never empty, or a trace with no root would wait for ever.
        if not busy or time.monotonic() > next_look:
            next_look = time.monotonic() + 1
            end_silent()
            if not analyse_due() and not busy:
                return
