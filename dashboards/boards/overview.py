"""Failures, volume, latency and cost."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from dashboards import changes, charts
from dashboards.boards import cost
from dashboards.boards.panels import (
    NONE,
    Board,
    Figure,
    Panel,
    Sums,
    both,
    compared,
    percentile,
    traces_text,
)
from dashboards.charts import Point, Series
from dashboards.scope import Scope
from dashboards.templatetags.display import duration, layer_name
from tracing.analysis.jsontext import Json
from tracing.analysis.statistics import percent
from tracing.costs import Prices
from tracing.models import PENDING


class Trends(NamedTuple):
    board: Board
    by_layer: Json
    layers: list[tuple[str, Figure]]


class _Counts:
    """The traces in each bucket of one period."""

    def __init__(self, scope: Scope, *metrics: str) -> None:
        self._scope, facets = scope, scope.catalogue.facets("run", *metrics)
        self.by_key: dict[str, dict[Any, Counter[int]]] = defaultdict(lambda: defaultdict(Counter))
        for pk, own in scope.by_bucket(facets).items():
            facet = facets[pk]
            key = facet.get("ms") or (facet.get("outcome"), facet.get("layer"))
            self.by_key[facet["metric"]][key].update({b: sums[0] for b, sums in own.items()})
        self._all = self.by_key["run"][None, None]

    def volume(self) -> list[Point]:
        link = self._scope.link
        return [Point(b, n, link(b), traces_text(n), n) for b, n in sorted(self._all.items())]

    def failed_by_layer(self) -> Counter[str]:
        outcomes = self.by_key["outcome"].items()
        return Counter({layer: own.total() for (how, layer), own in outcomes if how == "failed"})

    def failed(self, layer: str | None = None) -> list[Point]:
        """As a share of those analysed."""
        outcomes, counts = self.by_key["outcome"], Counter[int]()
        for (outcome, own_layer), own in outcomes.items():
            if outcome == "failed" and layer in (None, own_layer):
                counts += own
        analysed = self._all - outcomes[PENDING, ""]
        text = _("%(share)s: %(part)d of %(whole)d traces")
        # A line must come down to zero where a bar is just left out.
        buckets = counts.keys() if layer else counts.keys() | analysed.keys()
        return [
            Point(
                b,
                counts[b] / whole,
                self._scope.link(b, outcome="failed", layer=layer),
                text % {"share": percent(counts[b] / whole), "part": counts[b], "whole": whole},
                counts[b],
            )
            for b in sorted(buckets)
            if (whole := max(analysed[b], counts[b]))
        ]


def overview(scope: Scope) -> Board:
    now, before = both(scope, "outcome", "duration", "spend")
    prices, waiting = Prices(scope.catalogue.project_id), now.of("outcome", outcome=PENDING)
    analysed = _("%s waiting for spans") % f"{waiting:,}" if waiting else _("All analysed")
    median = _("Median %s") % now.percentile(0.5, "duration").text
    stats = [
        compared(_("Traces"), now, before, lambda sums: sums.count("run"), analysed),
        compared(
            _("Failed"),
            now,
            before,
            lambda sums: _rate(sums, "failed"),
            traces_text(now.of("outcome", outcome="failed")),
        ),
        compared(
            _("Recovered"),
            now,
            before,
            lambda sums: _rate(sums, "recovered"),
            traces_text(now.of("outcome", outcome="recovered")),
        ),
        compared(
            _("Latency, p95"), now, before, lambda sums: sums.percentile(0.95, "duration"), median
        ),
        compared(_("Cost"), now, before, lambda sums: cost.spent(sums, prices, "spend")),
    ]
    return Board(stats, [])


def trends(scope: Scope) -> Trends:
    counts, earlier = _Counts(scope, "outcome", "duration"), _Counts(scope.previous, "outcome")
    volume = [Series(_("Traces"), "--series-1", counts.volume())]
    panels = [
        Panel(_("Volume"), chart=charts.over_time(scope.period, volume, previous=earlier.volume())),
        Panel(
            _("Latency"),
            _("These traces have no times."),
            chart=_latency(scope, counts.by_key["duration"]),
        ),
        cost.over_time(scope, Prices(scope.catalogue.project_id)),
    ]
    layers = counts.failed_by_layer().most_common()
    by_layer = [
        Series(layer_name(layer), f"--layer-{layer}", counts.failed(layer)) for layer, _n in layers
    ]
    marks = changes.markers(scope)
    return Trends(
        Board([], panels),
        charts.over_time(scope.period, by_layer, charts.PERCENT, marks, previous=earlier.failed()),
        [
            (layer, Figure(f"{n:,}", scope.link(outcome="failed", layer=layer), n))
            for layer, n in layers
        ],
    )


def _rate(sums: Sums, outcome: str) -> Figure:
    traces, analysed = (
        sums.of("outcome", outcome=outcome),
        sums.traces - sums.of("outcome", outcome=PENDING),
    )
    if not analysed:
        return Figure(NONE)
    return Figure(
        percent(traces / analysed), sums.scope.link(outcome=outcome), traces, traces / analysed
    )


def _latency(scope: Scope, by_size: dict[Any, Counter[int]]) -> Json:
    histograms: dict[int, dict[int, int]] = defaultdict(dict)
    for size, by_bucket in by_size.items():
        for bucket, traces in by_bucket.items():
            histograms[bucket][size] = traces
    series = []
    for name, share, colour in ((_("p95"), 0.95, "--series-3"), (_("Median"), 0.5, "--series-4")):
        points = []
        for bucket, counts in sorted(histograms.items()):
            ms, least = percentile(counts, share)
            url = scope.link(bucket, has="duration", where=f"ms>={least}")
            slower = sum(n for size, n in counts.items() if size >= least)
            points.append(Point(bucket, ms / 1000, url, duration(ms), slower))
        series.append(Series(name, colour, points, "line"))
    return charts.over_time(scope.period, series, {"ticksuffix": " s"}, has_legend=True)
