"""Whatever a field holds, a trace is read and diagnosed: no reader or detector raises."""

import copy
import random

import msgspec
import pytest

from tests.analysis.test_transcripts import SHAPES
from tests.support.fixtures import FIXTURES, json_lines, spans_in
from tests.support.native import documented_trace
from tracing.analysis import diagnosis, jsontext
from tracing.analysis.formats import reader
from tracing.analysis.masking import Masker
from tracing.analysis.spans import by_trace
from tracing.analysis.terms import index_terms
from tracing.analysis.wire import documents

ODD = [
    None,
    True,
    -1,
    2**70,
    1.5,
    "",
    "x",
    "{",
    "[]",
    "{}",
    '[{"type": 1}]',
    [],
    [None],
    [[]],
    {},
    {"type": "text"},
]


def damaged(value, rng):
    """A copy with one value, at any depth and even inside JSON text, replaced by an odd one."""
    inner = jsontext.parsed(value)
    if not (inner and isinstance(inner, dict | list)) or rng.random() < 0.1:
        return rng.choice(ODD)
    inner = copy.copy(inner)
    key = rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
    inner[key] = damaged(inner[key], rng)
    return jsontext.dumps(inner) if isinstance(value, str) else inner


def read_and_diagnose(spans):
    for found in by_trace(spans).values():
        trace = reader.read_trace(found)
        assert diagnosis.analyse(trace).outcome
        assert index_terms(trace)


def damaged_captures(rng, rounds):
    captures = [
        (folder, each)
        for folder in ("captures", "recorded")
        for each in json_lines(f"{folder}/manifest.jsonl")
    ]
    for folder, capture in captures:
        spans = spans_in(*(FIXTURES / folder / request["file"] for request in capture["requests"]))
        for _ in range(rounds):
            changed = [
                msgspec.structs.replace(s, attributes=damaged(s.attributes, rng)) for s in spans
            ]
            yield [span for span in changed if isinstance(span.attributes, dict)]


def damaged_documents(rng, rounds):
    for document in [*SHAPES.values(), documented_trace()] * rounds:
        yield documents.read_body(jsontext.dumps(damaged(document, rng)).encode(), Masker()).spans


@pytest.mark.parametrize(("source", "rounds"), [(damaged_captures, 3), (damaged_documents, 300)])
def test_odd_values(source, rounds):
    for spans in source(random.Random(1), rounds):
        read_and_diagnose(spans)
