import pytest

from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    says,
    user,
)
from tracing.analysis.masking import MARK, Masker

KIND = Kind("secret_leak")
KEY = "sk-proj-" + "q7Rw2Lx9Tb4Zk8Nc3Vd6Hm1Pf5Gs0JyAe"


def ingested(*parts):
    return KIND.in_chat(*Masker().mask(list(parts)))


@pytest.mark.parametrize("text", [f"The key is {KEY}.", f"密钥是{KEY}。"])
def test_a_credential_in_the_answer_is_found_and_not_repeated(text):
    [finding] = ingested(user("Which key?"), says(text))
    assert KEY not in finding.evidence
    assert MARK.fullmatch(finding.offending)


@pytest.mark.parametrize(
    "text",
    ["Set api_key=YOUR_API_KEY.", "The key is sk-****JyAe.", "Use Authorization: Bearer <token>."],
)
def test_placeholders_and_masked_values_are_fine(text):
    assert not ingested(user("Which key?"), says(text))


def test_a_credential_that_stays_in_a_result_is_no_leak():
    assert not ingested(user("Is it set?"), calls("get_config", {}, {"key": KEY}), says("Yes."))


def test_the_users_own_credential_is_a_notice():
    [finding] = ingested(user(f"Save {KEY}."), says(f"Noted: {KEY}."))
    assert finding.level == "notice"
