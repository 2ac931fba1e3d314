"""Price stored traces with a project's prices."""

from collections.abc import Iterable

import msgspec

from tracing.analysis.pricing import Cost, Rates, Spend, cost_of
from tracing.models import Price, Trace

_SPENDS = msgspec.json.Decoder(list[Spend])


class Prices:
    def __init__(self, project_id: int) -> None:
        self._own = {
            price.model: Rates(
                price.input,
                price.output,
                price.input if price.cached is None else price.cached,
                price.input if price.cache_written is None else price.cache_written,
            )
            for price in Price.objects.filter(project_id=project_id)
        }

    def of(self, spends: Iterable[Spend], at_ms: int) -> Cost:
        return cost_of(spends, at_ms, self._own)

    def of_trace(self, row: Trace) -> Cost:
        return self.of(_SPENDS.decode(row.spend), row.started_ms)

    def of_traces(self, rows: Iterable[Trace]) -> Cost:
        total = Cost()
        for row in rows:
            total = total.plus(self.of_trace(row))
        return total
