import json
import re
import tomllib

from bench.servers import Misstep
from tests.support.transcripts import bad_loan_id, conversation, says, user
from tests.system.test_commands import CHECKOUT, analyze, write


def documented(language):
    page = (CHECKOUT / "docs" / "tuning.md").read_text("utf-8")
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


def test_the_documented_detector_runs_from_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "house_rules.py").write_text(documented("python"), "utf-8")
    ((group, entries),) = tomllib.loads(documented("toml"))["project"]["entry-points"].items()
    info = tmp_path / "house_rules-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: house-rules\nVersion: 1.0\n")
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    run = conversation(user("My book came late."), says("A voucher is yours."))
    result = analyze(tmp_path, "--json", write(tmp_path / "run.json", run))
    assert json.loads(result.stdout)["root_cause"]["kind"] == "voucher_promise"


def test_reanalyze_takes_a_project_and_a_number_of_days(tmp_path, stack):
    server = Misstep(tmp_path, stack)
    runs = bad_loan_id(id="new"), bad_loan_id(id="old", started_at="2020-01-01T00:00:00Z")
    for project in ("a", "b"):
        server.run("import", write(tmp_path / "runs.jsonl", *runs), "--project", project)
    assert "Analysed 4 traces" in server.run("reanalyze")
    assert "Analysed 1 trace " in server.run("reanalyze", "--project", "a", "--days", "7")
