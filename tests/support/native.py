import json
import re
from pathlib import Path

from tests.support.otlp import diagnose_spans
from tests.support.transcripts import diagnose
from tracing.analysis.detectors import DETECTORS
from tracing.analysis.diagnosis import analyse
from tracing.analysis.formats import native
from tracing.analysis.formats.reader import read_trace

PAGE = Path(__file__).parent.parent.parent / "docs" / "native-format.md"


def documented_trace():
    """The body of the curl example in the docs."""
    return json.loads(re.search(r"-d '(.*?)'\n```", PAGE.read_text("utf-8"), re.DOTALL)[1])


def answer(text, **fields):
    return {"type": "model", "output": text, **fields}


def ran(name, arguments, result=None, **fields):
    return {"type": "tool", "name": name, "arguments": arguments, "result": result, **fields}


def memory(key, value, **fields):
    return {"type": "memory", "key": key, "value": value, **fields}


def read_steps(*steps, **run):
    return read_trace(native.to_spans({"request": "Help me, please.", "steps": list(steps), **run}))


class Kind:
    """The findings of one kind in a transcript, in native steps or in OTLP spans."""

    def __init__(self, kind):
        self.kind = DETECTORS[kind].kind  # a misspelt kind would pass every test of silence

    def among(self, verdict):
        return [finding for finding in verdict.findings if finding.kind == self.kind]

    def in_chat(self, *parts, **fields):
        return self.among(diagnose(*parts, **fields))

    def in_steps(self, *steps, **run):
        return self.among(analyse(read_steps(*steps, **run)))

    def in_spans(self, *spans):
        return self.among(diagnose_spans(*spans))
