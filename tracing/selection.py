"""Read the counters of some of a project's traces: those of a time range, with given labels."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from django.db import connection

from tracing.analysis import jsontext
from tracing.analysis.jsontext import Json
from tracing.analysis.metrics import METRICS, Labelled
from tracing.clock import DAY, HOUR, now_ms
from tracing.models import SLICE_LABELS
from tracing.storage import bulk
from tracing.storage.counters import AMOUNT_COLUMNS

END_OF_TIME = 2**62 // DAY * DAY


class Catalogue:
    """A project's slices and facets. Each is read once, however many selections share them."""

    def __init__(self, project_id: int) -> None:
        self.project_id = project_id
        self._facets: dict[str, dict[int, Json]] = {}

    @cached_property
    def slices(self) -> dict[int, Labelled]:
        columns = bulk.quoted(["id", *SLICE_LABELS, "first_ms"])
        query = f"SELECT {columns} FROM tracing_slice WHERE project_id IN"
        return {pk: Labelled(*labels) for pk, *labels in bulk.select(query, [self.project_id])}

    def versions_run(self, agent: str | None, dimension: str) -> dict[str, int]:
        """When each first ran, newest first. With None, of all agents."""
        firsts: dict[str, int] = {}
        for each in sorted(self.slices.values(), key=lambda each: each.first_ms):
            if (version := getattr(each, dimension)) and agent in (None, each.agent):
                firsts.setdefault(version, each.first_ms)
        return dict(reversed(firsts.items()))

    @cached_property
    def first_ms(self) -> int:
        """When the project's earliest trace began."""
        return min((each["first_ms"] for each in self.facets("run").values()), default=END_OF_TIME)

    def facets(self, *metrics: str) -> dict[int, Json]:
        """Each has its `metric`, the values of that one's keys, and `first_ms`."""
        if missing := [metric for metric in metrics if metric not in self._facets]:
            self._facets |= {metric: {} for metric in missing}
            query = (
                "SELECT id, name, first_ms FROM tracing_facet WHERE project_id = %s AND metric IN"
            )
            for pk, name, first_ms in bulk.select(query, missing, self.project_id):
                metric, *values = jsontext.load_own(name)
                keys = dict(zip(METRICS[metric].keys, values, strict=True))
                self._facets[metric][pk] = keys | {"metric": metric, "first_ms": first_ms}
        return {pk: facet for metric in metrics for pk, facet in self._facets[metric].items()}


