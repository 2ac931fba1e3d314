"""Set up and run `misstep regress`."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec

from badcases.replay import agents, attempt, estimate
from badcases.replay.candidate import Candidate
from badcases.replay.case import Case
from badcases.replay.from_trace import case_from, replayable_finding
from badcases.replay.gate import can_rerun, run_gate
from badcases.replay.judge import Judge, settled
from badcases.replay.junit import junit_xml
from badcases.replay.play import play
from badcases.replay.report import Report, in_english
from badcases.replay.runner import Player, Runner
from badcases.replay.setfile import SetFile, read_set
from misstep.cli.reading import FileReader, for_each_trace
from misstep.cli.remote import Remote
from misstep.cli.summary import print_summary
from misstep.cli.terminal import (
    CountingRunner,
    client_for,
    describe,
    read_file,
    say,
    show_progress,
)
from tracing.analysis import jsontext
from tracing.analysis.diagnosis import analyse
from tracing.analysis.formats import chat
from tracing.analysis.limits import BadInputError
from tracing.analysis.masking import Masker
from tracing.analysis.project import ProjectFacts
from tracing.analysis.tool_check import read_definitions
from tracing.analysis.trace import Trace
from tracing.analysis.validation import checked
from tracing.analysis.wire.documents import parse_body, parse_text

# A tool or an argument may have that name too, but not as a file's first key.
_MARK_OF_A_SET = re.compile(rb'"set_format"\s*:\s*\d')
_START_OF_A_SET = re.compile(rb'\W*\{\s*"set_format"')
_EXIT_CODES = {"passed": 0, "failed": 1, "could_not_run": 2}


@dataclass
class Options:
    path: Path | None
    set_name: str | None
    model_url: str | None
    model: str
    concurrency: int
    timeout: float
    endpoint: str | None
    agent: str | None
    live_tools: tuple[str, ...]
    agent_url: str | None
    prompt: Path | None
    tools: Path | None
    settings: tuple[str, ...]
    judge_url: str | None
    judge_model: str
    label: str
    baseline: Path | None
    max_calls: int
    estimate: bool
    report: Path | None
    attempts: Path | None
    junit: Path | None


def regress_set(options: Options) -> int:
    _check(options)
    candidate = _candidate(options)
    name = options.set_name or (options.path.stem if options.path else "")
    if options.endpoint:
        report = Remote().run(
            name, options.endpoint, candidate, options.max_calls, options.estimate
        )
    else:
        report = _run_here(options, candidate)
    show_progress(None)
    if report is None:
        return 0
    print_summary(report)
    if options.report:
        options.report.write_bytes(
            msgspec.json.format(msgspec.json.encode(in_english(report))) + b"\n"
        )
    if options.junit:
        options.junit.write_bytes(junit_xml(report, name))
    return _EXIT_CODES[report.outcome]


def _check(options: Options) -> None:
    if bool(options.path) == bool(options.set_name):
        raise BadInputError("give a FILE or --set, but not both")
    targets = (options.model_url, options.endpoint, options.agent, options.agent_url)
    if sum(map(bool, targets)) != 1:
        raise BadInputError("give one of --model-url, --agent, --agent-url and --endpoint")
    if options.endpoint and (options.path or options.baseline or options.attempts):
        raise BadInputError("--endpoint runs a --set on the server, with its baseline and attempts")
    if bool(options.judge_url) != bool(options.judge_model):
        raise BadInputError("give --judge-url and --judge-model together")
    if options.endpoint and options.judge_url:
        raise BadInputError("--endpoint runs on the server, where the project's judge answers")
    for path in filter(None, (options.report, options.attempts, options.junit)):
        if options.path and path.resolve() == options.path.resolve():
            raise BadInputError(f"{path} is the input, and would be overwritten")
        path.parent.mkdir(parents=True, exist_ok=True)


def _candidate(options: Options) -> Candidate:
    prompt = read_file(options.prompt, parse_text) if options.prompt else None
    if prompt == "":
        raise BadInputError(f"{options.prompt}: the prompt is empty")
    pairs = [setting.partition("=") for setting in options.settings]
    if not all(name and equals for name, equals, _ in pairs):
        raise BadInputError("write each --setting as NAME=VALUE")
    tools = (
        read_file(options.tools, lambda body: read_definitions(parse_body(body)))
        if options.tools
        else []
    )
    fields = {
        "target": options.agent or "",  # an address may hold a secret, and reports are committed
        "is_agent": bool(options.agent or options.agent_url),
        "label": options.label,
        "prompt": prompt,
        "model": options.model,
        "settings": {name: jsontext.parsed(value) for name, _, value in pairs},
        "tools": [chat.write_tool(each) | chat.write_tool_facts(each) for each in tools],
    }
    return checked(fields, Candidate)


def _run_here(options: Options, candidate: Candidate) -> Report | None:
    baseline, problem = None, ""
    if options.path:
        found, problem = _read_cases(options.path)
    else:
        found, baseline = Remote().download(options.set_name or "")
    if options.baseline:
        baseline = read_file(options.baseline, lambda body: checked(parse_body(body), Report))
    reruns = baseline is not None and can_rerun(baseline.candidate, candidate)
    player = _with_judge(_player(options, found.tuning), options)
    say(describe(estimate.of_run(found.cases, candidate, reruns)))
    if options.estimate:
        return None
    runner = CountingRunner(player, 1 if options.agent else options.concurrency)
    report = run_gate(found.cases, candidate, runner, baseline, reruns)
    if problem and report.outcome == "passed":
        report.outcome, report.problem = "could_not_run", problem
    if options.attempts:
        _write_attempts(runner, options.attempts)
    return report


def _read_cases(path: Path) -> tuple[SetFile, str]:
    """With what keeps a pass from counting, if any of the file was left out."""
    with path.open("rb") as stream:
        is_set = _START_OF_A_SET.match(stream.peek().replace(b"\0", b"")) or any(
            _MARK_OF_A_SET.search(line.replace(b"\0", b"")) for line in stream
        )
    if is_set:
        return read_file(path, lambda body: read_set(parse_body(body))), ""
    reader, unusable = FileReader([path], Masker()), []

    def case_of(trace: Trace) -> Case | None:
        verdict = analyse(trace)
        finding = replayable_finding(trace, verdict)
        chain = verdict.chain_of(finding) if finding else []
        if apart := {each.kind for each in verdict.findings if each.stands and each not in chain}:
            say(f"{trace.id}: only one failure is gated, not {', '.join(sorted(apart))}.")
        try:
            return case_from(trace, finding, ProjectFacts()) if finding else None
        except BadInputError as error:
            say(f"{trace.id}: {error}")
            unusable.append(trace.id)
            return None

    results = for_each_trace(reader.spans(), case_of)
    cases = list(filter(None, results))
    if not cases:
        raise BadInputError(f"{path}: holds no set, and no failing trace that can be replayed")
    if healthy := len(results) - len(cases) - len(unusable):
        say(f"Traces left out because no failure was found in them: {healthy:,}.")
    is_partial = reader.exit_code() or unusable
    return SetFile(set_format=1, cases=cases), "Part of the file was not run." if is_partial else ""


def _player(options: Options, facts: ProjectFacts) -> Player:
    if options.model_url:
        model = client_for(
            options.model_url, "MISSTEP_MODEL_KEY", options.timeout, options.max_calls
        )
        return lambda trial: play(trial, model.complete, facts)
    if options.agent_url:
        client = client_for(
            options.agent_url, "MISSTEP_AGENT_KEY", options.timeout, options.max_calls
        )
        agent = agents.over_http(client)
    else:
        agent = _imported_agent(options.agent or "", options.live_tools)
    return lambda trial: agents.play_agent(trial, agent, facts)


def _with_judge(player: Player, options: Options) -> Player:
    if not options.judge_url:
        return player
    try:
        client = client_for(
            options.judge_url, "MISSTEP_JUDGE_KEY", options.timeout, options.max_calls
        )
    except BadInputError as error:
        raise BadInputError(f"--judge-url: {error}") from None
    judge = Judge(client.complete, options.judge_model)
    return lambda trial: settled(trial, player(trial), judge)


def _imported_agent(name: str, live_tools: tuple[str, ...]) -> agents.Agent:
    sys.path.insert(0, str(Path.cwd()))
    try:
        run_task: Callable[..., Any] = resolve_name("misstep_sdk:run_task")
        function = resolve_name(name)
    except (Exception, SystemExit) as error:
        raise BadInputError(f"--agent {name} cannot be loaded: {error!r}") from None
    return lambda task: run_task(function, task, live_tools)


def _write_attempts(runner: Runner, path: Path) -> None:
    made = ({"key": key} | attempt.as_json(each) for key, each in runner.attempts.items())
    path.write_bytes(msgspec.json.Encoder().encode_lines(made))
