"""What the user asks, and what the scripted model replies."""

from typing import NamedTuple

from tests.support.scripted_model import Usage
from tests.support.transcripts import calls, says

SCENARIOS = {
    "clean": ("When is loan L-20417 due?", "L-20417", "Loan L-20417 is due on 2027-02-15."),
    "invalid_argument": ("我昨天借的那本书什么时候还？", "昨天那个", "抱歉，我没有查到这笔借阅。"),
}


class Turn(NamedTuple):
    scenario: str
    question: str
    replies: list
    final_answer: str


def turn(scenario, features):
    question, loan_id, answer = SCENARIOS[scenario]

    def call(name, **arguments):
        return calls(name, arguments, call_id=f"call_{scenario}_{name}")

    ending = call("final_answer", answer=answer) if "smolagents" in features else says(answer)
    replies = call("get_loan", loan_id=loan_id) + ending
    if "handoff" in features:
        replies = call("transfer_to_library") + replies
    if "delegation" in features:
        replies = call("ask_library", question=question) + replies + says(answer)
    return Turn(scenario, question, replies, answer)


def usage(number):
    """No two counts are alike, so a total shows which of them went into it."""
    return Usage(1000 + 100 * number, 20 + number, cache_read=256 + number, cache_creation=64)
