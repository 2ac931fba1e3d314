import pytest

from tests.support import otlp
from tests.support.transcripts import failures, says, user


@pytest.mark.parametrize(
    "error",
    [
        "Error code: 400 - This model's maximum context length is 8192 tokens",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "Range of input length should be [1, 30720]",
        "输入内容过长",
    ],
)
def test_providers_word_it_differently(error):
    verdict = otlp.diagnose_spans(otlp.root(error=error), otlp.model(2, user("Hi"), error=error))
    assert failures(verdict) == ["context_overflow"]


def test_a_shorter_prompt_that_works_recovers():
    refused = otlp.model(2, user("Long"), error="context_length_exceeded")
    verdict = otlp.diagnose_spans(otlp.root(), refused, otlp.model(3, user("Short"), says("Hi")))
    assert verdict.outcome == "recovered"


def test_a_limit_on_tokens_per_minute_is_no_overflow():
    limited = otlp.model(2, user("Hi"), error="Error code: 429 - too many tokens per minute")
    assert failures(otlp.diagnose_spans(otlp.root(), limited)) == ["model_error"]
