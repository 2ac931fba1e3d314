import gzip
import json
import os
import pty
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from badcases.replay.setfile import write_set
from bench.servers import MISSTEP, Misstep
from tests.support import otlp
from tests.support.transcripts import bad_loan_id, conversation, says, user
from tracing.analysis.project import ProjectFacts

CHECKOUT = Path(__file__).parent.parent.parent


def analyze(tmp_path, *arguments, **options):
    environment = os.environ | {"MISSTEP_DATA_DIR": str(tmp_path / "unused")}
    options = options or {"stderr": subprocess.PIPE}
    command = [*MISSTEP, "analyze", *arguments]
    return subprocess.run(command, env=environment, text=True, stdout=subprocess.PIPE, **options)


def write(path, *documents):
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return str(path)


def test_analyze_joins_a_trace_across_files_and_needs_no_database(tmp_path):
    spans = otlp.run_of(bad_loan_id()["messages"])
    first = write(tmp_path / "1.json", otlp.export(*spans[:1]))
    second = write(
        tmp_path / "2.jsonl", otlp.export(*spans[1:]), conversation(user("Hi"), says("Hi"), id="a")
    )
    result = analyze(tmp_path, "--json", first, second)
    verdicts = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(each["id"], each["outcome"]) for each in verdicts] == [
        (otlp.TRACE_ID, "failed"),
        ("a", "ok"),
    ]
    assert (result.returncode, result.stderr, (tmp_path / "unused").exists()) == (0, "", False)


def test_analyze_prints_a_table_and_names_what_it_could_not_read(tmp_path):
    result = analyze(
        tmp_path, write(tmp_path / "runs.jsonl", bad_loan_id(id="a\x1b[2J"), {"id": "b"})
    )
    assert re.search(r"a \[2J +failed +tool_call +invalid_arguments", result.stdout)
    assert (result.returncode, "runs.jsonl: line 2" in result.stderr) == (1, True)


def test_analyze_says_what_misstep_s_own_exports_are(tmp_path):
    verdicts, cases = tmp_path / "verdicts.jsonl", tmp_path / "set.json"
    runs = write(tmp_path / "runs.jsonl", bad_loan_id(id="a"), bad_loan_id(id="b"))
    verdicts.write_text(analyze(tmp_path, "--json", runs).stdout)
    cases.write_bytes(write_set("loans", 1, ProjectFacts(), []))
    result = analyze(tmp_path, verdicts, cases)
    first, second = result.stderr.splitlines()
    assert "holds verdicts, not traces" in first
    assert "is a regression set" in second
    assert result.returncode == 2


def test_a_command_that_makes_a_project_says_so_once(tmp_path, capfd):
    server = Misstep(tmp_path)
    for _ in range(2):
        assert server.run("key", "create", "--project=shop", "--scope=read").startswith("misstep_")
    assert capfd.readouterr().err == f"Made the project “shop” in {tmp_path / 'data'}.\n"


def test_a_long_file_shows_a_progress_bar_at_a_terminal(tmp_path):
    path = write(tmp_path / "runs.jsonl", *(bad_loan_id(id=n) for n in range(15_000)))
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*MISSTEP, "analyze", path],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(theirs)
        shown = b""
        while b"Reading" not in shown:
            shown += os.read(ours, 4096)  # raises if the command ends first
        process.kill()
    os.close(ours)
    assert b"%" in shown


def test_import_works_before_the_first_start_and_twice_changes_nothing(tmp_path, stack):
    server, path = Misstep(tmp_path, stack), tmp_path / "runs.jsonl.gz"
    rootless = otlp.export(*otlp.run_of(bad_loan_id()["messages"])[:-1])
    path.write_bytes(gzip.compress(f"{json.dumps(bad_loan_id())}\n{json.dumps(rootless)}".encode()))
    for _ in range(2):
        assert "Imported 2 traces" in server.run("import", str(path), "--project", "图书馆")
    key = server.new_key("图书馆", "read")
    server.start()
    try:
        assert server.get("/api/v1/status", key)["pending"] == 0
        assert sum(issue["count"] for issue in server.get("/api/v1/issues", key)["results"]) == 2
    finally:
        server.kill()


def test_manage_py_migrates_everything(tmp_path, stack):
    server = Misstep(tmp_path, stack, [sys.executable, str(CHECKOUT / "manage.py")])
    server.run("migrate")
    script = "print(InboxRow.objects.count(), Trace.objects.count())"
    assert server.run("shell", "-v0", "-c", script).strip() == "0 0"
    assert "no issues" in server.run("check")


@pytest.mark.slow
def test_a_wheel_serves_its_templates_and_assets_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, CHECKOUT]
    subprocess.run(build, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    server = Misstep(tmp_path / "run", {"PYTHONPATH": str(tmp_path / "site")})
    script = "from django.conf import settings; print(settings.TEMPLATES[0]['DIRS'][0])"
    folders = server.run("manage", "shell", "-v0", "-c", script)
    assert folders.strip() == str(tmp_path.resolve() / "site" / "misstep" / "templates")
    server.start()
    try:
        assets = re.findall(r'"(/static/[^"]+)"', server.request("GET", "/sign-in")[1].decode())
        assert (
            "登录" in server.request("GET", "/sign-in", None, {"Accept-Language": "zh"})[1].decode()
        )
        assert [server.request("GET", asset)[0] for asset in assets] == [200] * 5
    finally:
        server.kill()
