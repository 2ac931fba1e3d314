"""What a dashboard is made of, and the sums that they all need."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dashboards.charts import Point, Series
from dashboards.scope import Scope, counted
from dashboards.templatetags.display import duration
from tracing.analysis.jsontext import Json
from tracing.analysis.metrics import LAST_SINGLE_TURN, METRICS, MS_BUCKETS, lower_end
from tracing.analysis.statistics import percent

MOST_ROWS = 25
NONE = "–"


class Figure(NamedTuple):
    """A number as it is shown, with the address of the traces behind it."""

    text: str
    url: str = ""
    traces: int | None = None  # how many those are, if the counters know
    value: float | None = None


class Stat(NamedTuple):
    label: str
    now: Figure
    before: Figure | None
    detail: str = ""

    @property
    def arrow(self) -> str:
        now, before = self.now, self.before
        if before is None or now.value is None or before.value is None or now.text == before.text:
            return ""
        return "▲" if now.value > before.value else "▼"


@dataclass
class Panel:
    title: str
    empty: str = ""  # what it says when it has nothing to show
    hint: str = ""
    is_wide: bool = False
    if_zero: str = ""  # what it says in place of a chart whose values are all zero
    chart: Json | None = None
    small_charts: list[tuple[str, Json]] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    rows: list[list[Figure]] = field(default_factory=list)

    @property
    def has_chart(self) -> bool:
        return any(self._values) if self.if_zero else bool(self._values)

    @property
    def instead(self) -> str:
        return self.if_zero if self._values else self.empty

    @property
    def _values(self) -> list[float]:
        return [y for each in self.chart["data"] for y in each["y"]] if self.chart else []


class Board(NamedTuple):
    stats: list[Stat]
    panels: list[Panel]


class Sums:
    """Some metrics' totals over one scope."""

    def __init__(
        self, scope: Scope, *metrics: str, by_slice: bool = False, tools: Collection[str] = ()
    ) -> None:
        self.scope, self._rows = scope, defaultdict[str, list[Json]](list)
        for row in scope.selection.totals("run", *metrics, by_slice=by_slice, tools=tools):
            labels = row["slice"]._asdict() if by_slice else {}
            self._rows[row["metric"]].append({f"slice_{k}": v for k, v in labels.items()} | row)
        self.traces = self.of("run")

    def rows(self, metric: str, **keys: Any) -> list[Json]:
        allowed = {k: v if isinstance(v, list | tuple) else [v] for k, v in keys.items()}
        return [row for row in self._rows[metric] if all(row[k] in v for k, v in allowed.items())]

    def of(self, metric: str, amount: str = "traces", **keys: Any) -> int:
        return sum(row[amount] for row in self.rows(metric, **keys))

    def by(
        self, metric: str, key: str | tuple[str, ...], amount: str = "traces", **keys: Any
    ) -> Counter[Any]:
        found = Counter[Hashable]()
        for row in self.rows(metric, **keys):
            found[row[key] if isinstance(key, str) else tuple(row[k] for k in key)] += row[amount]
        return found

    def link(self, metric: str, **keys: Any) -> str:
        labels = {k.removeprefix("slice_"): v for k, v in keys.items() if k.startswith("slice_")}
        own = {k: v for k, v in keys.items() if not k.startswith("slice_")}
        return self.scope.link(**labels, **({} if metric == "run" else counted(metric, **own)))

    def figure(self, text: str, value: float | None, metric: str, **keys: Any) -> Figure:
        """A trace can be in several facets, so its count is known only for a single one."""
        rows = self.rows(metric, **keys)
        is_single = len({tuple(row[k] for k in METRICS[metric].keys) for row in rows}) <= 1
        traces = sum(row["traces"] for row in rows) if is_single else None
        return Figure(text, self.link(metric, **keys) if rows else "", traces, value)

    def count(self, metric: str, amount: str = "traces", **keys: Any) -> Figure:
        value = self.of(metric, amount, **keys)
        return self.figure(f"{value:,}", value, metric, **keys)

    def share(self, whole: int, metric: str, amount: str = "traces", **keys: Any) -> Figure:
        value = min(1, self.of(metric, amount, **keys) / whole) if whole else None
        return self.figure(NONE if value is None else percent(value), value, metric, **keys)

    def per_thousand(self, kind: str) -> Figure:
        value = 1000 * self.of("kind", kind=kind) / self.traces if self.traces else None
        return self.figure(NONE if value is None else f"{value:,.1f}", value, "kind", kind=kind)

    def percentile(self, share: float, metric: str, amount: str = "traces", **keys: Any) -> Figure:
        """It links to those that took as long as its bucket, or longer."""
        counts = self.by(metric, "ms", amount, **keys)
        if not counts:
            return Figure(NONE)
        ms, bucket = percentile(counts, share)
        filters = counted(metric, **keys)
        filters["where"].append(f"ms>={bucket}")
        slower = (
            sum(n for each, n in counts.items() if each >= bucket) if amount == "traces" else None
        )
        return Figure(duration(ms), self.scope.link(**filters), slower, ms)


def both(
    scope: Scope, *metrics: str, by_slice: bool = False, tools: Collection[str] = ()
) -> tuple[Sums, Sums]:
    """This period's, and the previous one's."""
    now, before = (
        Sums(each, *metrics, by_slice=by_slice, tools=tools) for each in (scope, scope.previous)
    )
    return now, before


def compared(
    label: str, now: Sums, before: Sums, figure: Callable[[Sums], Figure], detail: str = ""
) -> Stat:
    return Stat(label, figure(now), figure(before) if before.traces else None, detail)


def beside_earlier(
    now: Sums,
    before: Sums,
    colour: str,
    categories: Mapping[Any, str],
    figure: Callable[[Sums, Any], Figure],
) -> list[Series]:
    """One bar for each category, and a grey one for the previous period."""
    sides = [(_("This period"), colour, now), (_("Previous period"), "--line-strong", before)]
    return [
        series(name, own_colour, ((label, figure(sums, key)) for key, label in categories.items()))
        for name, own_colour, sums in sides
        if sums.traces
    ]


def series(name: str, colour: str, figures: Iterable[tuple[Any, Figure]]) -> Series:
    points = [
        Point(x, f.value or 0, f.url, f.text, f.traces) for x, f in figures if f.value is not None
    ]
    return Series(name, colour, points)


def percentile(counts: Mapping[int, int], share: float) -> tuple[float, int]:
    """From a histogram of milliseconds: the estimate, and the bucket that it lies in."""
    left = share * sum(counts.values())
    for bucket in sorted(counts):
        if left <= counts[bucket]:
            low = lower_end(bucket, MS_BUCKETS)
            return low + (bucket - low) * left / counts[bucket], bucket
        left -= counts[bucket]
    return max(counts), max(counts)


def traces_text(count: int) -> str:
    return ngettext("%s trace", "%s traces", count) % f"{count:,}"


def turn_names(sums: Sums) -> dict[int, str]:
    turns = sorted(sums.by("turn", "turn"))
    return {turn: f"{turn}+" if turn > LAST_SINGLE_TURN else str(turn) for turn in turns}


def named(label: str) -> Figure:
    return Figure(label or _("(none)"))
