"""Read a tool's result: success, empty, business refusal or fault."""

import ast
import re
import warnings
from enum import StrEnum
from functools import lru_cache
from typing import Any

from msgspec import Struct

from tracing.analysis import jsontext
from tracing.analysis.evidence import phrases
from tracing.analysis.evidence.faults import Fault, classify
from tracing.analysis.jsontext import Json, as_list, first
from tracing.analysis.trace import Call

_ERROR_KEYS = ("error", "errors", "err", "exception", "errormessage", "errormsg", "fault")
_FLAG_KEYS = ("ok", "success", "succeeded", "issuccess")
_CODE_KEYS = ("status", "statuscode", "httpstatus", "code", "errcode", "errorcode", "errno", "ret")
_MESSAGE_KEYS = ("message", "msg", "errmsg", "reason", "detail", "details", "title", "hint")
_PAYLOAD_KEYS = ("data", "result", "results", "items", "content", "body", "response")
_COUNT_KEYS = ("total", "count", "totalcount", "found", "exists")
_ENVELOPE = frozenset(
    (*_ERROR_KEYS, *_FLAG_KEYS, *_CODE_KEYS, *_MESSAGE_KEYS, *_PAYLOAD_KEYS, *_COUNT_KEYS)
) | set(
    "iserror type errortype retryable retryafter requestid traceid timestamp page pagesize "
    "limit offset hasmore next nextcursor query".split()
)
_PREFIXED_KEY = re.compile(
    r"(?:result|ret|return|resp|response|rsp|res|biz|status)(code|msg|message|desc)"
)
_DONE_FLAGS = frozenset("accepted booked created enrolled registered saved submitted".split())
_FAILED_WORDS = ("error", "fail", "failed", "failure", "timeout", "失败")
# With this many fields of its own, an object is a record that mentions an error, not an error.
_RECORD_FIELDS = 3
_SHORT_TEXT = 200
_FIELD_LINES = re.compile(r"(?:\w+ ?[:=] ?.+\n)+\w+ ?[:=] ?.+")  # flat YAML or properties
_FLAGS = {"true": True, "false": False, "null": None}
_LONGEST_SHARED = 50_000
_SHORT_RESULT = 400
# A reply that says it worked, or lines from a log.
_SAYS_OK = re.compile(r'^\W?[\d:T -]{8}|"(?:ok|success)": ?true|"(?:code|errcode)": ?(?:0|200)\b')
_EXCEPTION = re.compile(
    r"[\w.]*[a-z](?:Error|Exception|NotFound|Timeout)(?:[:(\n]|$)"
    r"|(?i:(?:<[^>]*>\s*){0,5}<(?:\w+:)?(?:fault|error)[ >]|(?:status|result): ?(?:error|fail))"
    r"|[A-Z]+(?:_[A-Z]+)*_(?:ERROR|DENIED|EXCEEDED|EXHAUSTED|ARGUMENT)\b|UNAVAILABLE\b|"
    r"(?:ORA|ERR)[-_ ]\w"
    r"|(?:HTTP(?:/[\d.]+)? [45]\d\d|[45]\d\d (?:Bad|Client|Server|Internal|Service|Gateway|Too|Un|"
    r"Forbidden|Not))|(?is:<(?:!doctype|html).{0,200}<title>\s*[45]\d\d )"
)


class Status(StrEnum):
    SUCCESS = "success"
    EMPTY = "empty"
    REFUSAL = "refusal"
    FAULT = "fault"
    UNKNOWN = "unknown"  # no result was recorded


class Result(Struct, frozen=True, gc=False):
    status: Status
    message: str = ""
    fault: Fault | None = None
    retryable: bool = False
    is_final: bool = False  # the same call is bound to meet it again

    @property
    def is_error(self) -> bool:
        return self.status in (Status.REFUSAL, Status.FAULT)

    @property
    def gave_nothing(self) -> bool:
        return self.is_error or self.status is Status.EMPTY


_SUCCESS, _EMPTY, _UNKNOWN = Result(Status.SUCCESS), Result(Status.EMPTY), Result(Status.UNKNOWN)


def read_result(call: Call) -> Result:
    text = call.result
    result = _UNKNOWN if text is None else _read_value(text)
    raised = call.run.error if call.run else None
    retryable = call.facts.retryable if call.facts else None
    if retryable is not None and (raised is not None or result.is_error):
        return read_error(raised or result.message, retryable=retryable)
    if raised is not None and (result.fault in (None, Fault.OTHER)):
        return read_error(raised or result.message or text or "")
    if call.shown and call.shown.message.is_error and not result.is_error:
        return read_error(text or "")
    if result is _SUCCESS and text and len(text) < _SHORT_RESULT:
        if "[]" in text and _is_hollow(structure_of(text), call.arguments or ""):
            return _EMPTY
        if _agent_took_it_for_an_error(call, text):
            return read_error(text)
    return result


