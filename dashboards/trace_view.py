"""Arrange an opened trace for its page: the waterfall, one step, and the conversation."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from tracing.analysis.declared import extra_facts
from tracing.analysis.evidence.results import Result, read_result
from tracing.analysis.evidence.schemas import Violation, check_arguments
from tracing.analysis.findings import Finding
from tracing.analysis.pricing import spend_of
from tracing.analysis.text import excerpt
from tracing.analysis.trace import Call, Entry, Step
from tracing.costs import Prices
from tracing.traces import Opened

STEPS_AT_ONCE = 100
MESSAGES_AT_ONCE = 40
_CALLS_SHOWN = 50
_RECENT_INPUT = 3


@dataclass
class Window:
    """The part of a long list that is shown."""

    start: int
    stop: int
    total: int

    @classmethod
    def around(cls, position: int, size: int, total: int) -> "Window":
        start = max(0, min(position - size // 2, total - size))
        return cls(start, min(start + size, total), total)

    @property
    def after(self) -> int:
        return self.total - self.stop


@dataclass
class Bar:
    step: Step
    left: float  # per cent of the trace's length
    width: float
    finding: Finding | None

    @property
    def label(self) -> str:
        """Model spans all have one name, so what the model did tells them apart better."""
        output = self.step.model.output if self.step.model else None
        if output and output.requests:
            return excerpt("→ " + ", ".join(request.name for request in output.requests), 80)
        return excerpt(output.text if output and output.text else self.step.name, 80)

    @property
    def indent(self) -> int:
        return min(self.step.depth, 8)


@dataclass
class CallView:
    call: Call
    findings: list[Finding]

    @cached_property
    def violations(self) -> list[Violation] | None:
        return check_arguments(self.call)

    @cached_property
    def result(self) -> Result:
        return read_result(self.call)

    @property
    def shown_as_returned(self) -> bool:
        run, shown = self.call.run, self.call.shown
        return bool(run and shown and run.output == shown.message.text)


@dataclass
class EntryView:
    entry: Entry
    findings: list[Finding]
    calls: list[CallView]
    more_calls: int

    @property
    def is_flagged(self) -> bool:
        findings = self.findings + [finding for call in self.calls for finding in call.findings]
        return any(finding.level == "failure" for finding in findings)


class TraceView:
    def __init__(self, opened: Opened) -> None:
        self._row, self.trace, self.verdict = opened.row, opened.trace, opened.verdict
        self._by_step: dict[str, list[Finding]] = defaultdict(list)
        self._by_call: dict[str, list[Finding]] = defaultdict(list)
        for finding in self.verdict.findings:
            self._by_step[finding.step_id].append(finding)
            self._by_call[finding.call_key].append(finding)

    @property
    def first_step(self) -> Step | None:
        """Where the page opens if nothing went wrong: on the model's last word."""
        models = self.trace.model_steps
        return models[-1][0] if models else next(iter(self.trace.steps), None)

    def bars(self, window: Window) -> list[Bar]:
        trace = self.trace
        length = trace.end_ns - trace.start_ns
        bars = []
        for step in trace.steps[window.start : window.stop]:
            timed = length > 0 and step.duration_ms is not None
            left = (step.start_ns - trace.start_ns) / length * 100 if timed else 0
            width = max((step.end_ns - step.start_ns) / length * 100, 0.8) if timed else 0
            findings = sorted(self._by_step[step.id], key=lambda f: f.level != "failure")
            bars.append(Bar(step, min(left, 99.2), width, next(iter(findings), None)))
        return bars

    def step_context(self, step: Step) -> dict[str, object]:
        context: dict[str, object] = {"step": step, "step_findings": self._by_step[step.id]}
        context["step_facts"] = extra_facts(step.facts).items()
        if step.model:
            context["step_cost"] = Prices(self._row.project_id).of(
                spend_of([step.model]), self._row.started_ms
            )
            messages = step.model.input
            reply = next(
                (
                    e
                    for e in self.trace.conversation
                    if e.step is step and e.message.role == "assistant"
                ),
                None,
            )
            context |= {
                "reply": self._entry(reply) if reply else None,
                "recent_input": messages[-_RECENT_INPUT:],
                "earlier_input": max(0, len(messages) - _RECENT_INPUT),
            }
        elif call := next((call for call in self.trace.calls if call.run is step), None):
            context["call"] = CallView(call, self._by_call[call.key])
        return context

    @cached_property
    def entries(self) -> list[Entry]:
        """A result is shown with its call, not as a message of its own."""
        return [e for e in self.trace.conversation if e.message.role != "tool" or not e.calls]

    def position_of(self, step: Step | None) -> int:
        for position, entry in enumerate(self.entries):
            if step and (entry.step is step or any(call.run is step for call in entry.calls)):
                return position
        return 0

    def news_after(self, earlier: "TraceView | None") -> Window:
        """The entries that the trace before this one in its session did not have already."""
        entries, start = self.entries, 0
        if earlier and self.trace.is_transcript:
            pairs = zip(entries, earlier.entries, strict=False)
            start = len(list(takewhile(lambda pair: pair[0].message == pair[1].message, pairs)))
        elif earlier:
            own = next((n for n, entry in enumerate(entries) if entry.step), len(entries))
            start = next(
                (n + 1 for n in reversed(range(own)) if entries[n].message.role != "user"), 0
            )
        return Window(start, min(start + MESSAGES_AT_ONCE, len(entries)), len(entries))

    def messages(self, window: Window) -> list[EntryView]:
        return [self._entry(entry) for entry in self.entries[window.start : window.stop]]

    def _entry(self, entry: Entry) -> EntryView:
        calls = [CallView(call, self._by_call[call.key]) for call in entry.calls]
        shown = [call for n, call in enumerate(calls) if n < _CALLS_SHOWN or call.findings]
        findings = self._by_step[entry.step.id] if entry.step else []
        own = [finding for finding in findings if not finding.call_key]
        return EntryView(entry, own, shown, len(calls) - len(shown))