@dataclass(frozen=True)
class Selection:
    """Its ends are whole hours, so that the counters and the trace list agree exactly."""

    catalogue: Catalogue
    since: int = 0
    until: int = END_OF_TIME
    labels: Mapping[str, Collection[str]] = field(default_factory=dict)

    def between(self, since: int, until: int = END_OF_TIME) -> "Selection":
        return replace(self, since=since, until=until)

    def having(self, **labels: Collection[str]) -> "Selection":
        return replace(self, labels={**labels, **self.labels})

    @cached_property
    def slice_ids(self) -> list[int] | None:
        """None for all of them."""
        if not self.labels:
            return None
        return [
            pk
            for pk, each in self.catalogue.slices.items()
            if all(getattr(each, name) in values for name, values in self.labels.items())
        ]

    def totals(
        self, *metrics: str, by_slice: bool = False, tools: Collection[str] = ()
    ) -> list[Json]:
        """For each facet: its keys, `traces`, its amounts by name, and its `slice` if asked for.

        If `tools` are named, the facets of others are left out.
        """
        facets, groups = self.catalogue.facets(*metrics), ["facet_id", *["slice_id"] * by_slice]
        ids = [pk for pk, f in facets.items() if not tools or "tool" not in f or f["tool"] in tools]
        amounts = AMOUNT_COLUMNS[: max(len(METRICS[metric].amounts) for metric in metrics)]
        found = []
        for row in self.sums("facet", ids, groups, ["traces", *amounts]):
            facet, sums = facets[row[0]], row[len(groups) :]
            names = ["traces", *METRICS[facet["metric"]].amounts]
            labels = {"slice": self.catalogue.slices[row[1]]} if by_slice else {}
            found.append(facet | dict(zip(names, sums, strict=False)) | labels)
        return found

    def hourly(self, facet_ids: Iterable[int]) -> list[tuple[int, int, int]]:
        """Each facet's id and hour, with its traces."""
        return self.sums("facet", facet_ids, ["facet_id", "start_ms"], ["traces"], by_hour=True)

    def bucketed(
        self, owner: str, ids: Iterable[int], starts: Sequence[int], amounts: int = 0
    ) -> list[tuple[int, ...]]:
        """Each id and the number of a bucket of hours, with its traces and its first amounts."""
        groups = [f"{owner}_id", _bucket_among(starts, 0, len(starts))]
        return self.sums(owner, ids, groups, ["traces", *AMOUNT_COLUMNS[:amounts]], by_hour=True)

    def users_hit(self, issue_ids: Iterable[int]) -> list[Any]:
        """Each issue's id and users. Distinct users cannot be added up, so no counter has them."""
        if not (listed := _listed(issue_ids)) or self.slice_ids == []:
            return []
        found = (
            f"tracing_finding WHERE issue_id IN ({listed}) AND counted "
            f"AND started_ms >= {self.since:d}{self._in_slices}"
        )
        query = f'SELECT issue_id, COUNT(DISTINCT "user") FROM {found} GROUP BY 1'
        if self.since <= (self.catalogue.first_ms + now_ms()) // 2:
            # For most of the history, it is quicker to go through all of it in the users' order.
            pairs = f'SELECT DISTINCT issue_id, "user" FROM {found}'
            query = f'SELECT issue_id, COUNT(pairs."user") FROM ({pairs}) AS pairs GROUP BY 1'
        with connection.cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetchall())

    @property
    def _in_slices(self) -> str:
        return "" if self.slice_ids is None else f" AND slice_id IN ({_listed(self.slice_ids)})"

    def sums(
        self,
        owner: str,
        ids: Iterable[int],
        groups: Sequence[str],
        sums: Sequence[str],
        by_hour: bool = False,
    ) -> list[Any]:
        """Of the counters of these facets or issues. `sums` begin with `traces`.

        All that goes into the query is numbers and our own names.
        """
        listed = _listed(ids)
        if not listed or self.slice_ids == []:
            return []
        table = "tracing_count" if owner == "facet" else "tracing_issuecount"
        parts = [
            f"{table} WHERE {owner}_id IN ({listed}) AND period_ms = {period} "
            f"AND start_ms >= {start:d} AND start_ms < {stop:d}{self._in_slices}"
            for period, start, stop in self._stretches(by_hour)
        ]
        if not parts:
            return []
        union = " UNION ALL ".join(f"SELECT * FROM {part}" for part in parts)
        source = parts[0] if len(parts) == 1 else f"({union}) AS parts"
        added = [f"CAST(SUM({name}) AS BIGINT)" for name in sums]
        grouping = ", ".join(str(n + 1) for n in range(len(groups)))
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT {', '.join([*groups, *added])} FROM {source} "
                f"GROUP BY {grouping} HAVING SUM(traces) > 0"
            )
            return list(cursor.fetchall())

    def _stretches(self, by_hour: bool) -> list[tuple[int, int, int]]:
        """The fewest counters that cover the range: hours, whole days, then hours again."""
        first_day, last_day = self.since + -self.since % DAY, self.until - self.until % DAY
        found = [
            (HOUR, self.since, first_day),
            (DAY, first_day, last_day),
            (HOUR, last_day, self.until),
        ]
        if by_hour or first_day >= last_day:
            found = [(HOUR, self.since, self.until)]
        return [each for each in found if each[1] < each[2]]


def _bucket_among(starts: Sequence[int], low: int, high: int) -> str:
    """A binary search in SQL. Daylight saving makes buckets unequal, so no division will do."""
    if high - low == 1:
        return f"{low}"
    middle = (low + high) // 2
    before, after = _bucket_among(starts, low, middle), _bucket_among(starts, middle, high)
    return f"CASE WHEN start_ms < {starts[middle]:d} THEN {before} ELSE {after} END"


def _listed(ids: Iterable[int]) -> str:
    return ", ".join(f"{pk:d}" for pk in ids)
