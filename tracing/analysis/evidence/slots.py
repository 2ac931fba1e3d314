"""What an agent's question asks for, and whether the user has given it."""

import re

from msgspec import Struct

from tracing.analysis.evidence import phrases
from tracing.analysis.evidence.actions import name_words
from tracing.analysis.evidence.values import DATE, leaves, values_in
from tracing.analysis.trace import Call, Entry

_SHAPES = {
    "email": re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", re.ASCII),
    "phone": re.compile(
        r"(?<![\w-])(?:1[3-9]\d[ -]?\d{4}[ -]?\d{4}|\+\d[\d ()-]{8,16}\d|"
        r"\(?\d{3}\)?[ -]\d{3}-\d{4}|0\d{3,4} \d{3} ?\d{3,4}|555-\d{4})(?!\d)",
        re.ASCII,
    ),
}
_CODE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*\d[A-Za-z0-9_-]*")
_NEAR = 30  # characters between a noun and the id that it names


class Slot(Struct, frozen=True):
    name: str  # "email", "phone", "address", "date", or the noun of an id, such as "order"

    def given_in(self, earlier: list[Entry], calls: list[Call]) -> str | None:
        said = [
            (entry, entry.message.text or "") for entry in earlier if entry.message.role == "user"
        ]
        if self.name == "date":
            # Once a tool has been called, the question is likely to be about another day.
            dates = (match[0] for _, text in said[-3:] if (match := DATE.search(text[:2000])))
            return None if calls else next(dates, None)
        if self.name in (*_SHAPES, "address"):
            shape = _SHAPES.get(self.name) or phrases.pattern("request", "street_address")
            return next(
                (match[0] for _, text in said if (match := shape.search(text[:2000]))), None
            )
        for entry, text in said:
            prompt = (
                earlier[entry.position - earlier[0].position - 1].message
                if entry is not earlier[0]
                else None
            )
            asked = (
                prompt is not None
                and prompt.role == "assistant"
                and self in slots_in(prompt.text or "")
            )
            for match in _CODE.finditer(text[:2000]):
                code = match[0]
                if len(code) < 4 or not any(each.type == "id" for each in values_in(f"X{code}")):
                    continue
                around = text[max(0, match.start() - _NEAR) : match.end() + 8].lower()
                if (
                    self.name in around
                    or self._was_used_as(code, calls)
                    or (asked and len(text) < 3 * len(code))
                ):
                    return code
        return None

    def _was_used_as(self, code: str, calls: list[Call]) -> bool:
        for call in calls:
            for field, value in leaves(call.parsed_arguments):
                if str(value) == code:
                    english = phrases.language("zh")["slots"].get(self.name, self.name)
                    described = (
                        call.tool.description if call.tool and not self.name.isascii() else ""
                    )
                    return english in name_words(field) or f"{self.name}号" in described
        return False


def slots_in(question: str) -> list[Slot]:
    if not phrases.mentions("reply", "slot_hints", question):
        return []
    found = [
        Slot(name)
        for name in (*_SHAPES, "address", "date")
        if phrases.says("reply", f"names_{name}", question)
    ]
    for match in phrases.pattern("reply", "names_id").finditer(question):
        noun = next(filter(None, match.groups())).lower()
        if not any(phrases.says("reply", f"names_{name}", match[0]) for name in _SHAPES):
            found.append(Slot(noun))
    return found
