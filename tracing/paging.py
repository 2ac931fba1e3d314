"""Keyset paging, largest first: a page costs the same however deep it is."""

import re
from typing import TypeVar

from django.db.models import Model, Q, QuerySet

from tracing.analysis.limits import BadInputError

M = TypeVar("M", bound=Model)


def page_of(rows: QuerySet[M], key: str, cursor: str, size: int) -> tuple[list[M], str | None]:
    """The rows after `cursor` by the integer column `key`, and the next page's cursor."""
    if cursor:
        match = re.fullmatch(r"([0-9]{1,18})\.([0-9]{1,18})", cursor)
        if not match:
            raise BadInputError("cursor must be the one that the previous page gave")
        value, pk = map(int, match.groups())
        rows = rows.filter(Q(**{f"{key}__lt": value}) | Q(pk__lt=pk), **{f"{key}__lte": value})
    found = list(rows.order_by(*dict.fromkeys([f"-{key}", "-id"]))[: size + 1])
    if len(found) <= size:
        return found, None
    last = found[size - 1]
    return found[:size], f"{getattr(last, key)}.{last.pk}"
