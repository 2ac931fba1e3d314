"""The phrases that rules look for, from one data file for each language."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

# Chinese has no spaces, so only English phrases are held to the start of a word.
_WORD_START = {"en": r"(?<![a-z])", "zh": ""}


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
    return pattern(section, name).search(text) is not None


@cache
def words(section: str, name: str) -> frozenset[str]:
    return frozenset(word for _, phrases in languages() for word in phrases[section][name].split())
