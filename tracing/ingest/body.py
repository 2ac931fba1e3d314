"""Read a request's body: bounded, chunked or not, compressed or not."""

import gzip
import io
import zlib

from django.http import HttpRequest

from tracing.analysis.limits import MAX_BODY_BYTES, BadInputError, TooLargeError

_TOO_LARGE = f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB"


class UnsupportedError(BadInputError):
    """A content type or encoding that the door does not read."""


def status_for(error: BadInputError) -> int:
    return {TooLargeError: 413, UnsupportedError: 415}.get(type(error), 400)


def read_body(request: HttpRequest) -> bytes:
    length = request.META.get("CONTENT_LENGTH")
    if length and int(length) > MAX_BODY_BYTES:
        raise TooLargeError(_TOO_LARGE)
    # Django takes a body with no Content-Length, as a chunked one has, to be empty.
    chunked = not length and "HTTP_TRANSFER_ENCODING" in request.META
    try:
        body: bytes = (request.META["wsgi.input"] if chunked else request).read(MAX_BODY_BYTES + 1)
    except OSError:
        raise BadInputError("the connection broke before the body's end") from None
    if len(body) > MAX_BODY_BYTES:
        raise TooLargeError(_TOO_LARGE)
    if length and len(body) < int(length):
        raise BadInputError("the body is shorter than its Content-Length")
    body = _decompressed(body, request.META.get("HTTP_CONTENT_ENCODING", "").strip().lower())
    if len(body) > MAX_BODY_BYTES:
        raise TooLargeError(f"{_TOO_LARGE} after decompression")
    return body


def _decompressed(body: bytes, encoding: str) -> bytes:
    try:
        match encoding:
            case "" | "identity" if body.startswith(b"\x1f\x8b"):
                raise BadInputError("the body is gzip, but 'Content-Encoding: gzip' is missing")
            case "" | "identity":
                return body
            case "gzip" | "x-gzip":
                return gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
            case "deflate":
                stream = zlib.decompressobj()
                plain = stream.decompress(body, MAX_BODY_BYTES + 1)
                if not stream.eof and len(plain) <= MAX_BODY_BYTES:
                    raise EOFError("it is cut off")
                return plain
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInputError(f"the body is not valid {encoding}: {error}") from None
    raise UnsupportedError("Content-Encoding must be gzip or deflate, or absent")
