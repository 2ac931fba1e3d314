import pytest

from tests.support import otlp
from tests.support.transcripts import diagnose, says, user


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ("RateLimitError: Error code: 429", "rate_limit"),
        ("APITimeoutError: Request timed out.", "timeout"),
        ("Error code: 529 - overloaded", "server_fault"),
        ("Error code: 400 - data_inspection_failed", "content_filter"),
        ("", "other"),
    ],
)
def test_it_classes_the_error(error, reason):
    cause = otlp.diagnose_spans(otlp.root(), otlp.model(2, user("Hi"), error=error)).root_cause
    assert (cause.kind, cause.reason) == ("model_error", reason)


def test_a_filtered_reply_is_an_error():
    filtered = [{"role": "assistant", "content": "", "finish_reason": "content_filter"}]
    assert diagnose(user("Hi"), filtered).root_cause.reason == "content_filter"


def test_retries_are_effects_and_a_success_recovers_them_all():
    failed = [otlp.model(n, user("Hi"), error="Error code: 503") for n in (2, 3)]
    verdict = otlp.diagnose_spans(otlp.root(), *failed, otlp.model(4, user("Hi"), says("Hello")))
    assert verdict.outcome == "recovered"
    assert [finding.files_issue for finding in verdict.findings] == [True, False]


def test_a_call_that_the_agent_cancelled_is_fine():
    cancelled = otlp.model(2, user("Hi"), error="CancelledError")
    assert otlp.diagnose_spans(otlp.root(), cancelled).findings == []
