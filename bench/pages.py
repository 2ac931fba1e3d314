"""Time pages and API reads over HTTP, as multiples of `/healthz` in the same run."""

import argparse
import re
import statistics
import time
from itertools import islice
from typing import Any

import requests

from bench import otlp_load
from bench.ingest import send
from bench.servers import Misstep, add_stack_options, scratch_misstep, sign_in

_QUESTIONS = ("get_order 最近报错变多了，怎么查", "it keeps making up invoice numbers")


def paths(session: requests.Session, url: str) -> list[str]:
    def api(path: str, body: object = None) -> Any:
        return session.request("POST" if body else "GET", f"{url}/api/v1/{path}", json=body).json()

    issues = [each["id"] for each in api("issues")["results"]]
    trace = api("traces?outcome=failed")["results"][0]["id"]
    trace_page = re.findall(
        r'"(/p/1/traces/\d+)"', session.get(f"{url}/p/1/traces?outcome=failed").text
    )[0]
    case, set_id = (
        api("cases", {"trace": trace})["id"],
        api("sets", {"name": f"starter {time.time()}"})["id"],
    )
    api(f"sets/{set_id}/starter", {"fill": True})
    filters = [
        "",
        "?outcome=failed",
        "?outcome=failed&layer=control",
        "?kind=repeated_call",
        f"?issue={issues[0]}",
        "?prompt_version=v12",
        "?tool=get_order&model=gpt-4o-mini",
        "?has=tool_problem&where=problem:error",
        "?has=duration&where=ms>=20000",
        "?user_id=u-7",
        "?q=发票",
        "?q=refund+policy",
        "?q=order&outcome=failed&prompt_version=v13",
        "?q=发票&user_id=u-7",
        "?q=nowhere",
        f"?q={trace}",
    ]
    boards = "tools parsing context retries cost safety".split()
    scoped = ["", "/trends", "/issues"]
    scoped += [f"/issues/{pk}{part}" for pk in issues[:2] for part in ("", "/origin")]
    scoped += [f"/dashboards/{name}" for name in boards]
    return [
        *(
            f"/p/1{path}?{query}"
            for path in scoped
            for query in ("range=7d", "range=30d", "range=30d&prompt_version=v12")
        ),
        *(f"/p/1/traces{query}" for query in filters),
        *(trace_page + ending for ending in ("", "?view=conversation", "/drawer", "/compare")),
        *(f"/p/1/{path}" for path in ("cases", f"cases/{case}", "sets", "sets/starter")),
        *(f"/p/1/sets/{set_id}{ending}" for ending in ("", "/coverage", "/run")),
        *(f"/p/1/prompts{ending}" for ending in ("", "/1", "/1/compare", "/1/effect")),
        *(f"/p/1/tools{ending}" for ending in ("", "/1", "/check")),
        f"/p/1/cases/{case}/try",
        *(
            f"/api/v1/{path}"
            for path in "prompts prompts/1 prompts/1/comparison tools tools/1".split()
        ),
        *(f"/p/1/{path}" for path in "alerts handover readiness playbooks review judge".split()),
        *(f"{place}/ask?q={question}" for place in ("/p/1", "/api/v1") for question in _QUESTIONS),
        *(f"/p/1/{path}" for path in "settings data system detectors".split()),
        "/api/v1/status",
        "/api/v1/issues",
        f"/api/v1/issues/{issues[0]}",
        *(f"/api/v1/traces{query}" for query in filters),
        f"/api/v1/traces/{trace}",
        "/api/v1/cases",
    ]


def p95_ms(session: requests.Session, url: str, times: int) -> float:
    found = []
    for _ in range(1 + times):
        started = time.perf_counter()
        session.get(url, allow_redirects=False).raise_for_status()
        found.append((time.perf_counter() - started) * 1000)
    return statistics.quantiles(found[1:], n=20, method="inclusive")[-1]


def time_pages(server: Misstep, key: dict[str, str], times: int = 20) -> None:
    session = sign_in(server)
    session.headers.update(key)
    floor = p95_ms(session, f"{server.url}/healthz", times)
    found = {path: p95_ms(session, server.url + path, times) for path in paths(session, server.url)}
    for path, ms in sorted(found.items(), key=lambda each: each[1]):
        print(f"{ms:7.1f} ms  {ms / floor:5.1f} x  {path}")
    print(f"{len(found)} paths; the median p95 is {statistics.median(found.values()):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=20_000, help="spread over 30 days")
    add_stack_options(parser)
    options = parser.parse_args()
    with scratch_misstep(options) as server:
        key = server.new_key("default")
        bodies = otlp_load.batches(otlp_load.generate(options.traces, 7, 30, time.time()), 512)
        while some := list(islice(bodies, 20)):
            send(server, some, key)
        server.settle(key, seconds=3600)
        time_pages(server, key)


if __name__ == "__main__":
    main()
