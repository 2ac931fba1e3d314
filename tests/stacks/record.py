"""Rewrite tests/fixtures/recorded: `python -m tests.stacks.record [stack ...]`."""

import gzip
import json
import re
import shutil
import sys
import sysconfig
from collections import Counter
from itertools import islice
from typing import NamedTuple

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.stacks import environments, scripts, stacks
from tests.stacks.notes import note
from tests.support.scripted_model import PostHandler, serving

ROOT = environments.HERE.parent.parent
RECORDED = ROOT / "tests" / "fixtures" / "recorded"
LOCAL_PATHS = re.compile("|".join(re.escape(f"{p}/") for p in (ROOT, sysconfig.get_path("stdlib"))))
CLIENTS = ["openai", "anthropic", "ai", "@ai-sdk/openai", "@ai-sdk/anthropic", "opentelemetry-sdk"]
FRAMEWORKS = {
    "openinference-langgraph": ["langchain", "langchain-openai", "langgraph"],
    "openinference-openai-agents": ["openai-agents"],
    "openinference-smolagents": ["smolagents"],
    "pydantic-ai": ["pydantic-ai-slim"],
}


class Request(NamedTuple):
    transport: dict
    body: bytes
    suffix: str
    traces: dict[str, int]  # when each trace in the body starts


def walk(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from walk(child)


def read_protobuf(body, is_logs):
    export = (ExportLogsServiceRequest if is_logs else ExportTraceServiceRequest).FromString(body)
    starts = []
    for message in walk(export):
        for field, value in message.ListFields():
            if isinstance(value, str):
                setattr(message, field.name, LOCAL_PATHS.sub("/app/", value))
        if message.DESCRIPTOR.name == "Span":
            starts.append((message.trace_id.hex(), message.start_time_unix_nano))
        elif message.DESCRIPTOR.name == "LogRecord":
            starts.append((message.trace_id.hex(), message.observed_time_unix_nano))
    return export.SerializeToString(), dict(starts)


def read_json(body):
    return LOCAL_PATHS.sub("/app/", body.decode()).encode(), {
        span["traceId"]: int(span["startTimeUnixNano"])
        for resource in json.loads(body)["resourceSpans"]
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    }


def recorder(requests):
    class Handler(PostHandler):
        def received(self, body):
            kind, encoding = self.headers["Content-Type"], self.headers["Content-Encoding"]
            body = gzip.decompress(body) if encoding == "gzip" else body
            is_json, is_logs = "json" in kind, self.path.endswith("/logs")
            body, traces = read_json(body) if is_json else read_protobuf(body, is_logs)
            transport = {"url_path": self.path, "content_type": kind, "content_encoding": encoding}
            suffix = ".logs" * is_logs + (".json" if is_json else ".pb")
            requests.append(Request(transport, body, suffix, traces))
            self.answer(kind, b"{}" if is_json else b"")

    return serving(Handler)


def save(requests, stem):
    totals, seen, saved = Counter(request.suffix for request in requests), Counter(), []
    for request in requests:
        seen[request.suffix] += 1
        number = f".{seen[request.suffix]}" if totals[request.suffix] > 1 else ""
        file = f"{stem}{number}{request.suffix}"
        (RECORDED / file).write_bytes(request.body)
        saved.append({"file": file, **request.transport})
    return saved


def ground_truth(replies):
    return {
        "model_calls": len(replies),
        "tool_calls_requested": [call for reply in replies for call in reply.calls],
        "input_tokens": sum(reply.usage.input for reply in replies),
        "output_tokens": sum(reply.usage.output for reply in replies),
        "cached_input_tokens": sum(reply.usage.cache_read for reply in replies),
    }


def record(name, variant, scenario):
    """Run one script, save its requests, and yield a manifest line for each turn."""
    stack, turns, requests = stacks.STACKS[name], stacks.turns_of(variant, scenario), []
    session_id = f"session-{name}-{variant}-{scenario}"
    with recorder(requests) as url:
        reports, served = stacks.run(stack, variant, turns, session_id, url, "unused")
    starts = {trace: start for request in requests for trace, start in request.traces.items()}
    versions, remaining = environments.versions(stack.pins), iter(served)
    packages = sorted({*stacks.set_up(stack).packages, *CLIENTS, *FRAMEWORKS.get(name, [])})
    for turn, report, trace_id in zip(turns, reports, sorted(starts, key=starts.get), strict=True):
        own = [request for request in requests if trace_id in request.traces]
        truth = ground_truth(list(islice(remaining, len(turn.replies)))) | report
        yield {
            "client": name,
            "scenario": turn.scenario,
            "variant": variant,
            "trace_id": trace_id,
            "packages": {package: versions[package] for package in packages if package in versions},
            "requests": save(own, f"{name}/{variant}-{turn.scenario}"),
            "ground_truth": truth | {"user_message": turn.question, "session_id": session_id},
        }


def record_stack(name):
    shutil.rmtree(RECORDED / name, ignore_errors=True)
    (RECORDED / name).mkdir(parents=True)
    for variant in stacks.STACKS[name].variants:
        # A conversation of two turns holds both scenarios already.
        for scenario in ["invalid_argument"] if "multiturn" in variant else scripts.SCENARIOS:
            print(name, variant, scenario, flush=True)
            yield from record(name, variant, scenario)


def main(names):
    manifest = RECORDED / "manifest.jsonl"
    text = manifest.read_text("utf-8") if manifest.exists() else ""
    lines = [json.loads(line) for line in text.splitlines()]
    for name in names:
        lines = [line for line in lines if line["client"] != name] + list(record_stack(name))
        write_manifest(manifest, lines)


def write_manifest(path, lines):
    with path.open("w", encoding="utf-8") as file:
        for line in sorted(lines, key=lambda line: line["client"]):
            noted = line | {"note": note(line["client"], line["variant"])}
            print(json.dumps(noted, ensure_ascii=False), file=file)


if __name__ == "__main__":
    main(sys.argv[1:] or stacks.STACKS)
