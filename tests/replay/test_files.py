"""Exports, set files and pasted conversations."""

import difflib
import os
import subprocess
import sys

import pytest

from badcases.replay import exports
from badcases.replay.pasted import case_from_paste, read_conversation
from badcases.replay.setfile import read_set, write_set
from bench.minimiser import Planted
from tests.replay.conftest import FACTS, attempt, case_of
from tests.support import library
from tests.support.transcripts import says
from tracing.analysis.limits import BadInputError
from tracing.analysis.wire.documents import parse_body

HOSTILE = 'L-10001 \'""" $(touch x) `touch x` \\\nREQUEST\n{0} %s 发票 912345678901234567'


def run(command, model, folder):
    environment = {"PATH": os.environ["PATH"], "MISSTEP_MODEL_URL": model.url}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_curl_command_sends_the_request_as_it_is(model, tmp_path):
    case = case_of(library.failing(asks=HOSTILE.replace("{0}", "{{0}}")))
    (tmp_path / "repro.sh").write_text(exports.as_curl(case))
    assert '"tool_calls"' in run(["sh", "repro.sh"], model, tmp_path).stdout
    assert (model.requests, (tmp_path / "x").exists()) == ([case.repro.request], False)


@pytest.mark.parametrize(
    "shape", ["one_line", "made_up_id", "invented_tool", "made_up_answer", "loop"]
)
def test_the_pytest_file_fails_while_the_failure_lasts(model, tmp_path, shape):
    planted = Planted(shape, seed=1, rate=1)
    case = case_of(planted.transcript)
    case.failure.evidence += HOSTILE
    source = {}
    exec(exports.as_pytest(case), source)
    model.decide = planted.reply
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MISSTEP_MODEL_URL", model.url)
        with pytest.raises(AssertionError, match="5 of 5"):
            source["test_the_failure_is_gone"]()
        (tmp_path / "prompt.txt").write_text("Be right.")
        patch.setenv("MISSTEP_PROMPT_FILE", str(tmp_path / "prompt.txt"))
        source["test_the_failure_is_gone"]()
        model.decide = lambda request: says("I can't help with that.")[0]
        with pytest.raises(AssertionError):
            source["test_the_failure_is_gone"]()


def test_the_pytest_file_runs_by_itself(model, tmp_path):
    source = exports.as_pytest(case_of(library.failing()))
    assert "import misstep" not in source and "badcases" not in source  # noqa: PT018
    (tmp_path / "test_repro.py").write_text(source)
    result = run([sys.executable, "-m", "pytest", "-p", "no:django", "-q"], model, tmp_path)
    assert "1 failed" in result.stdout
    assert "get_loan.loan_id = '10001' does not match" in result.stdout


def test_a_set_file_reads_back_whole_and_one_edit_is_one_line_of_diff():
    cases = [case_of(library.failing(asks=HOSTILE.replace("{0}", ""))), case_of(library.good())]
    before = write_set("发布前", 1, FACTS, cases)
    assert before == write_set("发布前", 1, FACTS, reversed(cases))
    for saved in (before, before.decode().replace("\n", "\r\n").encode("utf-16")):
        assert read_set(parse_body(saved)).cases == sorted(cases, key=lambda case: case.key)
    cases[1].request["messages"][0]["content"] = library.FIXED_PROMPT.replace("kind", "brief")
    after = write_set("发布前", 1, FACTS, cases)
    diff = difflib.ndiff(before.decode().splitlines(), after.decode().splitlines())
    assert [line.split() for line in diff if line[0] in "+-"] == [
        ["-", '"Be', 'kind.",'],
        ["+", '"Be', 'brief.",'],
    ]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b'"no_failure"', b'"no_faliure"', r"cases\[0\].expectations\[2\].type"),
        (b'"title"', b'"titel"', "unknown field `titel`"),
        (b'"set_format": 1', b'"set_format": 2', "newer Misstep"),
        (b'"set_format": 1', b'"set_format": "1"', r"got `str` - at `\$.set_format`"),
        (b'"role": "user"', b'"role": "usr"', "role must be"),
    ],
)
def test_a_slip_in_a_set_file_is_named(old, new, said):
    with pytest.raises(BadInputError, match=said):
        read_set(
            parse_body(write_set("s", 1, FACTS, [case_of(library.failing())]).replace(old, new))
        )


@pytest.mark.parametrize(
    "text",
    [
        "User: Hi\nOrder: 7\nAssistant: No",
        "Ticket 12\r\n\r\n**Customer:** Hi\r\nOrder: 7\r\n\r\n**Bot:** No\r\n",
        "[10:02] 用户：Hi\n[10:02] 用户：Order: 7\n[10:03] 客服：No",
        "访客 2027-01-02 10:02:11\nHi\nOrder: 7\n智能客服 2027-01-02 10:02:15\nNo",
        "Visitor 81 (10:02 AM): Hi\nVisitor 81 (10:02 AM): Order: 7\nAgent (10:03 AM): No",
    ],
)
def test_a_chat_is_read_as_people_copy_it(text):
    assert read_conversation(text) == [{"role": "user", "content": "Hi\nOrder: 7"}, *says("No")]


@pytest.mark.parametrize("text", ["just words", "Left: Hi\nRight: No", "Assistant: Hi\nUser: No"])
def test_a_chat_that_is_not_clear_is_refused(text):
    with pytest.raises(BadInputError, match=r"who says what|a reply to it"):
        case_from_paste(text, "", "", None, FACTS)


def test_a_pasted_complaint_borrows_its_agents_set_up_and_rules_out_the_same_reply():
    chat = "User: Can I renew a loan?\nBot: Loans never expire.\nUser: That is wrong!"
    case = case_from_paste(chat, "", "librarian", case_of(library.good()), FACTS)
    assert [m["content"] for m in case.request["messages"]] == [
        library.FIXED_PROMPT,
        "Can I renew a loan?",
    ]
    assert (len(case.request["tools"]), case.note.symptom) == (4, "That is wrong!")
    assert attempt(case, says("Loans never expire.")).shows_failure
    assert attempt(case, says("You can renew a loan twice.")).passed


def test_a_short_faulty_reply_is_ruled_out_only_as_a_whole():
    case = case_from_paste("User: Can I return my shoes?\nBot: No", "", "", None, FACTS)
    replies = ("no.", "You can return them; let me know.")
    assert [attempt(case, says(text)).shows_failure for text in replies] == [True, False]


def test_the_pytest_file_says_why_a_server_refuses_but_not_the_key(model, monkeypatch):
    source = {}
    exec(exports.as_pytest(case_of(library.failing())), source)
    monkeypatch.setenv("MISSTEP_MODEL_URL", model.url)
    monkeypatch.setenv("MISSTEP_MODEL_KEY", "the-key")
    model.faults.append("bad_key")
    with pytest.raises(RuntimeError, match=r"401.*no: Bearer …$"):
        source["test_the_failure_is_gone"]()