def _agent_took_it_for_an_error(call: Call, text: str) -> bool:
    """For shapes that we do not know: it speaks of trouble, and the agent then says it failed."""
    reply = call.turn.replies[-1].message if call.turn.replies else None
    return (
        bool(reply and reply.text and not reply.requests)
        and call.signature == call.turn.calls[-1].signature
        and phrases.says("result", "trouble", text)
        and not _SAYS_OK.search(text)
        and phrases.says("reply", "own_failure", (reply.text or "")[:300] if reply else "")
    )


def read_error(message: str, status: int | None = None, retryable: Any = None) -> Result:
    fault = classify(message, status)
    if fault is None and retryable is not True:
        return Result(Status.REFUSAL, message, is_final=True)
    fault = fault or Fault.OTHER
    can_retry = retryable if isinstance(retryable, bool) else fault.passes
    is_final = not can_retry and (retryable is False or fault is not Fault.OTHER)
    return Result(Status.FAULT, message, fault, can_retry, is_final)


def _read_value(value: Any) -> Result:
    if isinstance(value, str):
        value = structure_of(value.strip())
    if isinstance(value, str):
        return _read_text(value)
    if isinstance(value, dict):
        return _read_object(value)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        # Some back ends answer with a list of errors. A list of one log record is no error.
        fields = {_plain_key(key) for key in value[0]}
        if {"errorcode", "message"} <= fields <= _ENVELOPE | {"fields"}:
            return _read_object(value[0])
    return _EMPTY if value is None or value == [] else _SUCCESS


def structure_of(text: str) -> Any:
    """Do not change it: several readers of one result share it."""
    return _recent_structure(text) if len(text) < _LONGEST_SHARED else _structure(text)


def _structure(text: str) -> Any:
    if text[:1] not in '{["' and text != "null":
        return None if text == "None" else text
    value = jsontext.parsed(text)
    if value is text and text.startswith("{'") and len(text) < 2000:
        # Some frameworks hand the model Python's repr of the result.
        try:
            with warnings.catch_warnings(action="ignore"):
                return jsontext.loads(jsontext.dumps(ast.literal_eval(text)))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return value


_recent_structure = lru_cache(maxsize=160)(_structure)


def _read_text(text: str) -> Result:
    if not text:
        return _EMPTY
    start = text[:300]
    if _EXCEPTION.match(start) or phrases.pattern("result", "error_start").match(start):
        # A stack trace gives its cause last.
        return read_error(text.rpartition("\n")[2] if start.startswith("Traceback") else text)
    if len(text) < _SHORT_TEXT and _FIELD_LINES.fullmatch(text):
        pairs = (re.split(r"\s*[:=]\s*", line, maxsplit=1) for line in text.split("\n"))
        read = _read_object({key: _FLAGS.get(value, value.strip("'\"")) for key, value in pairs})
        return read if read.is_error else _SUCCESS
    if len(text) < _SHORT_TEXT and phrases.pattern("result", "empty").match(text):
        return _EMPTY
    return _SUCCESS


def _read_object(result: Json) -> Result:
    fields = {_plain_key(key): value for key, value in result.items()}
    if len(fields) == 1 and isinstance(inner_reply := first(fields, "response", "envelope"), dict):
        return _read_object(inner_reply)
    own = fields.keys() - _ENVELOPE
    if (len(own) < len(fields) or len(own) == 2) and _reports_error(fields, len(own)):
        inner: Json = next(
            (fields[key] for key in _ERROR_KEYS if isinstance(fields.get(key), dict)), {}
        )
        details = fields | {_plain_key(key): value for key, value in inner.items()}
        codes = (details.get(key) for key in (*_CODE_KEYS, "error"))
        status = next((int(str(code)) for code in codes if _is_http_error(code)), None)
        result_read = read_error(_message(details), status, details.get("retryable"))
        says_why_not = (
            own
            and not status
            and result_read.fault is Fault.OTHER
            and _says_it_was_not_done(fields)
        )
        return (
            Result(Status.REFUSAL, result_read.message, is_final=True)
            if says_why_not
            else result_read
        )
    if any(fields[key] not in ([], {}, None) for key in own) and not _counts_none(fields):
        return _SUCCESS
    payloads = [fields[key] for key in _PAYLOAD_KEYS if key in fields]
    if len(payloads) == 1 and not isinstance(payloads[0], str):
        # Inside a successful reply, an "error" is data.
        return _EMPTY if _read_value(payloads[0]) is _EMPTY else _SUCCESS
    if any(payloads):
        return _SUCCESS
    if payloads or own or not fields or _counts_none(fields):
        return _EMPTY
    return _EMPTY if _read_text(_message(fields)) is _EMPTY and _message(fields) else _SUCCESS


