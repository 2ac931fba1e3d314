"""Trace files: JSON, JSON Lines or protobuf, gzipped or not."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator

from tracing.analysis.limits import BadInputError
from tracing.analysis.masking import Masker
from tracing.analysis.wire import documents, otlp_protobuf
from tracing.analysis.wire.batch import Batch

_GZIP_MAGIC = b"\x1f\x8b"
# An OTLP message begins with byte 0x0A, and so does JSON after a blank line. Only protobuf
# soon has a control byte that is neither white space nor the NUL of UTF-16.
_PROTOBUF = re.compile(rb"\n.{0,4096}?[\x01-\x08\x0e-\x1f]", re.DOTALL)


def read(stream: io.BufferedReader, masker: Masker) -> Iterator[Batch]:
    """Read as far as possible; what stops the reading comes last, as a problem."""
    try:
        if stream.peek(2).startswith(_GZIP_MAGIC):
            stream = io.BufferedReader(gzip.GzipFile(fileobj=stream))
        if _PROTOBUF.match(stream.peek(4096)):
            batch = otlp_protobuf.read_either(stream.read())
            yield Batch(masker.mask_spans(batch.spans), batch.problems)
        else:
            yield from documents.read(stream, masker)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        yield Batch(problems=[f"the gzip data is damaged or cut off ({error})"])
    except BadInputError as error:
        yield Batch(problems=[str(error)])
