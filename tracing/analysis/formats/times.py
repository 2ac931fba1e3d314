import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from tracing.analysis.limits import BadInputError

_DAY = re.compile(r"([0-9]{4})[-/.年]([0-9]{1,2})[-/.月]([0-9]{1,2})日?")


def read_time(value: Any, place: str) -> int:
    """Nanoseconds since 1970, from an ISO 8601 time or Unix seconds; 0 if there is none."""
    if value is None or value == "":
        return 0
    try:
        if isinstance(value, int | float):
            moment = datetime.fromtimestamp(value, UTC)
        else:
            moment = datetime.fromisoformat(value)
    except (ValueError, TypeError, OverflowError, OSError):
        raise BadInputError(
            f"{place} must be a time such as 2026-03-01T09:30:00+08:00, or Unix seconds"
        ) from None
    if moment.tzinfo is None:
        raise BadInputError(f"{place} names no time zone: end it with Z or an offset like +08:00")
    return max(0, round(moment.timestamp() * 10**6) * 1000)


def read_day_or_time(value: Any, end_of_day: bool = False) -> int:
    """For a memory's dates, where a day will do and the zone hardly matters. 0 if unreadable."""
    if isinstance(value, str) and (day := _DAY.fullmatch(value.strip())):
        clock = "23:59:59" if end_of_day else "00:00:00"
        value = "{}-{:0>2}-{:0>2}T{}".format(*day.groups(), clock)
    for spelling in (value, f"{value}Z"):
        with suppress(BadInputError):
            return read_time(spelling, "")
    return 0
