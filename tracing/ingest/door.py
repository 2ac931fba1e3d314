"""Check a request's content, mask its credentials, and put it in the inbox."""

from collections import Counter
from functools import cache
from typing import NamedTuple

from django.conf import settings

from tracing.analysis.limits import BadInputError
from tracing.analysis.masking import Masker, may_hold_credentials
from tracing.analysis.spans import encode
from tracing.analysis.wire import documents, otlp_json, otlp_protobuf
from tracing.analysis.wire.batch import Batch, check_trace_sizes
from tracing.ingest import inbox
from tracing.ingest.wake import wake_workers
from tracing.models import InboxRow

MOST_PROBLEMS_LISTED = 20


class Receipt(NamedTuple):
    trace_ids: list[str]
    problems: list[str]


@cache
def masker() -> Masker:
    return Masker(settings.SECRET_KEY)


def accept_otlp_protobuf(project_id: int, body: bytes) -> list[str]:
    """Return a message for each span that was refused."""
    request = otlp_protobuf.parse(body)
    count = otlp_protobuf.count_if_sound(request)
    if count is None or may_hold_credentials(body):
        return _accept_otlp(project_id, otlp_protobuf.read(request))
    # The usual case: the bytes can be stored as they came, and decoded once, by a worker.
    if count:
        inbox.put(project_id, InboxRow.Encoding.OTLP_PROTOBUF, body, count)
        wake_workers()
    return []


def accept_otlp_json(project_id: int, body: bytes) -> list[str]:
    document = documents.parse_body(body) if body.strip() else {}
    if isinstance(document, dict) and document and not otlp_json.is_otlp(document):
        hint = "; send transcripts to /api/v1/traces" if "messages" in document else ""
        raise BadInputError(f'the body has no "resourceSpans"{hint}')
    return _accept_otlp(project_id, otlp_json.read(document))


def accept_documents(project_id: int, body: bytes) -> Receipt:
    if not body.strip():
        raise BadInputError("the body is empty; send a transcript, a list of them, or JSON Lines")
    batch = documents.read_body(body, masker())
    _store(project_id, batch)
    return Receipt(list(dict.fromkeys(span.trace_id for span in batch.spans)), batch.problems)


def _accept_otlp(project_id: int, batch: Batch) -> list[str]:
    _store(project_id, Batch(masker().mask_spans(batch.spans), batch.problems))
    return batch.problems


def _store(project_id: int, batch: Batch) -> None:
    if batch.problems and not batch.spans:
        raise BadInputError("; ".join(batch.problems[:MOST_PROBLEMS_LISTED]))
    if batch.spans:
        check_trace_sizes(Counter(span.trace_id for span in batch.spans))
        inbox.put(project_id, InboxRow.Encoding.SPANS, encode(batch.spans), len(batch.spans))
        wake_workers()
