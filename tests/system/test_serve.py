import gzip
import json
import os
import re
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bench import otlp_load
from bench.servers import Misstep, free_port, running_misstep, wait_for
from tests.support import otlp
from tests.support.scripted_model import scripted_model
from tests.support.transcripts import bad_loan_id, calls, says
from tests.system.conftest import production_stack

PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}


def log_events(server):
    lines = server.log.read_text().splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


def children(server):
    return [event["pid"] for event in log_events(server) if event["event"] == "process_started"]


def group_is_gone(server):
    listed = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True).splitlines()
    return not [
        row
        for row in map(str.split, listed)
        if row[0] == str(server.process.pid) and "Z" not in row[1]
    ]


def test_the_first_start_prints_its_secrets_once_and_a_stop_ends_everything(server):
    key = {"Authorization": f"Bearer {server.printed('Ingest key')}"}
    assert server.request("POST", "/api/v1/traces", json.dumps(bad_loan_id()), key)[0] == 202
    assert stat.S_IMODE((server.folder / "data" / "secret_key").stat().st_mode) == 0o600
    assert server.request("GET", "/healthz", headers={"Host": "rebound.example"})[0] == 400
    assert b"URLconf" not in server.request("GET", "/nowhere")[1]
    reader = server.new_key("default", "read")
    wait_for(lambda: server.get("/api/v1/alerts", reader)["results"])  # the scheduler has run
    server.process.terminate()
    assert server.process.wait(20) == 0
    wait_for(lambda: group_is_gone(server), seconds=5)
    assert {path.name for path in server.folder.iterdir()} == {"data", "output.log"}
    server.start()
    assert server.log.read_text().count("Password:") == 1
    second = subprocess.run(
        [*server.command, "serve", f"--port={server.port}"],
        env=server.environment,
        capture_output=True,
        text=True,
    )
    assert (second.returncode, "Cannot listen" in second.stderr) == (1, True)


def test_a_real_openai_client_shows_its_invalid_argument_as_an_issue(server):
    key = server.new_key("default")
    exports = dict(re.findall(r'export (\w+)="?([^"\n]+)', server.log.read_text()))
    script = [*calls("get_loan", {"loan_id": "昨天那个"}), *says("抱歉，没有查到。")]
    with scripted_model(script) as model_url:
        agent = Path(__file__).with_name("openai_agent.py")
        subprocess.run(
            [sys.executable, agent, model_url], env=server.environment | exports, check=True
        )
    (issue,) = wait_for(lambda: server.get("/api/v1/issues", key)["results"], seconds=3)
    assert (issue["kind"], issue["tool"], issue["count"]) == ("invalid_arguments", "get_loan", 1)


def test_chunked_bodies_are_read_and_logs_hold_ids_but_no_content(server):
    key = server.new_key("library")
    body = gzip.compress(
        json.dumps(otlp.export(*otlp.run_of(bad_loan_id("walrus")["messages"]))).encode()
    )
    pieces = (body[start : start + 100] for start in range(0, len(body), 100))
    assert server.request(
        "POST", "/v1/traces", pieces, key | JSON | {"Content-Encoding": "gzip"}
    ) == (200, b"{}")
    large = json.dumps(bad_loan_id(id="large", note="x" * 5_000_000)).encode()
    assert server.request("POST", "/api/v1/traces", iter([large[:99], large[99:]]), key)[0] == 202
    assert server.settle(key)["traces"] == 2
    assert server.request("POST", "/api/v1/cases", iter([b'{"trace": "large"}']), key)[0] == 201
    assert len(server.get("/api/v1/traces?q=walrus", key)["results"]) == 1
    events = log_events(server)
    assert any("request_id" in event for event in events)
    assert any("task_id" in event for event in events)
    log = server.log.read_text()
    assert "walrus" not in log
    assert key["Authorization"].split()[1] not in log


