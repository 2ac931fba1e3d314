"""Class an error from a tool or a model provider."""

import re
from enum import StrEnum

from tracing.analysis.evidence import phrases

_HTTP_STATUS = re.compile(
    r"(?:^|\(|\b(?:http(?:/[\d.]+)?|status|code|returned|responded(?: with)?)|error|exception)"
    r"\W{0,4}([45]\d\d)(?![\w.-]*\d)",
    re.IGNORECASE,
)
_EXCEPTION_TYPE = re.compile(r"\b[A-Z][A-Za-z]*(?:Error|Exception)\b")
_BUSINESS_STATUSES = (402, 404, 409, 410)


class Fault(StrEnum):
    TIMEOUT = "timeout"
    RATE_LIMIT = "rate_limit"
    DENIED = "denied"
    SERVER_FAULT = "server_fault"
    REJECTED_INPUT = "rejected_input"
    OTHER = "other"

    @property
    def passes(self) -> bool:
        """Whether the same request may work if it is tried again."""
        return self in (Fault.TIMEOUT, Fault.RATE_LIMIT, Fault.SERVER_FAULT)


_BY_STATUS = {
    401: Fault.DENIED,
    403: Fault.DENIED,
    408: Fault.TIMEOUT,
    429: Fault.RATE_LIMIT,
    504: Fault.TIMEOUT,
}


def classify(message: str, status: int | None = None) -> Fault | None:
    """None for a business answer, such as "no such order": the back end worked, and said no."""
    message = message[:1000]
    if status is None and (match := _HTTP_STATUS.search(message)):
        status = int(match[1])
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if status and status >= 500:
        return Fault.TIMEOUT if phrases.says("result", "timeout", message) else Fault.SERVER_FAULT
    if status in _BUSINESS_STATUSES:
        return None
    for fault in Fault:
        if fault is not Fault.OTHER and phrases.says("result", fault.value, message):
            return fault
    if phrases.says("result", "refusal", message) and not phrases.says(
        "result", "unknown_tool", message
    ):
        return None
    return Fault.REJECTED_INPUT if status in (400, 413, 422) else Fault.OTHER


def exception_type(message: str) -> str | None:
    """The part of an error that is safe to group by: the rest may hold argument values."""
    found = _EXCEPTION_TYPE.search(message[:200])
    return found[0] if found else None
