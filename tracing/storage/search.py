"""The full-text index: FTS5 on SQLite, a GIN index on PostgreSQL."""

from collections.abc import Iterable, Iterator, Sequence

from django.db import connection
from django.db.models.expressions import RawSQL

from tracing.analysis.spans import compress, decompress
from tracing.models import SearchTerms
from tracing.storage import bulk

MAX_TERMS_BYTES = 600_000  # they are indexed under the project's lock
_PAGES_PER_PURGE = 500
_HAS_ALL = "tracing_words(terms) @> tracing_words(%s)"
_SAMPLE, _COMMON_IN_SAMPLE = 100, 20


def encode(terms: str) -> tuple[str, str | bytes]:
    """The terms and their stored form. Done before the transaction, to keep that short."""
    if len(terms) * 4 > MAX_TERMS_BYTES:
        # Short terms first, so that a cut loses long ids rather than words.
        shortest_first = " ".join(sorted(terms.split(), key=lambda term: (len(term), term)))
        terms = shortest_first.encode()[:MAX_TERMS_BYTES].decode(errors="ignore")
    # FTS5 can forget a row only if it is told the row's terms again, so SQLite keeps a copy.
    return terms, terms if bulk.on_postgresql() else compress(terms.encode())


def add(entries: Sequence[tuple[int, tuple[str, str | bytes]]]) -> None:
    entries = sorted(entries)  # FTS5 writes a new segment whenever a row id goes down
    bulk.insert(SearchTerms, ["trace_id", "terms"], [(pk, stored) for pk, (_, stored) in entries])
    if not bulk.on_postgresql():
        bulk.run_many(
            "INSERT INTO tracing_search (rowid, terms) VALUES (%s, %s)",
            [(pk, terms) for pk, (terms, _) in entries],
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


def matching(terms: Sequence[str]) -> RawSQL:
    """The ids of the traces that have all the terms, which hold only word characters."""
    if bulk.on_postgresql():
        return RawSQL(
            f"SELECT trace_id FROM tracing_searchterms WHERE {_HAS_ALL}", [" ".join(terms)]
        )
    query = " ".join(f'"{term}"' for term in terms)
    return RawSQL("SELECT rowid FROM tracing_search WHERE tracing_search MATCH %s", [query])


def ids_matching(terms: Sequence[str], few: int) -> RawSQL | list[int]:
    """A few are listed, so that the database starts from them and not from every trace."""
    found = matching(terms)
    with connection.cursor() as cursor:
        if bulk.on_postgresql():
            # Listing what is common means splitting thousands of rows. A sample tells sooner.
            sample = f"SELECT terms FROM tracing_searchterms ORDER BY trace_id DESC LIMIT {_SAMPLE}"
            cursor.execute(f"SELECT count(*) FROM ({sample}) s WHERE {_HAS_ALL}", found.params)
            if cursor.fetchone()[0] >= _COMMON_IN_SAMPLE:
                return found
        cursor.execute(f"{found.sql} LIMIT {few + 1}", found.params)
        ids = [pk for (pk,) in cursor.fetchall()]
    return ids if len(ids) <= few else found


def among(terms: Sequence[str], trace_ids: Iterable[int]) -> list[set[int]]:
    """For each term, those of a few traces that have it."""
    texts = [(pk, f" {own} ") for pk, own in _stored(trace_ids)]
    return [{pk for pk, text in texts if f" {term} " in text} for term in terms]


def _stored(trace_ids: Iterable[int]) -> list[tuple[int, str]]:
    query = "SELECT trace_id, terms FROM tracing_searchterms WHERE trace_id IN"
    return [(pk, _decode(stored)) for pk, stored in bulk.select(query, trace_ids)]


def _decode(stored: str | bytes) -> str:
    return stored if isinstance(stored, str) else decompress(stored).decode()
