"""The queue of record: requests that are acknowledged and not yet digested."""

import threading
import time
from contextlib import nullcontext
from typing import NamedTuple

from django.conf import settings
from django.db import connections, transaction
from django.db.models import F, Max, Min, QuerySet, Sum

from tracing.analysis.sentences import gettext_noop
from tracing.analysis.spans import Span, compress, decode, decompress
from tracing.analysis.wire import otlp_protobuf
from tracing.clock import SECOND, now_ms
from tracing.models import InboxRow
from tracing.storage.router import inbox_alias

MAX_ATTEMPTS = 5
# A lease that runs out early is harmless, since digesting twice changes nothing.
_LEASE_MS = 20 * SECOND
_BYTES_PER_LEASE = 6 * 2**20
_ROWS_PER_LEASE = 500
# SQLite makes a second writer sleep and try again. Threads that queue here lose no time.
_TURNS = threading.Lock()
_MEASURE_SECONDS = 0.5

_backlogs: dict[int, tuple[float, int]] = {}  # by project: when it was measured, and its bytes
_last_served = 0


class BacklogFullError(Exception):
    pass


class LeaseLostError(Exception):
    pass


class Leased(NamedTuple):
    id: int
    project_id: int
    size: int
    attempts: int
    span_count: int
    received_ms: int
    encoding: str
    body: bytes = b""


def put(project_id: int, encoding: InboxRow.Encoding, data: bytes, span_count: int) -> None:
    """When this returns, the row is on disk."""
    _make_room(project_id, len(data))
    body, connection = compress(data, level=1), connections[inbox_alias()]
    with _TURNS if connection.vendor == "sqlite" else nullcontext(), connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO tracing_inboxrow (project_id, encoding, span_count, size, received_ms, "
            "leased_until_ms, attempts, set_aside, error, body) "
            "VALUES (%s, %s, %s, %s, %s, 0, 0, FALSE, '', %s)",
            [project_id, encoding.value, span_count, len(data), now_ms(), body],
        )


def backlog_limit() -> int:
    return int(settings.BACKLOG_MB * 2**20)


def _make_room(project_id: int, size: int) -> None:
    """The backlog is measured twice a second and estimated between. An empty one takes any size."""
    measured_at, waiting = _backlogs.get(project_id, (-1.0, 0))
    if not 0 <= time.monotonic() - measured_at < _MEASURE_SECONDS:
        own = InboxRow.objects.filter(project_id=project_id, set_aside=False)
        measured_at, waiting = time.monotonic(), own.aggregate(size=Sum("size", default=0))["size"]
    is_full = waiting > 0 and waiting + size > backlog_limit()
    _backlogs[project_id] = measured_at, waiting + size * (not is_full)
    if is_full:
        raise BacklogFullError(
            "This project has too many traces waiting to be digested. Try again."
        )


def lease() -> list[Leased]:
    """A batch of one project's oldest free rows. Projects take turns, so that none starves."""
    global _last_served
    free = InboxRow.objects.filter(set_aside=False, leased_until_ms__lte=now_ms())
    # Most looks find nothing, and these need no write lock.
    owners = free.order_by("project_id").values_list("project_id", flat=True)
    if (first := owners.first()) is None:
        return []
    _last_served = owners.filter(project_id__gt=_last_served).first() or first
    free = free.filter(project_id=_last_served).order_by("id")
    with transaction.atomic(inbox_alias()):
        found = free.select_for_update(skip_locked=True).values_list(*Leased._fields[:-1])
        batch = _batch([Leased(*row) for row in found[:_ROWS_PER_LEASE]])
        if batch and batch[0].attempts >= MAX_ATTEMPTS:
            # It was never reported as failed, so it took its worker down with it.
            _rows(batch).update(set_aside=True, error=gettext_noop("The worker died."))
            return []
        _rows(batch).update(leased_until_ms=now_ms() + _LEASE_MS, attempts=F("attempts") + 1)
    bodies = dict(_rows(batch).values_list("id", "body"))
    return [row._replace(body=bytes(bodies[row.id])) for row in batch if row.id in bodies]


def _batch(free: list[Leased]) -> list[Leased]:
    # A row that has been tried goes alone, so that a bad one cannot fail its neighbours twice.
    if not free or free[0].attempts:
        return free[:1]
    batch, size = [], 0
    for row in free:
        if not row.attempts:
            batch.append(row)
            size += row.size
            if size >= _BYTES_PER_LEASE:
                break
    return batch


def spans_of(row: Leased) -> list[Span]:
    data = decompress(row.body)
    if row.encoding == InboxRow.Encoding.OTLP_PROTOBUF:
        return otlp_protobuf.read(otlp_protobuf.parse(data)).spans
    return decode(data)


def check_held(batch: list[Leased]) -> None:
    """Under the project's lock. A deletion or a restore may have taken spans out of the rows."""
    if set(_rows(batch).values_list("id", "span_count")) != {(r.id, r.span_count) for r in batch}:
        raise LeaseLostError


def drop(batch: list[Leased]) -> None:
    _rows(batch).delete()


def release(batch: list[Leased]) -> None:
    """Give rows back without holding the attempt against them."""
    _rows(batch).update(leased_until_ms=0, attempts=F("attempts") - 1)


def record_failure(batch: list[Leased], error: str) -> None:
    given_up = batch[0].attempts + 1 >= MAX_ATTEMPTS
    _rows(batch).update(leased_until_ms=0, error=error, set_aside=given_up)


def end_leases() -> None:
    """Free the rows that a killed worker held, without waiting for their leases to run out."""
    InboxRow.objects.filter(leased_until_ms__gt=0).update(leased_until_ms=0)


def hold_under_new_ids(last_id: int) -> int:
    """For restored rows, which no worker may take for those that it holds. Return the last id."""
    rows = InboxRow.objects.all()
    shift = last_id + 1 - rows.aggregate(first=Min("id", default=0))["first"]
    rows.update(id=F("id") + shift, leased_until_ms=now_ms() + _LEASE_MS)
    return int(rows.aggregate(last=Max("id", default=last_id))["last"])


def set_aside(project_id: int) -> QuerySet[InboxRow]:
    return InboxRow.objects.filter(project_id=project_id, set_aside=True).defer("body")


def replay(project_id: int) -> int:
    return set_aside(project_id).update(set_aside=False, attempts=0, leased_until_ms=0, error="")


def _rows(batch: list[Leased]) -> QuerySet[InboxRow]:
    return InboxRow.objects.filter(id__in=[row.id for row in batch])
