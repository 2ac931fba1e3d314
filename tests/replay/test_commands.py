"""`misstep minimize` and `misstep regress`, as real processes against real HTTP."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from badcases.replay.from_trace import case_from, replayable_finding
from badcases.replay.setfile import write_set
from bench.servers import MISSTEP, free_port
from tests.support import library
from tests.support.transcripts import calls, says
from tracing.analysis.diagnosis import analyse
from tracing.analysis.formats import transcript
from tracing.analysis.project import ProjectFacts


@pytest.fixture
def misstep(tmp_path):
    documents = [library.good(), library.failing(), library.timing_out()]
    (tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, documents)))
    (tmp_path / "fixed.txt").write_text(library.FIXED_PROMPT)
    environment = os.environ | {
        "MISSTEP_DATA_DIR": str(tmp_path / "data"),
        "OPENAI_API_KEY": "for-another-host",
        "PYTHONPATH": os.pathsep.join([str(Path.cwd()), str(Path.cwd() / "sdk")]),
    }

    def run(*arguments):
        result = subprocess.run(
            [*MISSTEP, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert "Traceback" not in result.stderr
        assert not (tmp_path / "data").exists()
        return result

    return run


def test_minimize_slices_the_first_failing_trace_and_shrinks_it_with_a_model(misstep, model):
    sliced = json.loads(misstep("minimize", "runs.jsonl", "--json").stdout)
    assert (list(sliced), sliced["verified"]) == (["verified", "request"], False)
    assert [m["content"] for m in sliced["request"]["messages"]] == [
        library.PROMPT,
        "When is loan L-10001 due?",
    ]
    model.faults.extend(["throttle", "html", "hang"])
    result = misstep("minimize", "runs.jsonl", "--model-url", model.url, "--timeout", "0.5")
    assert "Reproduced in 10 of 10" in result.stdout
    assert f"3  {library.BAD_LINE}" in result.stdout
    assert "Estimate: at most 150 calls" in result.stderr
    assert not any(headers["Authorization"] for headers in model.headers)


def test_regress_fails_then_passes_and_compares_with_a_baseline(misstep, model, tmp_path):
    command = ["regress", "runs.jsonl", "--model-url", model.url, "--concurrency", "2"]
    model.faults.extend(["throttle", "no_choices", "crash"])
    failing = misstep(*command, "--report", "old.json", "--junit", "out/gate.xml")
    assert (failing.returncode, "FAIL: 1 failed, 1 skipped" in failing.stdout) == (1, True)
    assert ElementTree.parse(tmp_path / "out/gate.xml").getroot()[0].get("failures") == "1"
    assert model.most_at_once <= 2
    (tmp_path / "fixed.txt").write_bytes(
        f"{library.FIXED_PROMPT}\n".replace("\n", "\r\n").encode("utf-16")
    )
    options = ["--prompt", "fixed.txt", "--setting", "temperature=0", "--attempts", "all.jsonl"]
    passing = misstep(*command, *options, "--baseline", "old.json")
    assert (passing.returncode, "(fixed)" in passing.stdout) == (0, True)
    assert "more than one variable changed: prompt, temperature" in passing.stdout
    assert model.requests[-1]["messages"][0]["content"] == library.FIXED_PROMPT
    assert len((tmp_path / "all.jsonl").read_text().splitlines()) == 3
    (tmp_path / "fixed.txt").write_text("Refuse.")
    assert misstep(*command, "--prompt", "fixed.txt").returncode == 1


def test_regress_takes_a_set_with_sorted_keys_and_tools_as_mcp_lists_them(misstep, model, tmp_path):
    trace = transcript.read(transcript.to_span(library.failing(asks="Is {} due?" + " Well?" * 900)))
    case = case_from(trace, replayable_finding(trace, analyse(trace)), ProjectFacts())
    exported = json.loads(write_set("loans", 1, ProjectFacts(), [case]))
    (tmp_path / "set.json").write_text(json.dumps(exported, indent=2, sort_keys=True))
    listed = {"result": {"tools": [{"name": "renew", "inputSchema": {"type": "object"}}]}}
    (tmp_path / "tools.json").write_text(json.dumps(listed))
    options = ["--prompt", "fixed.txt", "--tools", "tools.json", "--model-url", model.url]
    assert misstep("regress", "set.json", *options).returncode == 0
    assert model.requests[-1]["tools"][-1]["function"]["name"] == "renew"


def test_regress_exits_with_2_when_it_could_not_run(misstep, model, tmp_path):
    command = ["regress", "runs.jsonl", "--prompt", "fixed.txt", "--model-url"]
    assert misstep(*command, model.url, "--max-calls", "2").returncode == 2
    model.faults.extend(["bad_key"] * 3)
    refused = misstep(*command, model.url)
    assert (refused.returncode, "401" in refused.stdout) == (2, True)
    assert misstep(*command, f"http://127.0.0.1:{free_port()}/v1").returncode == 2
    model.faults.clear()
    with (tmp_path / "runs.jsonl").open("a") as file:
        file.write('\n{"messages": [')
    assert misstep(*command, model.url).returncode == 2
    (tmp_path / "fixed.txt").write_bytes("你是图书管理员".encode("gbk"))
    assert "fixed.txt: line 1: the text is not UTF-8" in misstep(*command, model.url).stderr


def test_regress_runs_an_agent_over_http(misstep, model):
    def agent(task):
        loan = task["messages"][-1]["content"].split()[3]
        tries = [{"error": "timed out", "retryable": True}] * retries + [{"due": "soon"}]
        said = [m for result in tries[:most] for m in calls("get_loan", {"loan_id": loan}, result)]
        return {"messages": task["messages"] + said + says("That is all I have on the loan.")}

    model.decide, retries = agent, 1
    for most, code in ((1, 1), (2, 0)):  # noqa: B007
        assert misstep("regress", "runs.jsonl", "--agent-url", model.url).returncode == code
    assert model.headers[0]["traceparent"].split("-")[1] == model.requests[0]["trace_id"]


def test_regress_runs_a_python_agent_and_no_real_tool_unless_it_is_named(misstep):
    command = ["regress", "runs.jsonl", "--agent", "tests.support.librarian:answer"]
    recorded = misstep(*command)
    assert (recorded.returncode, "FAIL: 1 failed, 1 passed" in recorded.stdout) == (1, True)
    assert "the real tool ran" not in recorded.stderr
    live = misstep(*command, "--live-tool", "get_loan")
    assert (live.returncode, "the real tool ran" in live.stderr) == (0, True)


@pytest.mark.parametrize(
    ("source", "code"),
    [("import sys; sys.exit(0)", 2), ("import sys\ndef answer(messages): sys.exit(0)", 1)],
)
def test_an_agent_that_exits_does_not_pass(misstep, tmp_path, source, code):
    (tmp_path / "leaver.py").write_text(source)
    assert misstep("regress", "runs.jsonl", "--agent", "leaver:answer").returncode == code


def test_a_call_that_the_provider_rejects_is_a_failure(misstep, model):
    model.faults.extend(["reject_call"] * 9)
    result = misstep("regress", "runs.jsonl", "--prompt", "fixed.txt", "--model-url", model.url)
    assert (result.returncode, "4/13" in result.stdout) == (1, True)


def test_traces_with_a_tool_named_set_format_are_no_set(misstep, model, tmp_path):
    document = library.failing()
    document["tools"] = [*document["tools"], {"name": "set_format"}]
    (tmp_path / "sheet.json").write_text(json.dumps(document))
    assert misstep("regress", "sheet.json", "--model-url", model.url).returncode == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_set_with_a_slip_in_its_format_is_still_a_set(misstep, model, tmp_path, encoding):
    (tmp_path / "set.json").write_text('{\n"set_format": "1", "cases": []}', encoding)
    result = misstep("regress", "set.json", "--model-url", model.url)
    assert (result.returncode, "got `str` - at `$.set_format`" in result.stderr) == (2, True)


def test_a_report_file_has_its_reasons_as_english_text(misstep, model, tmp_path):
    misstep("regress", "runs.jsonl", "--model-url", model.url, "--report", "report.json")
    reasons = [
        each["reason"] for each in json.loads((tmp_path / "report.json").read_text())["cases"]
    ]
    assert [each.partition(":")[0] for each in reasons] == ["Unmet expectation", ""]
