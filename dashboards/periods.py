"""The time range of a page, and the buckets that its charts divide it into."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta, tzinfo
from functools import cached_property, lru_cache

from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from tracing.clock import DAY, HOUR, SECOND, now_ms, to_datetime
from tracing.selection import Catalogue

RANGES = {"24h": _("24 hours"), "7d": _("7 days"), "30d": _("30 days"), "all": _("All time")}
_LENGTHS = {"24h": DAY, "7d": 7 * DAY, "30d": 30 * DAY}
_BUCKET_HOURS = (1, 3, 6, 24, 7 * 24, 28 * 24, 364 * 24)
_MOST_BUCKETS = 50


@dataclass(frozen=True)
class Period:
    """From a whole hour until now, so that the counters and the lists agree exactly."""

    name: str
    start_ms: int
    back_ms: int = 0  # its buckets stand for those this much earlier

    @cached_property
    def previous(self) -> "Period":
        return replace(self, back_ms=_LENGTHS.get(self.name, 0))

    @cached_property
    def bucket_hours(self) -> int:
        hours = (now_ms() - self.start_ms) // HOUR
        return next(size for size in _BUCKET_HOURS if hours / size <= _MOST_BUCKETS)

    @cached_property
    def edges(self) -> list[int]:
        """Where each bucket starts. They follow the viewer's clock, across daylight saving."""
        local = timezone.localtime(to_datetime(self.start_ms))
        local = local.replace(hour=local.hour - local.hour % min(self.bucket_hours, 24))
        edges, now = [self.start_ms], now_ms()
        while True:
            local += timedelta(hours=self.bucket_hours)
            edge = int(local.timestamp()) * SECOND // HOUR * HOUR
            if edge > now:
                return edges
            if edge > edges[-1]:
                edges.append(edge)

    @cached_property
    def starts(self) -> list[int]:
        return [edge - self.back_ms for edge in self.edges]

    @cached_property
    def _limits(self) -> list[int]:
        """The present period's last bucket is open-ended."""
        return [*self.starts, self.start_ms] if self.back_ms else self.starts

    def bounds(self, bucket: int) -> dict[str, int]:
        """The trace list's filter for one bucket."""
        return dict(zip(("since", "until"), self._limits[bucket : bucket + 2], strict=False))

    @cached_property
    def labels(self) -> list[str]:
        zone, pattern = timezone.get_current_timezone(), gettext("M j, H:i")
        times = [*(_written(ms, zone, pattern) for ms in self._limits), gettext("now")]
        return [f"{times[n]} – {times[n + 1]}" for n in range(len(self.edges))]

    @cached_property
    def drawn_from(self) -> list[str]:
        return self._drawn_at(0)

    @cached_property
    def middles(self) -> list[str]:
        return self._drawn_at(self.bucket_hours * HOUR // 2)

    def _drawn_at(self, offset_ms: int) -> list[str]:
        """The first bucket may be short, but its bar is as wide as the others."""
        first = self.edges[1] - self.bucket_hours * HOUR if len(self.edges) > 1 else self.edges[0]
        return wall_clocks(ms + offset_ms for ms in [first, *self.edges[1:]])


def wall_clocks(moments: Iterable[int]) -> list[str]:
    # Plotly knows no time zones, so it is given the viewer's.
    zone = timezone.get_current_timezone()
    return [f"{to_datetime(ms).astimezone(zone):%Y-%m-%d %H:%M}" for ms in moments]


@lru_cache(maxsize=2048)
def _written(ms: int, zone: tzinfo, pattern: str) -> str:
    """Each language has its own pattern. Page after page has the same edges."""
    return date_format(to_datetime(ms).astimezone(zone), pattern)


def period_named(name: str, catalogue: Catalogue) -> Period:
    next_hour = now_ms() // HOUR * HOUR + HOUR
    if name in _LENGTHS:
        return Period(name, next_hour - _LENGTHS[name])
    return Period(name, min(catalogue.first_ms // HOUR * HOUR, next_hour - DAY))