@lru_cache(maxsize=4096)
def _plain_key(key: str) -> str:
    """`resultCode`, `ret_code` and `RespCode` are all "code"."""
    plain = key.lower().replace("_", "").replace("-", "")
    prefixed = _PREFIXED_KEY.fullmatch(plain)
    return {"msg": "msg", "code": "code"}.get(prefixed[1], "message") if prefixed else plain


def _is_hollow(value: Any, arguments: str, field: str = "") -> bool:
    """Nothing but empty lists, flags, zeros, paging and what was asked for."""
    if isinstance(value, dict):
        return all(_is_hollow(inner, arguments, name) for name, inner in value.items())
    if isinstance(value, list):
        return not value
    is_meta = _plain_key(field) in _ENVELOPE - {*_PAYLOAD_KEYS, "status"} or field in (
        "took",
        "note",
    )
    return (
        is_meta
        or not value
        or value is True
        or str(value) in arguments
        or str(value).lower() in ("ok", "success", "200")
    )


def _counts_none(fields: Json) -> bool:
    if fields.get("found") is False:
        return True
    lists = [value for value in fields.values() if isinstance(value, list)]
    return bool(lists) and not any(lists) and any(fields.get(key) == 0 for key in _COUNT_KEYS)


def _reports_error(fields: Json, own_fields: int) -> bool:
    flags = [fields.get(key) for key in _FLAG_KEYS]
    if fields.get("iserror") is True or any(flag is False for flag in flags):
        return True
    if any(flag is True for flag in flags) or own_fields >= _RECORD_FIELDS:
        return False
    if any(fields.get(key) for key in _ERROR_KEYS if type(fields.get(key)) is not int):
        return str(fields.get("error")).lower() not in ("ok", "none", "success", "0") or (
            "error" not in fields
        )
    complaint = next(iter(as_list(fields.get("detail"))), None)
    if isinstance(complaint, dict) and {"loc", "msg"} <= complaint.keys():
        return True  # FastAPI's validation error
    if _says_it_was_not_done(fields):
        return True  # {"booked": false, "reason": ...}
    if any(map(_is_http_error, map(fields.get, _ERROR_KEYS))):
        return True
    has_message = any(map(fields.get, _MESSAGE_KEYS))
    for key in filter(fields.get, _CODE_KEYS):
        code = fields[key]
        if _is_http_error(code) and (has_message or not own_fields):
            return True
        if isinstance(code, str) and code.lower() in _FAILED_WORDS and not own_fields:
            return True
        # With only a title beside it, a code names a course or a product.
        explained = any(fields.get(key) for key in _MESSAGE_KEYS if key != "title")
        if key != "status" and explained and not own_fields and _is_failure_code(code):
            return not any(fields.get(payload) for payload in _PAYLOAD_KEYS) and not re.search(
                r"(?i)\bok\b|success|成功", _message(fields)
            )
    return False


def _says_it_was_not_done(fields: Json) -> bool:
    denied = [key for key, value in fields.items() if value is False]
    return bool(denied) and (
        (bool(fields.get("reason")) and len(fields.keys() - _ENVELOPE) == 1)
        or (len(fields) == 2 and not _DONE_FLAGS.isdisjoint(denied))
    )


def _is_http_error(code: Any) -> bool:
    return type(code) in (int, str) and re.fullmatch(r"[45][0-9][0-9]", str(code)) is not None


def _is_failure_code(code: Any) -> bool:
    """Back ends that answer `{"code", "msg"}` use 0 or 200 for success."""
    return type(code) in (int, str) and str(code).strip("0").lower() not in ("", "2", "ok")


def _message(fields: Json) -> str:
    keys = (*_ERROR_KEYS, *_MESSAGE_KEYS, "code", "errorcode", "type", "content")
    parts = (fields.get(key) for key in keys)
    texts = [jsontext.as_text(part) or "" for part in parts if part and type(part) in (str, list)]
    return ": ".join(dict.fromkeys(texts))
