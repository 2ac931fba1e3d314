import json
from pathlib import Path

from tracing.analysis.formats.reader import read_trace
from tracing.analysis.masking import Masker
from tracing.analysis.spans import by_trace
from tracing.analysis.wire import files

FIXTURES = Path(__file__).parent.parent / "fixtures"


def json_lines(name):
    return [json.loads(line) for line in (FIXTURES / name).read_text("utf-8").splitlines()]


def spans_in(*paths):
    spans = []
    for path in paths:
        with path.open("rb") as stream:
            spans += [span for batch in files.read(stream, Masker()) for span in batch.spans]
    return spans


def traces_in(*paths):
    return {key: read_trace(found) for key, found in by_trace(spans_in(*paths)).items()}
