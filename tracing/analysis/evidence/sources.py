"""Trace where a value came from, across spellings, units and simple arithmetic."""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate, combinations

from tracing.analysis import jsontext
from tracing.analysis.evidence import values
from tracing.analysis.evidence.values import Value
from tracing.analysis.text import readable
from tracing.analysis.trace import Trace

_SEPARATORS = str.maketrans("０１２３４５６７８９", "0123456789", " \xa0-_()+.,/#\\")
_DIGITS = re.compile(r"[0-9]+")
_NUMBERED = re.compile(r"(\D{0,20})([0-9]{1,15})")
_RANGE = r"(?<![0-9]){} ?(?:to|through|thru|until|\.\.+|[-–~～]|到|至) ?[A-Za-z_-]{{0,20}}{}"
_RANGE_ENDS = [
    re.compile(_RANGE.format(*ends))
    for ends in (("([0-9]{1,15})", "[0-9]"), ("[0-9]{1,15}", "([0-9]{1,15})"))
]
_URL_START = re.compile(r"^(?:https?://)?(?:www\.)?")
_EPOCH = re.compile(r"(?<!\d)1[5-9]\d{8}(?:\d{3})?(?!\d)")
# Among more numbers than this, some sum gives any amount, so none can be called made up.
_MOST_OPERANDS = 60
_MOST_IN_A_SUM = 14
_HALF_DAY = 12 * 60


class Texts:
    """Texts in the order of the conversation. Each search is of those before some position."""

    def __init__(self, pieces: list[tuple[int, str]]) -> None:
        self._positions = [position for position, _ in pieces]
        self._pieces = [readable(text) for _, text in pieces]
        self._first: dict[tuple[str, bool], int] = {}
        self._scans: dict[re.Pattern[str], dict[float, int]] = {}
        self._scanned: dict[re.Pattern[str], int] = {}

    @cached_property
    def _plain(self) -> tuple[str, list[int]]:
        return _joined([piece.lower() for piece in self._pieces])

    @cached_property
    def _compact(self) -> tuple[str, list[int]]:
        return _joined([piece.lower().translate(_SEPARATORS) for piece in self._pieces])

    def has(self, needle: str, before: int) -> bool:
        """In any case, and whatever spaces and punctuation break it up."""
        needle = needle.lower()
        return self._has(needle, before, False) or self._has(
            needle.translate(_SEPARATORS), before, True
        )

    def has_exactly(self, needle: str, before: int) -> bool:
        return self._has(needle.lower(), before, False)

    def _has(self, needle: str, before: int, compact: bool) -> bool:
        text, starts = self._compact if compact else self._plain
        end = starts[bisect_left(self._positions, before)]
        known = self._first.get((needle, compact), -1)
        if not 0 <= known < end:
            # Backwards, since most values come from just before: long traces stay linear.
            known = self._first[needle, compact] = text.rfind(needle, 0, end)
        return known >= 0

    def found(
        self,
        pattern: re.Pattern[str],
        read: Callable[[re.Match[str]], float],
        before: int,
        enough: int = 5000,
    ) -> list[float]:
        """The distinct numbers, dates or times so far. It stops reading once it has `enough`."""
        first = self._scans.setdefault(pattern, {})
        end = bisect_left(self._positions, before)
        while (n := self._scanned.get(pattern, 0)) < end and len(first) <= enough:
            for match in pattern.finditer(self._pieces[n]):
                first.setdefault(read(match), n)
                if len(first) > enough:
                    break
            self._scanned[pattern] = n + 1
        return [number for number, piece in first.items() if piece < end]


def _joined(pieces: list[str]) -> tuple[str, list[int]]:
    return "\n".join(pieces), [0, *accumulate(len(piece) + 1 for piece in pieces)]


