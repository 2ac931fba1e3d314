"""The full-text index: FTS5 on SQLite, a GIN index on PostgreSQL."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from django.db import connection
from django.db.models import BooleanField, Case, Q, When
from django.db.models.expressions import RawSQL

from tracing.analysis.spans import compress, decompress
from tracing.models import SearchTerms
from tracing.storage import bulk

MAX_TERMS_BYTES = 600_000  # they are indexed under the project's lock
_PAGES_PER_PURGE = 500
_HAS_ALL = "tracing_words(terms) @> tracing_words(%s)"
_SAMPLE, _COMMON_IN_SAMPLE = 100, 20
_LISTED_TOGETHER = (10_000, 60_000, 250_000)  # of the latest traces
_BYTES_PER_MERGE = 700_000

_unmerged = 0  # bytes of terms that this process has added


def encode(terms: str) -> tuple[str, str | bytes]:
    """The terms and their stored form. Done before the transaction, to keep that short."""
    if len(terms) * 4 > MAX_TERMS_BYTES:
        # Short terms first, so that a cut loses long ids rather than words.
        shortest_first = " ".join(sorted(terms.split(), key=lambda term: (len(term), term)))
        terms = shortest_first.encode()[:MAX_TERMS_BYTES].decode(errors="ignore")
    # FTS5 can forget a row only if it is told the row's terms again, so SQLite keeps a copy.
    return terms, terms if bulk.on_postgresql() else compress(terms.encode())


def add(entries: Sequence[tuple[int, tuple[str, str | bytes]]]) -> None:
    global _unmerged
    _unmerged += sum(len(terms.encode()) for _, (terms, _) in entries)
    entries = sorted(entries)  # FTS5 writes a new segment whenever a row id goes down
    bulk.insert(SearchTerms, ["trace_id", "terms"], [(pk, stored) for pk, (_, stored) in entries])
    if not bulk.on_postgresql():
        bulk.run_many(
            "INSERT INTO tracing_search (rowid, terms) VALUES (%s, %s)",
            [(pk, terms) for pk, (terms, _) in entries],
        )


def merge_if_due() -> None:
    """Outside a project's lock. Left to itself, GIN would merge its new entries under one."""
    global _unmerged
    if bulk.on_postgresql() and _unmerged >= _BYTES_PER_MERGE:
        _unmerged = 0
        # A second worker would only wait for the first.
        _column(
            "SELECT gin_clean_pending_list(oid) FROM pg_class "
            "WHERE oid = 'tracing_search'::regclass AND pg_has_role(relowner, 'USAGE') "
            "AND pg_try_advisory_xact_lock(oid::bigint)",
            [],
        )


def remove(trace_ids: Sequence[int]) -> None:
    if not bulk.on_postgresql():
        bulk.run_many(
            "INSERT INTO tracing_search (tracing_search, rowid, terms) VALUES ('delete', %s, %s)",
            _stored(trace_ids),
        )
    bulk.delete(SearchTerms, "trace_id", trace_ids)


def purge(is_start: bool) -> bool:
    """FTS5 keeps a removed row's words until its segments merge. Merge some; True when done."""
    if bulk.on_postgresql():
        return True  # autovacuum does it
    with connection.cursor() as cursor:
        before = connection.connection.total_changes
        # A negative size starts a merge of all the segments, and a positive one goes on with it.
        pages = -_PAGES_PER_PURGE if is_start else _PAGES_PER_PURGE
        cursor.execute(
            "INSERT INTO tracing_search (tracing_search, rank) VALUES ('merge', %s)", [pages]
        )
        return bool(connection.connection.total_changes - before < 2)


def entries() -> Iterator[tuple[int, str]]:
    """Each trace's terms, in the form that `encode` takes on either database."""
    for pk, stored in SearchTerms.objects.order_by("pk").values_list().iterator(100):
        yield pk, _decode(stored)


def clear() -> None:
    if not bulk.on_postgresql():
        with connection.cursor() as cursor:
            cursor.execute("INSERT INTO tracing_search (tracing_search) VALUES ('delete-all')")


def having(terms: Sequence[str], few: int) -> Q:
    """The traces that have all the terms, which hold only word characters.

    A few are listed, so that the database starts from them and not from every trace.
    """
    return (_having_on_postgresql if bulk.on_postgresql() else _having_on_sqlite)(terms, few)


def _having_on_postgresql(terms: Sequence[str], few: int) -> Q:
    found = RawSQL(f"SELECT trace_id FROM tracing_searchterms WHERE {_HAS_ALL}", [" ".join(terms)])
    # Listing what is common means splitting thousands of rows. A sample tells sooner.
    sample = f"SELECT terms FROM tracing_searchterms ORDER BY trace_id DESC LIMIT {_SAMPLE}"
    (in_sample,) = _column(f"SELECT count(*) FROM ({sample}) s WHERE {_HAS_ALL}", found.params)
    if in_sample >= _COMMON_IN_SAMPLE:
        return Q(id__in=found)
    ids = _column(f"{found.sql} LIMIT {few + 1}", found.params)
    return Q(id__in=ids if len(ids) <= few else found)


def _having_on_sqlite(terms: Sequence[str], few: int) -> Q:
    sql = "SELECT rowid FROM tracing_search WHERE tracing_search MATCH %s"
    query = " ".join(f'"{term}"' for term in terms)
    ids = _column(f"{sql} LIMIT {few + 1}", [query])
    if len(ids) <= few:
        return Q(id__in=ids)
    # SQLite lists a subquery whole, when it first needs it. Most pages need only the latest.
    (last,) = _column("SELECT MAX(id) FROM tracing_trace", [])
    ends = [last + 2**40, *(last - size for size in _LISTED_TOGETHER), -(2**40)]
    stretches = (
        When(
            id__gt=low,
            then=Q(id__in=RawSQL(f"{sql} AND rowid BETWEEN %s AND %s", [query, low, high])),
        )
        for high, low in pairwise(ends)
    )
    return Q(Case(*stretches, output_field=BooleanField()))


def _column(sql: str, parameters: Sequence[Any]) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return [value for (value,) in cursor.fetchall()]


def among(terms: Sequence[str], trace_ids: Iterable[int]) -> list[set[int]]:
    """For each term, those of a few traces that have it."""
    texts = [(pk, f" {own} ") for pk, own in _stored(trace_ids)]
    return [{pk for pk, text in texts if f" {term} " in text} for term in terms]


def _stored(trace_ids: Iterable[int]) -> list[tuple[int, str]]:
    query = "SELECT trace_id, terms FROM tracing_searchterms WHERE trace_id IN"
    return [(pk, _decode(stored)) for pk, stored in bulk.select(query, trace_ids)]


def _decode(stored: str | bytes) -> str:
    return stored if isinstance(stored, str) else decompress(stored).decode()