@pytest.mark.slow
def test_acknowledged_spans_survive_kill_9_and_count_once(server):
    key = server.new_key("load")
    spans = otlp_load.generate(600, seed=5, days=1, end=time.time())
    bodies, acknowledged = list(otlp_load.one_trace_each(spans)), 0
    for third in (bodies[:200], bodies[200:400], bodies[400:]):
        # Protobuf messages join by concatenation.
        requests = [b"".join(body for body, _ in third[n : n + 25]) for n in range(0, 200, 25)]
        with ThreadPoolExecutor(4) as pool:
            replies = list(
                pool.map(
                    lambda body: server.request("POST", "/v1/traces", body, key | PROTOBUF),
                    requests,
                )
            )
        server.kill()
        assert {status for status, _ in replies} == {200}
        acknowledged += sum(count for _, count in third)
        server.start()
    status = server.settle(key, seconds=30)
    assert (status["traces"], status["spans"]) == (600, acknowledged)
    issues = server.get("/api/v1/issues", key)
    server.request("POST", "/v1/traces", b"".join(body for body, _ in bodies), key | PROTOBUF)
    assert (server.settle(key), server.get("/api/v1/issues", key)) == (status, issues)


@pytest.mark.slow
def test_dead_children_are_replaced_and_none_outlives_the_supervisor(server):
    key, first = server.new_key("library"), children(server)
    for pid in first:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: len(children(server)) == 2 * len(first))
    wait_for(server.is_ready)
    server.request("POST", "/api/v1/traces", json.dumps(bad_loan_id()), key)
    assert server.settle(key)["traces"] == 1
    server.process.kill()
    wait_for(lambda: group_is_gone(server), seconds=10)


@pytest.mark.slow
def test_the_scheduler_analyses_a_trace_whose_root_never_comes(server):
    key = server.new_key("library")
    spans = otlp.run_of(bad_loan_id()["messages"])[:-1]
    server.request("POST", "/v1/traces", json.dumps(otlp.export(*spans)), key | JSON)
    server.settle(key, seconds=30)
    assert server.get(f"/api/v1/traces/{otlp.TRACE_ID}", key)["outcome"] == "failed"


@pytest.mark.slow
def test_workers_racing_on_the_same_traces_in_postgresql(tmp_path):
    spans = list(otlp_load.generate(60, seed=6, days=1, end=time.time()))
    bodies = [otlp_load.export_request(spans[n::40]).SerializeToString() for n in range(40)] * 2
    with production_stack() as stack, running_misstep(tmp_path, stack, "--workers=3") as server:
        key = server.new_key("load")
        with ThreadPoolExecutor(4) as pool:
            list(
                pool.map(
                    lambda body: server.request("POST", "/v1/traces", body, key | PROTOBUF), bodies
                )
            )
        status = server.settle(key)
    assert (status["traces"], status["spans"]) == (60, len(spans))


@pytest.mark.slow
def test_a_broker_that_is_down_is_no_error(tmp_path):
    server = Misstep(tmp_path, {"MISSTEP_BROKER_URL": f"redis://127.0.0.1:{free_port()}"})
    server.start()
    try:
        key = server.new_key("library")
        assert server.request("POST", "/api/v1/traces", json.dumps(bad_loan_id()), key)[0] == 202
        assert server.get("/api/v1/status", key)["pending"] == 1
        server.kill()
        del server.environment["MISSTEP_BROKER_URL"]
        server.start()
        assert server.settle(key)["traces"] == 1
    finally:
        server.kill()


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["", "/ops/misstep"], ids=["stripped", "passed on"])
def test_under_a_sub_path(tmp_path, prefix):
    with running_misstep(tmp_path, {"MISSTEP_URL": "https://tools.example/ops/misstep"}) as server:
        status, body = server.request("GET", f"{prefix}/sign-in")
        links = re.findall(r'(?:href|src)="([^"]+)"', body.decode())
        assert (status, len(links) > 3) == (200, True)
        for link in links:
            assert link.startswith("/ops/misstep/")
            assert server.request("GET", prefix + link.removeprefix("/ops/misstep"))[0] in (
                200,
                302,
            )
