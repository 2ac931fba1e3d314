"""Spans a second, Misstep beside MLflow, on the same requests in one run.

Misstep's clock runs from the first request until nothing is pending: every trace is stored,
indexed and diagnosed. MLflow stores before it answers, so its clock stops at the last answer.
"""

import argparse
import sqlite3
import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg

from bench import otlp_load
from bench.servers import (
    Misstep,
    Server,
    add_stack_options,
    post_form,
    running_mlflow,
    scratch_database,
    scratch_misstep,
    sign_in,
)
from bench.varied_text import varied_prose

Bodies = list[tuple[bytes, int]]

_CONNECTIONS = 4
_POLL_SECONDS = 0.1  # asking takes from the same cores


def send_one(server: Server, body: bytes, headers: dict[str, str]) -> None:
    typed = headers | {"Content-Type": "application/x-protobuf"}
    status, reply = server.request("POST", "/v1/traces", body, typed)
    if status != 200:
        raise RuntimeError(f"{status}: {reply!r}")


def send(server: Server, bodies: Bodies, headers: dict[str, str]) -> None:
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(pool.map(lambda each: send_one(server, each[0], headers), bodies))


def spans_a_second(server: Misstep, key: dict[str, str], bodies: Bodies) -> float:
    before, started = server.settle(key)["spans"], time.perf_counter()
    send(server, bodies, key)
    spans = server.settle(key, 3600, _POLL_SECONDS)["spans"] - before
    seconds = time.perf_counter() - started
    if spans != sum(count for _, count in bodies):
        raise RuntimeError(f"Misstep stored {spans} spans, which is not what was sent")
    return float(spans / seconds)


def time_misstep(warm_up: Bodies, bodies: Bodies, options: argparse.Namespace) -> float:
    with scratch_misstep(options) as server:
        key = server.new_key("default")
        if options.personal:
            masking = {"form": "masking", "masked": ["email", "phone", "national_id", "card"]}
            post_form(sign_in(server), f"{server.url}/p/1/data", masking)
        send(server, warm_up, key)
        server.settle(key)
        empty = _stored_bytes(server)
        rate = spans_a_second(server, key, bodies)
        size = (_stored_bytes(server) - empty) / sum(count for _, count in bodies)
        print(f"{size:,.0f} bytes a span on disk, indexes included")
        return rate


def _stored_bytes(server: Misstep) -> int:
    """Without the inbox, whose room is used again and again."""
    if url := server.environment.get("DATABASE_URL"):
        with psycopg.connect(url) as database:
            size = (
                "pg_database_size(current_database()) - pg_total_relation_size('tracing_inboxrow')"
            )
            return int(next(database.execute(f"SELECT {size}"))[0])
    with closing(sqlite3.connect(server.folder / "data" / "misstep.sqlite3")) as file:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(file.execute(query).fetchone()[0])


def time_mlflow(warm_up: Bodies, bodies: Bodies, options: argparse.Namespace) -> float:
    with ExitStack() as stack:
        folder, store = Path(stack.enter_context(tempfile.TemporaryDirectory())), "sqlite:///db"
        if options.postgres:
            url = stack.enter_context(scratch_database(options.postgres))
            store = f"postgresql+psycopg2://{url.partition('://')[2]}"
        server = stack.enter_context(running_mlflow(folder, options.mlflow, store))
        experiment = {"x-mlflow-experiment-id": "0"}
        send(server, warm_up, experiment)
        started = time.perf_counter()
        send(server, bodies, experiment)
        return sum(count for _, count in bodies) / (time.perf_counter() - started)


def requests_for(traces: int, seed: int, batch: int, varied: bool = False) -> Bodies:
    write = varied_prose if varied else otlp_load.prose
    spans = otlp_load.generate(traces, seed, 1, time.time(), write)
    return list(otlp_load.batches(spans, batch) if batch else otlp_load.one_trace_each(spans))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlflow", help="the mlflow executable, in an environment of its own")
    parser.add_argument("--traces", type=int, default=5000)
    parser.add_argument("--batch", type=int, default=512, help="spans a request; 0 for one trace")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--varied", action="store_true", help="a vocabulary of 50,000 words")
    parser.add_argument("--personal", action="store_true", help="mask personal data too")
    add_stack_options(parser)
    options = parser.parse_args()
    warm_up = requests_for(100, options.seed + 1000, 64)
    bodies = requests_for(options.traces, options.seed, options.batch, options.varied)
    contenders = {"Misstep": time_misstep} | ({"MLflow": time_mlflow} if options.mlflow else {})
    rates = defaultdict(list)
    for _ in range(options.rounds):
        for name, measure in contenders.items():
            rates[name].append(measure(warm_up, bodies, options))
    print(f"{sum(count for _, count in bodies):,} spans in {len(bodies):,} requests")
    medians = {name: statistics.median(found) for name, found in rates.items()}
    for name, found in rates.items():
        print(f"{name}: {medians[name]:,.0f} spans/s ({min(found):,.0f} to {max(found):,.0f})")
    if options.mlflow:
        print(f"Ratio: {medians['Misstep'] / medians['MLflow']:.1f}")


if __name__ == "__main__":
    main()
