"""What `misstep minimize` works out and prints."""

import sys
from pathlib import Path

import click

from badcases.replay import estimate
from badcases.replay.case import Case, Repro, prompt_of
from badcases.replay.exports import FORMATS
from badcases.replay.from_trace import case_from
from badcases.replay.minimiser import minimise
from badcases.replay.pieces import measure
from badcases.replay.play import play
from misstep.cli.reading import FileReader, for_each_trace, printable
from misstep.cli.terminal import CountingRunner, client_for, describe, say, show_progress
from tracing.analysis.diagnosis import analyse
from tracing.analysis.findings import Verdict
from tracing.analysis.formats import messages
from tracing.analysis.limits import BadInputError
from tracing.analysis.masking import Masker
from tracing.analysis.project import ProjectFacts
from tracing.analysis.text import excerpt
from tracing.analysis.trace import Trace

_RESULTS = {
    "unverified": "Unverified: cut down with no model. Give --model-url to replay and shrink it.",
    "reproduced": "Reproduced in {shown} of {samples} fresh attempts, after {calls} model calls.",
    "not_reproduced": "Not reproduced: {shown} of {samples} attempts of the original request.",
    "inconclusive": "Inconclusive: {shown} of {samples} attempts.",
}


def minimize_file(
    path: Path,
    trace_id: str | None,
    model_url: str | None,
    model: str,
    timeout: float,
    concurrency: int,
    max_calls: int,
    export: str | None,
) -> int:
    facts, reader = ProjectFacts(), FileReader([path], Masker())
    found = _first_failing(reader, trace_id)
    if found is None:
        if reader.exit_code() == 2:  # nothing could be read, and the reader has said why
            return 2
        say("No trace there has a failure, so there is nothing to minimise.")
        return 1
    trace, verdict = found
    case = case_from(trace, verdict.main_finding, facts)
    for request in (case.request, case.repro.request) if model else ():
        request["model"] = model
    if model_url:
        client = client_for(model_url, "MISSTEP_MODEL_KEY", timeout, max_calls)
        say(describe(estimate.of_minimising(case, max_calls)))
        runner = CountingRunner(lambda trial: play(trial, client.complete, facts), concurrency)
        case.minimal = minimise(case, runner, facts, max_calls)
        show_progress(None)
    if export:
        sys.stdout.buffer.write(FORMATS[export](case).encode())
        say(_result(case.repro))
    else:
        _print(trace.id, case)
    return 2 if case.repro.result == "inconclusive" and not case.repro.samples else 0


def _first_failing(reader: FileReader, trace_id: str | None) -> tuple[Trace, Verdict] | None:
    """One that has recovered will do, if none has failed."""
    first: dict[str, str] = {}

    def keep(trace: Trace) -> tuple[Trace, Verdict] | None:
        verdict = analyse(trace)
        # Transcripts come here in the file's order, so only the first of each outcome can win.
        is_later = (
            trace.is_transcript
            and verdict.main_finding
            and first.setdefault(verdict.outcome, trace.id) != trace.id
        )
        return (trace, verdict) if verdict.main_finding and not is_later else None

    spans = (span for span in reader.spans() if trace_id in (None, span.trace_id))
    results = for_each_trace(spans, keep)
    if trace_id and not results:
        raise BadInputError(f"no trace there has the id {trace_id}")
    return min(filter(None, results), key=lambda each: not each[1].root_cause, default=None)


def _result(repro: Repro) -> str:
    said = _RESULTS[repro.result]
    counts = {"shown": repro.shown, "samples": repro.samples, "calls": repro.model_calls}
    return f"{said.format(**counts)} {repro.problem}".strip()


def _print(trace_id: str, case: Case) -> None:
    assert case.failure
    repro, lines = case.repro, prompt_of(case.request).split("\n")
    before, after = measure(case.request), measure(repro.request)
    said = [f"{trace_id}: {case.failure.kind}. {case.failure.evidence}", _result(repro)]
    if case.needs_agent:
        said.append(
            "The fix belongs in the agent's code, which a replay of the model does not run."
        )
    said += ["", f"{'':14}{'before':>9}{'after':>9}"]
    for name, old, new in zip(before._fields, before, after, strict=True):
        said.append(f"{name.replace('_', ' '):14}{old:9,}{new:9,}")
    if repro.needed_lines:
        said += ["", "The failure needs these lines of the prompt:"]
        said += [f"{number:5}  {lines[number - 1]}" for number in repro.needed_lines]
    said += ["", "The request, in short; --json prints it whole:"]
    for message in messages.read_all(repro.request["messages"]):
        calls = "".join(f" {asked.name}({asked.arguments})" for asked in message.requests)
        said.append(f"  {message.role:10}{excerpt((message.text or '') + calls, 400)}")
    if tools := repro.request.get("tools"):
        said.append(f"  {'tools':10}{', '.join(tool['function']['name'] for tool in tools)}")
    click.echo("\n".join(map(printable, said)))
