"""The stated limits on input, and the errors that refuse it."""

MAX_BODY_BYTES = 64 * 2**20  # one request, after decompression
MAX_NESTING = 128
MAX_SPANS_PER_TRACE = 50_000
MAX_ID_LENGTH = 512


class BadInputError(ValueError):
    """Input that cannot be read. The message names the cause and the place."""


class TooLargeError(BadInputError):
    """Input past one of the limits above."""


def check_trace_id(value: object) -> None:
    if value is not None and (type(value) not in (str, int) or len(str(value)) > MAX_ID_LENGTH):
        raise BadInputError(f"id must be a string of at most {MAX_ID_LENGTH} characters")
    if "\n" in str(value):
        raise BadInputError("id must be on one line")