class Sources:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def _said_by(self, *roles: str) -> list[tuple[int, str]]:
        entries = self._trace.conversation
        return [
            (e.position, e.message.text)
            for e in entries
            if e.message.role in roles and e.message.text
        ]

    @cached_property
    def user(self) -> Texts:
        return Texts(self._said_by("user"))

    @cached_property
    def prompts(self) -> Texts:
        return Texts([(-1, self._trace.labels.user_id), *self._said_by("system")])

    @cached_property
    def results(self) -> Texts:
        """With whatever else the agent fetched, which may have reached the model some other way."""
        trace = self._trace
        unshown = [
            (call.request.position if call.request else -1, call.result or "")
            for call in trace.calls
            if not call.shown
        ]
        recalled = [step.output for step in trace.steps if step.type in ("retrieval", "memory")]
        return Texts(
            sorted([*unshown, *((-1, text) for text in recalled if text), *self._said_by("tool")])
        )

    @cached_property
    def own(self) -> Texts:
        """The model's earlier words and calls: a value is made up once, where it first appears."""
        replies = (entry for entry in self._trace.conversation if entry.message.role == "assistant")
        return Texts(
            [
                (reply.position, text)
                for reply in replies
                for text in (reply.message.text, *(call.arguments for call in reply.calls))
                if text
            ]
        )

    @cached_property
    def definitions(self) -> Texts:
        offered = {id(call.tools): call.tools for _, call in self._trace.model_steps}
        return Texts([(-1, jsontext.dumps(list(tools.values()))) for tools in offered.values()])

    def has(self, needle: str, before: int) -> bool:
        # Lazily, and the cheap way first: nearly every value is found at once.
        names = ("results", "user", "prompts", "own", "definitions")
        return any(getattr(self, name).has_exactly(needle, before) for name in names) or any(
            getattr(self, name).has(needle, before) for name in names
        )

    def holds(self, value: Value, before: int) -> bool:
        match value.type:
            case "address":
                return self.has(_URL_START.sub("", value.text).rstrip("/"), before)
            case "id":
                # Also the same id with another prefix, or put together from its parts.
                runs = _DIGITS.findall(value.text)
                return (
                    self.has(value.text, before)
                    or self._in_range(value.text, before)
                    or (
                        bool(runs)
                        and len(max(runs, key=len)) > 2
                        and all(self.has(run, before) for run in runs)
                    )
                )
            case "amount":
                return self._yields(value.number, before)
            case "date":
                days = self._all(values.DATE, values.day_of, before)
                return self._is_offset(value.number, days, {0, 1, 2, 7}, (1, 7), 366, before)
            case "time":
                hour, minute = divmod(int(value.number), 60)
                if any(
                    self.results.has_exactly(f"{h:02}:{minute:02}", before)
                    for h in (hour, hour + 12)
                ):
                    return True
                times = self._all(values.TIME, values.minutes_of, before)
                return self._is_offset(value.number, times, {0}, (1, 60), _HALF_DAY, before)

    def _in_range(self, text: str, before: int) -> bool:
        """The user asked for "A-10 to A-24", and this lies between."""
        numbered = _NUMBERED.fullmatch(text)
        if not numbered or not self.user.has_exactly(numbered[1], before):
            return False
        lows, highs = (
            self.user.found(pattern, lambda m: int(m[1]), before) for pattern in _RANGE_ENDS
        )
        number = int(numbered[2])
        return any(0 <= number - low < 1000 for low in lows) and any(
            0 <= high - number < 1000 for high in highs
        )

    def _all(
        self, pattern: re.Pattern[str], read: Callable[[re.Match[str]], float], before: int
    ) -> set[float]:
        return {
            n
            for texts in (self.results, self.user, self.prompts, self.own)
            for n in texts.found(pattern, read, before)
        }

    def _is_offset(
        self,
        target: float,
        known: set[float],
        free: set[int],
        units: tuple[int, int],
        cycle: int,
        before: int,
    ) -> bool:
        """A known date or time, or one plus or minus a duration that the conversation gives."""
        gaps = {gap for each in known for gap in ((target - each) % cycle, (each - target) % cycle)}
        if not gaps.isdisjoint(free) or self.results.found(_EPOCH, lambda match: 0, before):
            return True
        durations = self._all(values.DURATION, values.duration_of, before)
        return any(duration * unit in gaps for duration in durations for unit in units)

    def _yields(self, amount: float, before: int) -> bool:
        # Most amounts are a JSON field of some result, which is far quicker to look for.
        fields = (f'": {amount:.15g}{end}' for end in (", ", "}", ".0,"))
        if not amount or any(self.results.has_exactly(field, before) for field in fields):
            return True
        given: set[float] = set()
        for texts in (self.results, self.user, self.own):
            given.update(texts.found(values.QUANTITY, values.number_of, before, _MOST_OPERANDS))
            if amount in given or len(given) > _MOST_OPERANDS:
                return True
        known = given | set(self.prompts.found(values.QUANTITY, values.number_of, before))
        return any(is_computed(amount * scale, known) for scale in (1, 100))


def is_computed(amount: float, known: set[float]) -> bool:
    """It is a known number, rounded or not, or a sum, difference, multiple or share of some."""

    def is_known(number: float) -> bool:
        return number >= 0.01 and round(number, 2) in known

    operands = sorted(number for number in known if number)
    slack = 0.5 if amount == round(amount) else 0.011
    if any(
        abs(number - amount) <= max(slack, amount / 200 if amount % 1000 == 0 else 0)
        for number in operands
    ):
        return True
    for a in operands:
        if is_known(amount - a) or is_known(amount + a) or is_known(amount * a):
            return True
        for b in operands:
            results = (
                a * b,
                a * b / 100,
                a * (1 - b / 100),
                a * (1 + b / 100),
                a * (1 - b),
                a * (1 + b),
                a * b / 10,
            )
            if any(abs(result - amount) < 0.011 for result in results):
                return True
            if len(operands) <= 2 * _MOST_IN_A_SUM and (
                is_known(abs(amount - a * b))
                or is_known(a + b - amount)
                or is_known(amount - a - b)
                or (a > b and is_known(amount / (a - b)))
            ):
                return True
    # So many nights, or so many people, where the count is spelt out or is itself worked out.
    if any(is_known(amount / count) or is_known(amount * count) for count in range(2, 13)):
        return True
    smaller = [number for number in operands if number < amount][-_MOST_IN_A_SUM:]
    return any(
        abs(sum(some) - amount) < 0.011
        for size in range(3, len(smaller) + 1)
        for some in combinations(smaller, size)
    )
