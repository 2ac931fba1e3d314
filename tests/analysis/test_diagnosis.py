from pathlib import Path

import pytest
from msgspec.structs import replace

from bench.accuracy import labelled_runs
from tests.support import otlp
from tests.support.fixtures import FIXTURES
from tests.support.transcripts import bad_loan_id, calls, diagnose, failures, says, user
from tracing.analysis.detectors import DETECTORS
from tracing.analysis.diagnosis import analyse
from tracing.analysis.reference import reference_page

BAD_TURN = bad_loan_id()["messages"]


def test_a_chain_runs_from_bad_arguments_to_a_false_claim():
    attempt = calls("cancel_hold", {"hold_id": 7}, "HTTP 500")
    verdict = diagnose(user("Cancel hold 7"), attempt, attempt, says("I've cancelled it."))
    assert verdict.root_cause.kind == "invalid_arguments"
    assert [each.kind for each in verdict.chain_of(verdict.findings[-1])] == failures(verdict)
    filed = [finding.kind for finding in verdict.findings if finding.files_issue]
    assert filed == ["invalid_arguments", "false_success"]


def test_the_root_cause_is_the_earliest_failure_that_stands():
    verdict = diagnose(
        user("L-10001?"),
        calls("get_loan", {"loan_id": "L-10001"}, "Error: timed out"),
        calls("get_loan", {"loan_id": "L-10001"}, {"due": "05-01"}),
        calls("renew_loan", {}, "Error: unknown tool"),
    )
    assert (verdict.findings[0].recovered, verdict.root_cause.kind) == (True, "unknown_tool")


@pytest.mark.swallows_errors
def test_a_detector_that_raises_costs_only_its_own_findings():
    broken = replace(DETECTORS["tool_error"], detect=lambda evidence: 1 / 0)
    verdict = analyse(
        otlp.read(*otlp.run_of(BAD_TURN)), detectors=[broken, DETECTORS["invalid_arguments"]]
    )
    assert failures(verdict) == ["invalid_arguments"]


def test_every_detector_is_registered_under_its_kind_and_has_a_test_file():
    tested = {path.stem[5:] for path in Path(__file__).parent.glob("detectors/test_*.py")}
    assert list(DETECTORS) == [detector.kind for detector in DETECTORS.values()]
    assert set(DETECTORS) == tested


def test_an_earlier_turns_mistake_is_not_news():
    messages = BAD_TURN + user("Never mind.") + says("Anything else?")
    assert otlp.diagnose_spans(*otlp.run_of(messages, start=len(BAD_TURN))).findings == []


def test_the_same_mistake_in_a_later_turn_is_news():
    verdict = otlp.diagnose_spans(*otlp.run_of(BAD_TURN * 2, start=len(BAD_TURN)))
    assert [finding.kind for finding in verdict.findings if finding.files_issue] == [
        "invalid_arguments"
    ]


def test_history_is_evidence_against_a_new_answer():
    history = user("Cancel hold 7") + calls(
        "cancel_hold", {"hold_id": "7"}, {"error": "no such hold"}
    )
    lone_call = otlp.model(1, history, says("I've cancelled it."))
    assert failures(otlp.diagnose_spans(lone_call)) == ["false_success"]


def test_with_a_trace_for_each_model_call_every_failure_is_found_once():
    down = calls("list_branches", {}, "Error: timed out", call_id="d")
    messages = BAD_TURN[:3] + down + says("Sorry.")
    per_call = [
        failures(otlp.diagnose_spans(otlp.model(1, messages[:n], [message])))
        for n, message in enumerate(messages)
        if message["role"] == "assistant"
    ]
    assert per_call == [["invalid_arguments"], [], ["tool_error"]]


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("scenarios*")), ids=lambda path: path.name)
def test_labelled_scenarios(folder):
    runs = labelled_runs(folder)
    assert len(runs) > 100
    for run in runs:
        label = run.label
        assert run.verdict["outcome"] == label["outcome"], label
        assert set(label["kinds"]) <= run.kinds, label
        assert label["near_miss_of"] not in run.kinds, label
        assert label["root_cause"] in (None, run.cause("kind")), label


def test_the_reference_page_is_what_the_detectors_say():
    page = Path(__file__).parent.parent.parent / "docs" / "kinds.md"
    assert page.read_text("utf-8") == reference_page()
