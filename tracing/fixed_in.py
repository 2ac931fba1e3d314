"""Which traces ran with a fix. Stragglers on an older version say nothing about it."""

import unicodedata
from collections.abc import Collection
from typing import Any, Literal

from django.db.models import Q, QuerySet
from msgspec import Struct

from tracing.clock import now_ms
from tracing.models import Trace
from tracing.selection import Catalogue

Dimension = Literal["", "prompt_version", "release"]

_TRACES_LOOKED_AT = 20_000  # the newest, for the versions that are still running


class FixedIn(Struct, frozen=True):
    """This is a stored format. Version names have no order, so a new name counts as a later one."""

    since_ms: int
    dimension: Dimension = ""  # empty if the fix is in every trace from `since_ms` on
    version: str = ""
    older: list[str] = []

    def covers(self, trace: Any) -> bool:
        if not self.dimension:
            return bool(trace.started_ms >= self.since_ms)
        version = getattr(trace, self.dimension)
        is_since = trace.started_ms >= self.since_ms
        return version not in self.older and (is_since or _plain(version) == _plain(self.version))

    def since_then(self, traces: QuerySet[Trace]) -> QuerySet[Trace]:
        older = Q(**{f"{self.dimension}__in": self.older}) if self.dimension else Q()
        return traces.filter(started_ms__gte=self.since_ms).exclude(older)


def _plain(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def meant(typed: str, known: Collection[str]) -> str:
    """A name that differs from a known one only in case, width or spaces means that one."""
    if typed in known:
        return typed
    alike = (name for name in known if _plain(name) == _plain(typed))
    return next(alike, unicodedata.normalize("NFKC", typed).strip())


def fixed_in(
    dimension: Dimension,
    version: str,
    project_id: int,
    agent: str,
    traffic: QuerySet[Trace],
    *failing: QuerySet[Trace],
) -> FixedIn:
    """The older versions are those that have run and did not follow the fix.

    If it failed only on versions that followed, the fix is a rollback, and those are older too.
    """
    if not (dimension and version):
        return FixedIn(now_ms())

    def versions_in(traces: QuerySet[Trace]) -> set[str]:
        newest = traces.order_by("-started_ms").values_list(dimension, flat=True)
        return set(newest[:_TRACES_LOOKED_AT]) - {""}

    broken = set[str]().union(*map(versions_in, failing))
    firsts = Catalogue(project_id).versions_run(agent, dimension)
    later = {name for name, ms in firsts.items() if ms > firsts.get(version, ms)}
    if broken <= later:
        later -= broken
    # A trace that names no version cannot be told from a straggler.
    older = ({""} | broken | versions_in(traffic)) - later - {version}
    return FixedIn(now_ms(), dimension, version, sorted(older))
