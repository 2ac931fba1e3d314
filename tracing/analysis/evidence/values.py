"""Find ids, amounts and dates in prose, and check whether a conversation holds them."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from tracing.analysis.masking import MARK
from tracing.analysis.text import readable

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_NUMBER = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?"
_DATE = re.compile(
    r"(?<!\d)\d{4}[-/.](?P<m1>\d\d?)[-/.](?P<d1>\d\d?)(?!\d)"
    r"|(?<!\d)(?P<m2>\d\d?) ?月 ?(?P<d2>\d\d?) ?[日号]"
    rf"|\b(?P<m3>{_MONTH}) (?P<d3>\d\d?)(?!\d)"
    rf"|(?<!\d)(?P<d4>\d\d?)(?:st|nd|rd|th)? (?:of )?(?P<m4>{_MONTH})",
    re.IGNORECASE | re.ASCII,
)
_AMOUNT = re.compile(
    rf"(?:[$€£¥￥]|\b(?:USD|EUR|GBP|CNY|RMB)) ?(?P<before>{_NUMBER})"
    rf"|(?<![\d.,])(?P<after>{_NUMBER}) ?(?:元|块|美元|(?:dollars|euros|yuan|USD|EUR|GBP|CNY)\b)",
    re.ASCII,
)
_TOKEN = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_ANY_NUMBER = re.compile(_NUMBER, re.ASCII)
_DIGITS = re.compile(r"[0-9]+")
_QUANTITY = re.compile(r"\d+(?:-\d+)?-?[a-z]+|\d{1,4}-\d{1,4}", re.IGNORECASE)
_ID_DIGITS = 4
_BARE_ID_DIGITS = 7
_MOST_OPERANDS = 200


class Value(Struct, frozen=True):
    type: Literal["id", "amount", "date"]
    text: str
    key: str | float


def values_in(text: str) -> Iterator[Value]:
    text = MARK.sub(" ", text)
    for match in _DATE.finditer(text):
        yield Value("date", match[0], _month_day(match))
    text = _DATE.sub(" ", text)
    for match in _AMOUNT.finditer(text):
        yield Value("amount", match[0], _number(match["before"] or match["after"]))
    for token in _TOKEN.findall(_AMOUNT.sub(" ", text)):
        digits = sum(map(str.isdigit, token))
        least = _BARE_ID_DIGITS if token.isdigit() else _ID_DIGITS
        if digits >= least and not _QUANTITY.fullmatch(token):
            yield Value("id", token, _compact(token))


class Sources:
    """The values in all the text that the model has been given so far."""

    def __init__(self) -> None:
        self._keys: set[str | float] = set()
        self._numbers: set[float] = set()

    def add(self, text: str) -> None:
        text = readable(text)
        self._keys.update(map(_compact, _TOKEN.findall(text)), _DIGITS.findall(text))
        self._keys.update(map(_month_day, _DATE.finditer(text)))
        self._numbers.update(map(_number, _ANY_NUMBER.findall(text)))

    def holds(self, value: Value) -> bool:
        if isinstance(value.key, float):
            return self._yields(value.key)
        if value.key in self._keys:
            return True
        # The same id with another prefix or other separators.
        runs = _DIGITS.findall(value.text)
        return value.type == "id" and (
            "".join(runs) in self._keys or all(run in self._keys for run in runs)
        )

    def _yields(self, amount: float) -> bool:
        """It is a known number, one in cents, or the sum, difference or product of two."""
        known = self._numbers
        if not amount or amount in known or round(amount * 100, 2) in known:
            return True
        # Among very many numbers, some pair gives any amount: it cannot be called made up.
        return len(known) > _MOST_OPERANDS or any(
            other >= 0.01 and round(other, 2) in known
            for number in known
            if number
            for other in (amount - number, amount + number, amount / number)
        )


def _compact(token: str) -> str:
    return token.replace("-", "").replace("_", "").lower()


def _number(text: str) -> float:
    return round(float(text.replace(",", "")), 2)


def _month_day(match: re.Match[str]) -> str:
    month = match["m1"] or match["m2"] or match["m3"] or match["m4"]
    day = match["d1"] or match["d2"] or match["d3"] or match["d4"]
    return f"{int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1}/{int(day)}"
