"""Turn what people wrote into a struct, or say what is wrong with it, and where."""

import re
from typing import Any, TypeVar

import msgspec

from tracing.analysis.limits import BadInputError
from tracing.analysis.sentences import Sentence, Text, gettext_noop, said_by, sentence

T = TypeVar("T")

# msgspec gives only English. These are its words for the usual slips; any others stay English.
_USUAL_SLIPS = (
    gettext_noop("Object missing required field `%(field)s`"),
    gettext_noop("Object contains unknown field `%(field)s`"),
    gettext_noop("Expected `%(expected)s`, got `%(found)s`"),
    gettext_noop("Expected `%(expected)s` of length %(limit)s"),
    gettext_noop("Expected `%(expected)s` matching regex %(pattern)s"),
    gettext_noop("Expected `%(expected)s` %(limit)s"),  # last of these, as it fits them all
    gettext_noop("Invalid enum value %(value)s"),
    gettext_noop("Invalid value %(value)s"),
)


def checked(value: Any, kind: type[T], strict: bool = True) -> T:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        said, _, place = str(error).partition(" - at ")
        # The cause is what a struct's own check raised.
        problem = said_by(error.__cause__) if error.__cause__ else _recognised(said)
        if place:
            problem = sentence(
                gettext_noop("%(problem)s - at %(place)s"), problem=problem, place=place
            )
        raise BadInputError(problem) from None


def _recognised(said: str) -> Text:
    for template in _USUAL_SLIPS:
        if match := re.fullmatch(re.sub(r"%\((\w+)\)s", r"(?P<\1>.+)", template), said):
            return Sentence(template, match.groupdict())
    return said
