"""Upgrades, backups and restores."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from bench.servers import Misstep, running_misstep, sign_in
from tests.support import library
from tests.system import stores
from tests.system.conftest import production_stack
from tests.system.test_fixing import Project

RELEASED = sorted(Path(__file__).parents[1].glob("fixtures/stores/*"))


def assert_shows(server, held):
    assert stores.answers(server, held["key"]) == held["answers"]
    session = sign_in(server, held["password"])
    for path in ("", "/traces/1", "/issues/1", "/cases/1", "/runs/1", "/prompts/1", "/audit"):
        assert session.get(f"{server.url}/p/1{path}", allow_redirects=False).status_code == 200
    project = Project(server)
    project.send(library.failing("later"))
    assert project.post("cases", {"trace": "later"})["id"] > 2


def refusal(server, *arguments):
    command = [*server.command, *map(str, arguments)]
    done = subprocess.run(command, env=server.environment, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    return done.stderr


@pytest.mark.parametrize("store", RELEASED, ids=lambda store: store.name)
def test_a_released_store_opens_whole(tmp_path, store):
    stores.unpack(store, tmp_path / "data")
    with running_misstep(tmp_path, stores.SECRET_KEY) as server:
        assert_shows(server, json.loads((store / "held.json").read_text()))


@pytest.mark.slow
@pytest.mark.parametrize("store", RELEASED, ids=lambda store: store.name)
def test_a_released_backup_of_sqlite_restores_into_postgresql_and_back(tmp_path, store):
    held, back = json.loads((store / "held.json").read_text()), str(tmp_path / "back")
    with production_stack() as stack:
        first = Misstep(tmp_path / "first", stack | stores.SECRET_KEY)
        first.run("restore", str(store / "backup"))
        first.run("backup", back)
        with running_misstep(first.folder, stack | stores.SECRET_KEY) as server:
            assert_shows(server, held)
    Misstep(tmp_path, stores.SECRET_KEY).run("restore", back)
    with running_misstep(tmp_path, stores.SECRET_KEY) as server:
        assert_shows(server, held)


@pytest.mark.slow
def test_a_running_server_is_backed_up_under_load_and_restored_in_place(server, tmp_path):
    project, file, acknowledged = Project(server), tmp_path / "backup", 50
    project.post("traces", [library.failing(f"before {n}") for n in range(acknowledged)])
    with ThreadPoolExecutor() as pool:
        backing_up, n = pool.submit(server.run, "backup", str(file)), 0
        while not backing_up.done():
            project.send(library.failing(f"during {(n := n + 1)}"))
    project.send(library.good("after"))
    assert "has data" in refusal(server, "restore", file)
    assert "exists already" in refusal(server, "backup", file)
    (cut := tmp_path / "cut").write_bytes(file.read_bytes()[:-500])
    assert "Nothing changed" in refusal(server, "restore", cut, "--replace")
    assert project.get("traces/after")["outcome"] == "ok"

    server.run("restore", str(file), "--replace")
    count = server.settle(project.key)["traces"]
    ids = {each["id"] for each in project.get("traces?limit=1000")["results"]}
    assert {f"before {n}" for n in range(acknowledged)} <= ids - {"after"} == ids
    assert len(ids) == count == project.get("issues")["results"][0]["count"]
    project.send(library.good("after"))
    assert project.get("traces?q=after")["results"]

    server.run("delete", "--project=default", "--trace=after", "--yes")
    assert server.settle(project.key)["traces"] == count


@pytest.mark.slow
def test_a_restore_outlasts_a_deadlock_with_a_running_server(tmp_path):
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = %s::regclass"
    with production_stack() as stack, ThreadPoolExecutor() as pool:
        store, file = Misstep(tmp_path, stack), str(RELEASED[-1] / "backup")
        store.run("restore", file)
        with psycopg.connect(stack["DATABASE_URL"]) as reader:
            reader.execute("SELECT 1 FROM accounts_key")
            restoring = pool.submit(store.run, "restore", file, "--replace")
            while not (restoring.done() or reader.execute(waiting, ["accounts_key"]).fetchone()[0]):
                time.sleep(0.02)
            reader.execute("SELECT 1 FROM tracing_trace")
        assert "Restored" in restoring.result()
