"""Spans a second, Misstep beside MLflow, on the same requests in one run.

Misstep's clock runs from the first request until nothing is pending: every trace is stored,
indexed and diagnosed. MLflow stores before it answers, so its clock stops at the last answer.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from bench import otlp_load
from bench.servers import Server, running_misstep, running_mlflow, scratch_database

Bodies = list[tuple[bytes, int]]

_CONNECTIONS = 4


def send(server: Server, bodies: Bodies, headers: dict[str, str]) -> None:
    def post(body: bytes) -> None:
        typed = headers | {"Content-Type": "application/x-protobuf"}
        status, reply = server.request("POST", "/v1/traces", body, typed)
        if status != 200:
            raise RuntimeError(f"{status}: {reply!r}")

    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(pool.map(post, [body for body, _ in bodies]))


def time_misstep(warm_up: Bodies, bodies: Bodies, options: argparse.Namespace) -> float:
    with ExitStack() as stack:
        folder, environment = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        if options.postgres:
            environment["DATABASE_URL"] = stack.enter_context(scratch_database(options.postgres))
            environment["MISSTEP_BROKER_URL"] = options.redis
        server = stack.enter_context(running_misstep(folder, environment))
        key = server.new_key("bench")
        send(server, warm_up, key)
        before = server.settle(key)["spans"]
        started = time.perf_counter()
        send(server, bodies, key)
        spans = server.settle(key, seconds=3600)["spans"] - before
        seconds = time.perf_counter() - started
        if spans != sum(count for _, count in bodies):
            raise RuntimeError(f"Misstep stored {spans} spans, which is not what was sent")
        return float(spans / seconds)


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


def requests_for(traces: int, seed: int, batch: int) -> Bodies:
    spans = otlp_load.generate(traces, seed, days=1, end=time.time())
    return list(otlp_load.batches(spans, batch) if batch else otlp_load.one_trace_each(spans))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlflow", help="the mlflow executable, in an environment of its own")
    parser.add_argument("--traces", type=int, default=5000)
    parser.add_argument("--batch", type=int, default=512, help="spans a request; 0 for one trace")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--postgres", help="a PostgreSQL URL, on which databases may be made")
    parser.add_argument("--redis", default="", help="a Redis URL, for use with --postgres")
    options = parser.parse_args()
    warm_up = requests_for(100, options.seed + 1000, 64)
    bodies = requests_for(options.traces, options.seed, options.batch)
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
