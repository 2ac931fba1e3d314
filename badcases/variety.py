"""Find cases that are nearly the same, and choose examples that are not."""

import math
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from rapidfuzz import fuzz, process

from badcases.cases import listed_cases
from badcases.models import Case

T = TypeVar("T")

NEARLY_SAME = 85  # how alike two requests are, out of 100
_MOST_COMPARED = 1000
_VALUE = re.compile(r"[A-Za-z0-9_-]*[0-9][A-Za-z0-9_-]*")


def near_duplicates(case: Case, most: int = 5) -> list[Case]:
    """The same failure, in answer to nearly the same words."""
    alike = Case.objects.filter(
        project_id=case.project_id, kind=case.kind, tool=case.tool, agent=case.agent
    )
    titles = alike.exclude(pk=case.pk).order_by("-id").values_list("id", "title")[:_MOST_COMPARED]
    close = [pk for pk, title in titles if likeness(case.title, title) >= NEARLY_SAME]
    return list(listed_cases(case.project_id).filter(pk__in=close[:most]))


def most_varied(
    items: Sequence[T], text: Callable[[T], str], count: int, besides: Sequence[str] = ()
) -> list[tuple[T, bool]]:
    """Each is the least like those before it, and comes with whether it is a near-duplicate."""
    gists = [_gist(text(item)) for item in items]
    closeness = [0.0] * len(items)

    def compare_with(other: str) -> None:
        for _, score, n in process.extract_iter(other, gists, scorer=fuzz.ratio):
            if score > closeness[n]:
                closeness[n] = score

    for other in besides:
        compare_with(_gist(other))
    chosen: list[tuple[T, bool]] = []
    for _ in range(min(count, len(items))):
        best = closeness.index(min(closeness))
        chosen.append((items[best], closeness[best] >= NEARLY_SAME))
        closeness[best] = math.inf
        compare_with(gists[best])
    return chosen


def likeness(one: str, other: str) -> float:
    return fuzz.ratio(_gist(one), _gist(other))


def _gist(text: str) -> str:
    """Another order number does not make another case."""
    return _VALUE.sub("#", text).casefold()
