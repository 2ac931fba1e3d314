"""Find ids, amounts, dates, times and addresses in text."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from tracing.analysis.masking import MARK

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
_NUMBER = r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?"
_UNITS = {"万": 10**4, "亿": 10**8, "千": 1000, "k": 1000, "K": 1000, "M": 10**6, "million": 10**6}
_UNIT = r"(?: ?(?P<{}>万|亿|千|million\b|[kKM]\b))?"
_CHINESE_DIGITS = {char: value for value, char in enumerate("零一二三四五六七八九")} | {"两": 2}
_CHINESE_SCALES = {"十": 10, "百": 100, "千": 1000}
_CHINESE_NUMBER = "[零一二两三四五六七八九十百千万]{1,12}"

# Each pattern opens with the characters that it can start at, which makes a scan much quicker.
DATE = re.compile(
    r"(?=[0-9一-鿿]|\b[adfjmnos])(?:"
    r"(?<!\d)\d{4}[-/.](?P<m1>\d\d?)[-/.](?P<d1>\d\d?)(?!\d)"
    rf"|(?<!\d)(?P<m2>\d\d?|{_CHINESE_NUMBER}) ?月 ?(?P<d2>\d\d?|{_CHINESE_NUMBER}) ?[日号]"
    rf"|\b(?P<m3>{_MONTH}) (?P<d3>\d\d?)(?![\d:])"
    rf"|(?<![\d:])(?P<d4>\d\d?)(?:st|nd|rd|th)? (?:of )?(?P<m4>{_MONTH}))",
    re.IGNORECASE | re.ASCII,
)
TIME = re.compile(
    r"(?=[0-9一-鿿])(?:"
    r"(?<![\d:+])(?P<h1>[012]?\d)[:：](?P<n1>[0-5]\d)(?!\d)"
    r"|(?<![\d:.])(?P<h2>[01]?\d)(?:\.(?P<n2>[0-5]\d))? ?(?:[ap]\.?m\b|o.clock)"
    rf"|(?<!\d)(?P<h3>[012]?\d|{_CHINESE_NUMBER}) ?点(?: ?(?P<n3>半|[0-5]?\d))?)",
    re.IGNORECASE | re.ASCII,
)
_ANY_NUMBER = rf"(?P<digits>{_NUMBER}){_UNIT.format('unit')}|(?P<chinese>{_CHINESE_NUMBER})"
# A number that stands by itself: no part of an id, a date or a time.
QUANTITY = re.compile(
    r"(?=[0-9一-鿿])(?<![A-Za-z0-9_./])(?<![A-Za-z0-9]-)(?<!\d:)"
    rf"(?:{_ANY_NUMBER})(?![0-9]|[-:/][0-9])",
    re.ASCII,
)
DURATION = re.compile(
    rf"(?:(?P<count>\d{{1,4}}(?:\.\d)?|half|半|{_CHINESE_NUMBER})|\b(?:an?|one)) ?-?(?:an |个)?"
    r"(?:(?:business |working )?(?:day|night|week|hour|hr|min)|[天晚周]|小时|分钟|工作日)"
    r"|(?:days?|nights?|hours?|min(?:ute)?s?|duration)\W{1,4}(?P<bare>\d{1,4})",
    re.IGNORECASE | re.ASCII,
)
ADDRESS = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|(?:https?://|\bwww\.)[\w-]+(?:\.[\w-]+)+[\w/%.=?&#~-]*",
    re.ASCII,
)
_AMOUNT = re.compile(
    r"(?=[0-9$€£¥￥UEGCR])(?:"
    rf"(?:[$€£¥￥]|\b(?:USD|EUR|GBP|CNY|RMB)) ?(?P<before>{_NUMBER}){_UNIT.format('unit1')}"
    rf"|(?<![\d.,])(?P<after>{_NUMBER}){_UNIT.format('unit2')} ?"
    r"(?:元|块|美元|(?:dollars|euros|pounds|yuan|USD|EUR|GBP|CNY)\b))",
    re.ASCII,
)
_TOKEN = re.compile(r"(?<![A-Za-z0-9_.-])[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_QUANTITY = re.compile(
    r"\d+(?:-\d+)?-?[a-z]+|\d{1,4}-\d{1,4}|(?:iso|rfc|utf|sha)-?\d+", re.IGNORECASE
)
_NUMERIC_DATE = re.compile(r"[0-9][-/.][0-9][0-9]?[-/.]")
_CLOCK = re.compile(r"[0-9](?:[:：][0-9]| ?[ap]\.?m| o.c)")
_MONEY_SIGNS = "$ € £ ¥ ￥ 元 块 usd eur gbp cny rmb dollar pound yuan".split()
_DIGIT = re.compile(r"[0-9]")
_ID_DIGITS = 4
_BARE_ID_DIGITS = 7


class Value(Struct, frozen=True):
    type: Literal["id", "amount", "date", "time", "address"]
    text: str
    number: float = 0  # an amount; a date's day of the year; a time's minutes past 12


def values_in(text: str) -> list[Value]:
    found: list[Value] = []

    def take(value: Value) -> str:
        found.append(value)
        return " "

    text = MARK.sub(" ", text)
    if "@" in text or "www." in text or "://" in text:
        text = ADDRESS.sub(lambda m: take(Value("address", m[0].rstrip(".?"))), text)
    if not _DIGIT.search(text):
        return found
    # Each pattern is slow, so it runs only where a quick look says that it may match.
    lowered = text.lower()
    if "月" in text or _NUMERIC_DATE.search(text) or any(month in lowered for month in _MONTHS):
        text = DATE.sub(lambda m: take(Value("date", m[0], day_of(m))), text)
    if any(sign in lowered for sign in _MONEY_SIGNS):
        text = _AMOUNT.sub(lambda m: take(Value("amount", m[0], _amount(m))), text)
    if "点" in text or _CLOCK.search(lowered):
        text = TIME.sub(
            lambda m: take(Value("time", m[0], minutes_of(m))) if _DIGIT.search(m[0]) else " ", text
        )
    return found + [
        Value("id", token) for token in _TOKEN.findall(text) if len(token) > 3 and is_id(token)
    ]


def is_id(token: str, least_digits: int = _ID_DIGITS) -> bool:
    if token.isalpha():
        return False
    least = max(least_digits, _BARE_ID_DIGITS) if token.isdigit() else least_digits
    return len(_DIGIT.findall(token)) >= least and not _QUANTITY.fullmatch(token)


def leaves(value: Any, field: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value in some JSON, with the name of the field that holds it."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from leaves(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(inner, field)
    elif value is not None:
        yield field, value


def number_of(match: re.Match[str]) -> float:
    return _scaled(match["digits"], match["unit"]) if match["digits"] else _whole(match["chinese"])


def day_of(match: re.Match[str]) -> int:
    month = match["m1"] or match["m2"] or match["m3"] or match["m4"]
    day = _whole(match["d1"] or match["d2"] or match["d3"] or match["d4"])
    index = (
        _MONTHS.index(month[:3].lower())
        if month.isascii() and not month.isdigit()
        else _whole(month) - 1
    )
    return sum((31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)[:index]) + day


def minutes_of(match: re.Match[str]) -> int:
    """On a 12-hour clock, since people leave out morning and afternoon."""
    minutes = match["n1"] or match["n2"] or match["n3"] or "0"
    return _whole(match["h1"] or match["h2"] or match["h3"]) % 12 * 60 + (
        30 if minutes == "半" else int(minutes)
    )


def _amount(match: re.Match[str]) -> float:
    return _scaled(match["before"] or match["after"], match["unit1"] or match["unit2"])


def _scaled(digits: str, unit: str | None) -> float:
    return round(float(digits.replace(",", "")[:30]) * _UNITS.get(unit or "", 1), 2)


def _whole(text: str) -> int:
    if text.isascii():
        return int(text)
    high, _, low = text.rpartition("万")
    total, digit, scale = _whole(high) * 10**4 if high else 0, 0, 10**4 if high else 10
    for char in low:
        if char in _CHINESE_SCALES:
            scale = _CHINESE_SCALES[char]
            total, digit = total + (digit or 1) * scale, 0
        else:
            digit, scale = _CHINESE_DIGITS[char], 10 if char == "零" else scale
    return total + digit * scale // 10  # 三百五 is 350, and 三百零五 is 305


def duration_of(match: re.Match[str]) -> float:
    text = match["count"] or match["bare"] or "1"
    return 0.5 if text in ("half", "半") else float(text) if text[0].isascii() else _whole(text)
