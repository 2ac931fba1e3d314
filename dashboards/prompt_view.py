"""What the prompt pages show: each version's traffic, a prompt's growth, and two side by side."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from django.utils.translation import gettext as _

from dashboards import charts
from dashboards.boards import cost
from dashboards.boards.panels import NONE, Figure, Panel, Sums, series
from dashboards.scope import Scope
from dashboards.templatetags.display import kind_name, layer_name, money
from tracing.analysis.jsontext import Json
from tracing.analysis.pricing import Cost
from tracing.analysis.statistics import Rate, percent
from tracing.costs import Prices
from tracing.models import PromptVersion
from tracing.registry.comparison import Growth, Side


class Traffic(NamedTuple):
    traces: Figure
    failed: Figure


class RateFigure(NamedTuple):
    figure: Figure
    interval: str


def traffic_of(scope: Scope, labels: Sequence[Json]) -> list[Traffic]:
    """For the traces with each set of labels, from one read of the counters."""
    sums, names = Sums(scope, "outcome", by_slice=True), list(labels[0]) if labels else []
    keys = tuple(f"slice_{name}" for name in names)
    runs, failures = sums.by("run", keys), sums.by("outcome", keys, outcome="failed")
    found = []
    for own in labels:
        key = tuple(own.values())
        rate = Rate(failures[key], runs[key])
        traces = Figure(f"{rate.of:,}", scope.link(**own), rate.of) if rate.of else Figure(NONE)
        found.append(Traffic(traces, shown_rate(rate, scope.link(**own, outcome="failed")).figure))
    return found


def labels_of(version: PromptVersion) -> Json:
    return {"prompt_name": version.prompt.name, "prompt_version": version.name}


def shown_rate(rate: Rate, url: str) -> RateFigure:
    if not rate.of:
        return RateFigure(Figure(NONE), "")
    figure = Figure(percent(rate.share), url if rate.hit else "", rate.hit, rate.share)
    return RateFigure(figure, " – ".join(map(percent, rate.interval)))


def growth_panels(growth: Sequence[Growth]) -> list[Panel]:
    def panel(title: str, field: str) -> Panel:
        values = [(each.version.name, getattr(each, field)) for each in growth]
        figures = ((name, Figure(f"{n:,}", value=n)) for name, n in values)
        return Panel(title, chart=charts.by_category([series(title, "--series-1", figures)]))

    wanted = {_("Length, in characters"): "characters", _("Prohibitions"): "prohibitions"}
    return [panel(*each) for each in wanted.items()] if len(growth) > 1 else []


class Comparison:
    def __init__(self, scope: Scope, old: PromptVersion, new: PromptVersion) -> None:
        self.sides = [Side(each.prompt.name, each.name, scope.catalogue) for each in (old, new)]
        self._scopes = [scope.narrowed(**side.labels) for side in self.sides]

    def rates(self, rates: Sequence[Rate], **filters: object) -> list[RateFigure]:
        pairs = zip(rates, self._scopes, strict=True)
        return [shown_rate(rate, scope.link(**filters)) for rate, scope in pairs]

    def totals(self) -> list[tuple[str, list[RateFigure]]]:
        both = [Sums(scope, "duration", "spend") for scope in self._scopes]
        prices = Prices(self._scopes[0].catalogue.project_id)

        def row(figure: Callable[[Sums], Figure]) -> list[RateFigure]:
            return [RateFigure(figure(sums), "") for sums in both]

        def of_a_thousand(sums: Sums) -> Figure:
            spent = cost.spent(sums, prices, "spend")
            if not spent.value:
                return spent
            sign = "≥ " if spent.text.startswith("≥") else ""
            return spent._replace(text=sign + money(Cost(1000 * spent.value / sums.traces)))

        def tokens(sums: Sums) -> Figure:
            used = sums.of("spend", "input") + sums.of("spend", "output")
            return sums.figure(f"{used // sums.traces:,}" if used else NONE, None, "spend")

        failed = [side.rate("outcome", outcome="failed") for side in self.sides]
        return [
            (_("Traces"), row(lambda sums: sums.count("run"))),
            (_("Failed"), self.rates(failed, outcome="failed")),
            (_("Cost of 1,000 traces"), row(of_a_thousand)),
            (_("Tokens per trace"), row(tokens)),
            (_("Latency, median"), row(lambda sums: sums.percentile(0.5, "duration"))),
            (_("Latency, p95"), row(lambda sums: sums.percentile(0.95, "duration"))),
        ]

    def by_layer(self) -> list[tuple[str, list[RateFigure]]]:
        rows = self._by("outcome", "layer", outcome="failed")
        return [(layer_name(k), self.rates(rates, outcome="failed", layer=k)) for k, rates in rows]

    def by_kind(self) -> list[tuple[str, list[RateFigure]]]:
        return [
            (kind_name(kind), self.rates(rates, has="kind", where=f"kind:{kind}"))
            for kind, rates in self._by("kind", "kind")
        ]

    def _by(self, metric: str, key: str, **keys: str) -> list[tuple[str, list[Rate]]]:
        """Those that differ most come first."""
        values = sorted({each for side in self.sides for each in side.values(metric, key, **keys)})
        rows = [(v, [side.rate(metric, **keys, **{key: v}) for side in self.sides]) for v in values]
        return sorted(rows, key=lambda row: -abs(row[1][0].share - row[1][1].share))
