"""JSON and JSON Lines that hold transcripts, native traces or OTLP, in a request body or a file."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

from tracing.analysis import jsontext
from tracing.analysis.formats import native, transcript
from tracing.analysis.limits import BadInputError
from tracing.analysis.masking import Masker
from tracing.analysis.sentences import Text, gettext_noop, said_by, sentence
from tracing.analysis.wire import otlp_json
from tracing.analysis.wire.batch import Batch

T = TypeVar("T")

_NOT_UTF8 = gettext_noop("the text is not UTF-8")
# The parser gives only English. These are its words; any others stay English.
_PARSER_SLIPS = (
    gettext_noop("Expecting value"),
    gettext_noop("Expecting property name enclosed in double quotes"),
    gettext_noop("Expecting ',' delimiter"),
    gettext_noop("Expecting ':' delimiter"),
    gettext_noop("Unterminated string starting"),
    gettext_noop("Invalid control character"),
    gettext_noop("Invalid \\escape"),
    gettext_noop("Invalid \\uXXXX escape"),
    gettext_noop("Extra data"),
)
_NOT_BLANK = re.compile(r"[^\s\ufeff]")


def _lines(stream: io.BufferedReader) -> Iterator[str]:
    # Undecodable bytes are let through here so that they can be reported by line.
    encoding = json.detect_encoding(stream.peek(4)[:4])
    try:
        yield from io.TextIOWrapper(stream, encoding, errors="surrogateescape")
    except UnicodeError:
        said = gettext_noop("the text begins as %(encoding)s does, but is not valid")
        raise BadInputError(sentence(said, encoding=encoding)) from None


def read(stream: io.BufferedReader, masker: Masker) -> Iterator[Batch]:
    """One batch for each document. A broken line costs only itself."""
    for place, document in _documents(_lines(stream)):
        if isinstance(document, BadInputError):
            yield Batch(problems=[f"{place}: {document}"])
        elif isinstance(document, list):
            for n, item in enumerate(document):
                yield _read_one(item, f"{place}, item {n + 1}", masker)
        else:
            yield _read_one(document, place, masker)


def read_body(body: bytes, masker: Masker) -> Batch:
    whole = Batch()
    for batch in read(io.BufferedReader(io.BytesIO(body)), masker):
        whole.extend(batch)
    return whole


def parse_body(body: bytes, any_depth: bool = False) -> Any:
    """A body that must be a single JSON document."""
    return _read_whole(body, lambda text: jsontext.loads(text, any_depth))


def parse_text(body: bytes) -> str:
    return jsontext.storable(_read_whole(body, str.strip))


def _read_whole(body: bytes, read: Callable[[str], T]) -> T:
    text = "".join(_lines(io.BufferedReader(io.BytesIO(body))))
    try:
        return read(_decodable(text))
    except ValueError as error:
        problem = _explain(error)
        if isinstance(error, json.JSONDecodeError):
            said = gettext_noop("line %(line)s: %(problem)s")
            problem = sentence(said, line=error.lineno, problem=problem)
        raise BadInputError(problem) from None


def _read_one(document: Any, place: str, masker: Masker) -> Batch:
    try:
        if otlp_json.is_otlp(document):
            batch = otlp_json.read(document)
            return Batch(masker.mask_spans(batch.spans), [f"{place}: {p}" for p in batch.problems])
        jsontext.check_depth(document)
        masked = masker.mask_all_but("id", document)
        return Batch(
            native.to_spans(masked) if native.is_native(masked) else [transcript.to_span(masked)]
        )
    except BadInputError as error:
        return Batch(problems=[f"{place}: {error}"])


def _documents(lines: Iterable[str]) -> Iterator[tuple[str, Any]]:
    lines = iter(lines)
    head: list[str] = []
    filled: list[str] = []
    for line in lines:
        head.append(line)
        if line.strip():
            filled.append(line.strip())
        if len(filled) == 2:
            break
    lines = chain(head, lines)
    if len(filled) < 2 or not _stands_alone(filled[0]):
        text = "".join(lines)
        found = list(_values(text, 1))
        # Unless this is JSON Lines whose first line is the broken one.
        if (
            len(filled) < 2
            or not isinstance(found[0][1], BadInputError)
            or not _stands_alone(filled[1])
        ):
            yield from found
            return
        lines = iter(text.split("\n"))
    for number, line in enumerate(lines, 1):
        yield from _values(line, number)


def _stands_alone(line: str) -> bool:
    try:
        return line.startswith("{") and isinstance(jsontext.loads(line, any_depth=True), dict)
    except ValueError:
        return False


def _values(text: str, line: int) -> Iterator[tuple[str, Any]]:
    """Each value in `text`, which begins at `line`; then an error, if one stops the reading."""
    first_line, position, counted = line, 0, 0
    try:
        _decodable(text)
        while start := _NOT_BLANK.search(text, position):
            line += text.count("\n", counted, start.start())
            counted = start.start()
            # Depth is checked for each trace or span, so that one costs only itself.
            value, position = jsontext.load_next(text, counted, any_depth=True)
            yield f"line {line}", value
    except ValueError as error:
        if isinstance(error, json.JSONDecodeError):
            line = first_line + text.rstrip().count("\n", 0, error.pos)
        yield f"line {line}", BadInputError(_explain(error))


def _decodable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise json.JSONDecodeError(_NOT_UTF8, text, error.start) from None
    return text


def _explain(error: ValueError) -> Text:
    if not isinstance(error, json.JSONDecodeError):
        return said_by(error)
    text, position = error.doc, error.pos
    if error.msg == _NOT_UTF8:
        return error.msg
    if position >= len(text.rstrip()):
        return gettext_noop("not valid JSON: it is cut off")
    if text.startswith("```", position):
        return gettext_noop("not valid JSON: a Markdown fence is not allowed")
    if text.startswith(("#", "//"), position):
        return gettext_noop("not valid JSON: a comment is not allowed")
    values: dict[str, Text | int] = {"column": error.colno, "mark": text[position]}
    if text[position] in "“”‘’，：｛｝【】":
        said = gettext_noop("not valid JSON at column %(column)s: %(mark)s is full-width or curly")
    elif text[:position].rstrip().endswith(",") and text[position] in "]}":
        said = gettext_noop("not valid JSON at column %(column)s: a comma comes before %(mark)s")
    else:
        said = gettext_noop("not valid JSON at column %(column)s: %(detail)s")
        detail = error.msg.removesuffix(" at")
        values["detail"] = sentence(detail) if detail in _PARSER_SLIPS else detail
    return sentence(said, **values)
