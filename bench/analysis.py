"""How analysis grows with a trace's length, and how quickly `misstep analyze` starts and runs."""

import argparse
import gzip
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.servers import MISSTEP
from misstep.cli.verdicts import diagnose
from tracing.analysis.formats import transcript


def long_run(steps: int) -> dict[str, Any]:
    """Turns of four calls and an answer, with errors, made-up values and false claims."""
    messages: list[Any] = []
    for n in range(steps // 2):
        order = f"SO-{1_000_000 + n}"
        if n % 5 == 0:
            messages.append(
                {"role": "user", "content": f"Please check order {order} and the next ones."}
            )
        if n % 5 == 4:
            text = (
                f"I've refunded ${n * 3 + 0.37} for {order}. It arrives at {n % 24}:{n % 50 + 10}."
            )
            messages += [{"role": "assistant", "content": text}] * 2
            continue
        name = "issue_refund" if n % 15 == 3 else "get_order"
        call = {
            "id": f"c{n}",
            "function": {"name": name, "arguments": json.dumps({"order_id": order})},
        }
        found = {"order_id": order, "total": n + 0.5, "next": f"SO-{1_000_001 + n}", "at": "09:30"}
        result = {"error": "timed out"} if n % 7 == 6 else found
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{n}", "content": json.dumps(result)})
    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
    return {
        "messages": messages,
        "tools": [{"name": name, "parameters": schema} for name in ("get_order", "issue_refund")],
    }


def best_of_five(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def time_command(documents: list[Any]) -> float:
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(json.dumps(each | {"id": n}) + "\n" for n, each in enumerate(documents))
        file.flush()
        command = [*MISSTEP, "analyze", "--json", file.name]
        return best_of_five(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True))


def time_analysis(steps: int) -> float:
    span = transcript.to_span(long_run(steps))
    return best_of_five(lambda: diagnose([span])) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--runs", type=Path, help="gzipped JSON Lines of transcripts, to run ten times over"
    )
    options = parser.parse_args()
    per_step = {steps: time_analysis(steps) for steps in (10, 1000, 10_000)}
    for steps, seconds in per_step.items():
        print(f"{steps:6,} steps: {seconds * 1e6:4.0f} µs a step, {seconds / per_step[10]:.1f} x")
    print(f"misstep analyze, one short run: {time_command([long_run(10)]):.2f} s")
    if options.runs:
        documents = (
            list(map(json.loads, gzip.decompress(options.runs.read_bytes()).splitlines())) * 10
        )
        print(f"misstep analyze: {len(documents) / time_command(documents):,.0f} runs a second")


if __name__ == "__main__":
    main()
