import json
from pathlib import Path

from tracing.analysis.formats.reader import read_trace
from tracing.analysis.masking import Masker
from tracing.analysis.spans import by_trace
from tracing.analysis.wire import files

FIXTURES = Path(__file__).parent.parent / "fixtures"


def json_lines(name):
    return [json.loads(line) for line in (FIXTURES / name).read_text("utf-8").splitlines()]


def traces_in(*paths):
    spans = []
    for path in paths:
        with path.open("rb") as stream:
            spans += [span for batch in files.read(stream, Masker()) for span in batch.spans]
    return {trace_id: read_trace(found) for trace_id, found in by_trace(spans).items()}
