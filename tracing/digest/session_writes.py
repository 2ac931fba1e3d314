"""Find the same write in two traces of one session, in whichever order they arrive.

Each commit stores its traces' writes, and judges again every row that shares a digest with them.
A trace whose flag changes becomes due, and its next analysis reads the flag.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import structlog

from tracing.analysis import jsontext
from tracing.analysis.evidence import phrases
from tracing.analysis.evidence.actions import actions_in
from tracing.analysis.evidence.record import Evidence
from tracing.analysis.trace import Call, Trace
from tracing.clock import now_ms
from tracing.models import SessionWrite
from tracing.storage import bulk, rows

log = structlog.get_logger()


class WriteRow(NamedTuple):
    """The columns of `tracing.models.SessionWrite`, less its trace."""

    digest: int
    write: int
    operation: int | None
    identity: int
    may_repeat: bool
    repeated: bool


class _Stored(NamedTuple):
    """Sorts into the order in which the writes were made."""

    started_ms: int
    external_id: str
    id: int
    trace_id: int
    operation: int | None
    identity: int
    may_repeat: bool
    repeated: bool


_BY_DIGEST = (
    "SELECT digest, started_ms, external_id, w.id, trace_id, operation, identity, may_repeat, "
    "repeated FROM tracing_sessionwrite w JOIN tracing_trace t ON t.id = trace_id WHERE digest IN"
)


def find_repeated(trace_ids: Iterable[int]) -> dict[int, set[int]]:
    found: dict[int, set[int]] = defaultdict(set)
    query = "SELECT trace_id, write FROM tracing_sessionwrite WHERE repeated AND trace_id IN"
    for trace_id, write in bulk.select(query, trace_ids):
        found[trace_id].add(write)
    return found


def rows_of(project_id: int, evidence: Evidence, repeated: set[int]) -> list[WriteRow]:
    if not evidence.trace.labels.session_id:
        return []
    try:
        return list(_rows_of(project_id, evidence, repeated))
    except Exception:
        # As with a detector: it must not cost the trace.
        log.exception("session_writes_failed", project=project_id)
        return []


def _rows_of(project_id: int, evidence: Evidence, repeated: set[int]) -> Iterator[WriteRow]:
    trace, seen, undone = evidence.trace, set[int](), False
    for write in evidence.writes:
        call = write.call
        undone = undone or "cancel" in actions_in(call.name)
        if write.adds and call.asked_at:
            absorbed = phrases.says("result", "deduplicated", (call.result or "")[:300])
            may_repeat = not (undone or absorbed or write.digest in seen)
            operation = write.operation
            yield WriteRow(
                digest=_digest(project_id, trace.labels.session_id, write.digest),
                write=write.digest,
                operation=_digest(operation) if operation else None,
                identity=_identity(trace, call),
                may_repeat=may_repeat,
                repeated=may_repeat and write.digest in repeated,
            )
        seen.add(write.digest)


def _identity(trace: Trace, call: Call) -> int:
    if trace.is_transcript:
        # Not of all that came before it: agents trim their history and rewrite their prompts.
        return _digest(call.id, call.turn.request, call.result)
    return _digest(trace.id, call.key)


def _digest(*parts: str | int | None) -> int:
    digest = hashlib.blake2b(jsontext.canonical(list(parts)), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def store(writes: dict[int, list[WriteRow]], revised: list[int]) -> None:
    """Under the project's lock. `revised` are those of the traces that may have rows already."""
    old = bulk.select("SELECT digest FROM tracing_sessionwrite WHERE trace_id IN", revised)
    if old:
        bulk.delete(SessionWrite, "trace_id", revised)
    new = [(trace_id, *row) for trace_id, own in writes.items() for row in own]
    bulk.insert(SessionWrite, ["trace_id", *WriteRow._fields], new)
    digests = {row[0] for row in old} | {row.digest for own in writes.values() for row in own}
    twins: dict[int, list[_Stored]] = defaultdict(list)
    for digest, *columns in bulk.select(_BY_DIGEST, digests):
        twins[digest].append(_Stored._make(columns))
    changed = [row for group in twins.values() for row in _wrongly_flagged(group)]
    flip = "UPDATE tracing_sessionwrite SET repeated = NOT repeated WHERE id IN"
    bulk.select(flip, [row.id for row in changed])
    rows.make_due({row.trace_id for row in changed}, now_ms())


def _wrongly_flagged(twins: list[_Stored]) -> Iterator[_Stored]:
    earlier: set[int | None] = set()  # the operations of earlier traces
    repeats: dict[int, bool] = {}  # by identity: a copy is judged as its original was
    for _, of_one_trace in groupby(sorted(twins), lambda row: row.trace_id):
        own = list(of_one_trace)
        for row in own:
            is_another = bool(earlier) and (row.operation is None or row.operation not in earlier)
            is_repeat = repeats.setdefault(row.identity, bool(row.may_repeat) and is_another)
            if bool(row.repeated) != bool(is_repeat and row.may_repeat):
                yield row
        earlier.update(row.operation for row in own)
