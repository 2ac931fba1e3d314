"""The phrases that rules look for, from one data file for each language."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from ahocorasick_rs import AhoCorasick, Implementation

# Chinese has no spaces, so only English phrases are held to the start of a word.
_WORD_START = {"en": r"(?!(?<=[a-z])[a-z])", "zh": ""}


@cache
def language(code: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{code}.toml").read_text("utf-8"))


def languages() -> list[tuple[str, dict[str, Any]]]:
    """Each language's phrases, with the pattern that must come before one."""
    return [(start, language(code)) for code, start in _WORD_START.items()]


@cache
def pattern(section: str, name: str) -> re.Pattern[str]:
    """Matches any of the phrases under this name, in any language."""
    choices = [
        f"{start}(?:{'|'.join(phrases[section][name])})"
        for start, phrases in languages()
        if phrases[section][name]
    ]
    return re.compile("|".join(choices), re.IGNORECASE)


def says(section: str, name: str, text: str) -> bool:
    return _searcher(section, name, text.isascii()).search(text.lower()) is not None


@cache
def _searcher(section: str, name: str, only_english: bool) -> re.Pattern[str]:
    """As `pattern`, for text in lower case: several times faster than ignoring case."""
    english, chinese = ("|".join(language(code)[section][name]) for code in ("en", "zh"))
    choices = [f"{_WORD_START['en']}(?:{english})"]
    if chinese and not only_english:
        choices.append(re.sub(r"(?<!\\)[A-Z]", lambda letter: letter[0].lower(), chinese))
    return re.compile("|".join(choices))


@cache
def words(section: str, name: str) -> frozenset[str]:
    return frozenset(word for _, phrases in languages() for word in phrases[section][name].split())


def mentions(section: str, name: str, text: str) -> bool:
    """Whether any of these plain words occurs at all: a quick look before a slower pattern."""
    return bool(scanner(section, name).find_matches_as_indexes(text.lower()))


@cache
def scanner(section: str, name: str) -> AhoCorasick:
    # An underscore stands for a space.
    plain = sorted(word.replace("_", " ") for word in words(section, name))
    return AhoCorasick(plain, implementation=Implementation.DFA)
