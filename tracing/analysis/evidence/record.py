"""A trace, with the readings of it that detectors share. Each is worked out once."""

from collections import defaultdict
from functools import cached_property
from itertools import islice

from tracing.analysis.evidence import phrases
from tracing.analysis.evidence.actions import Effect, effect_of, name_words
from tracing.analysis.evidence.results import Result, Status, read_result
from tracing.analysis.jsontext import name_of
from tracing.analysis.trace import Call, Entry, Gap, Trace

# How many later calls are searched for a recovery. It keeps the work linear.
_RECOVERY_WINDOW = 100
_CONTENT_GAPS = {Gap.NO_CONTENT, Gap.DROPPED_ATTRIBUTES, Gap.PROVIDER_HISTORY}


class Evidence:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._results: dict[Call, Result] = {}

    @property
    def sees_everything(self) -> bool:
        """Whether all that the model was given is in the trace."""
        return self.trace.gaps.isdisjoint(_CONTENT_GAPS)

    def result(self, call: Call) -> Result:
        if call not in self._results:
            self._results[call] = read_result(call)
        return self._results[call]

    def effect(self, call: Call) -> Effect:
        tool = call.tool
        if tool and tool.requires_confirmation:
            return Effect.WRITE
        return effect_of(call.name, tool.description[:80] if tool else "")

    @cached_property
    def answers(self) -> list[tuple[Entry, str, list[Call]]]:
        """Each reply in this trace that calls no tool: its text, and its turn's calls before it."""
        found = []
        for entry in self.trace.conversation:
            step = entry.step
            if step and entry.message.role == "assistant" and (text := answer_in(entry)):
                calls = entry.turn.calls[-_RECOVERY_WINDOW:]
                before = [c for c in calls if not c.asked_at or c.asked_at.order < step.order]
                found.append((entry, text, before))
        return found

    def is_recovered(self, call: Call, arguments_at_fault: bool = False) -> bool:
        """Whether a later call succeeded at what this one set out to do."""
        same_tool = self._calls_by_tool[call.name]
        start = self._place_among_same_tool[call] + 1
        for later in same_tool[start : start + _RECOVERY_WINDOW]:
            if self._worked(later, call) and same_goal(call, later, arguments_at_fault):
                return True
        return self._replaced(call)

    def _worked(self, later: Call, failed: Call) -> bool:
        if later.request is not None and later.request is failed.request:
            return False  # asked for together, so it is no answer to the failure
        status = self.result(later).status
        if status is Status.UNKNOWN:
            return later.run is not None
        if status is Status.REFUSAL:
            return later.signature != failed.signature and self.effect(later) is Effect.READ
        return status is not Status.FAULT

    def _replaced(self, call: Call) -> bool:
        """Another tool did the job, and the agent went on to answer."""
        answer = answer_in(call.turn.replies[-1]) if call.turn.replies else None
        if not answer or phrases.says("reply", "admits_failure", answer):
            return False
        subject = set(name_words(call.name)[1:])
        is_write = self.effect(call) is Effect.WRITE
        following = self.trace.calls[call.position + 1 : call.position + 1 + _RECOVERY_WINDOW]
        return any(
            later.turn is call.turn
            and later.name != call.name
            and (self.effect(later) is Effect.WRITE) == is_write
            and self.result(later).status is Status.SUCCESS
            and self._worked(later, call)
            and (subject & set(name_words(later.name)[1:]) or _same_values(call, later))
            for later in following
        )

    @cached_property
    def _calls_by_tool(self) -> dict[str, list[Call]]:
        calls = defaultdict(list)
        for call in self.trace.calls:
            calls[call.name].append(call)
        return calls

    @cached_property
    def _place_among_same_tool(self) -> dict[Call, int]:
        return {call: n for calls in self._calls_by_tool.values() for n, call in enumerate(calls)}


def answer_in(reply: Entry) -> str | None:
    """What a reply tells the user, if it ends the turn. Some frameworks answer through a tool."""
    if not reply.calls:
        return reply.message.text
    last = reply.calls[-1]
    if last.name not in phrases.words("tool", "answers"):
        return None
    return "\n".join(map(name_of, (last.parsed_arguments or {}).values()))


def same_goal(failed: Call, later: Call, arguments_at_fault: bool) -> bool:
    before, after = failed.parsed_arguments, later.parsed_arguments
    if before is None or after is None:
        return True
    shared = before.keys() & after.keys()
    changed = [key for key in shared if str(before[key]) != str(after[key])]
    if arguments_at_fault:
        asked = failed.turn.request
        pairs = ((str(before[key]), str(after[key])) for key in changed if _identifies(before[key]))
        if any(
            old in asked and new in asked and old not in new and new not in old
            for old, new in pairs
        ):
            return False  # the user asked for both, so the second is no correction of the first
        return later.turn is failed.turn or len(changed) <= max(1, len(shared) // 2)
    # A reworded query is the same goal; another order number is not.
    return not any(_identifies(before[key]) and _identifies(after[key]) for key in changed) and (
        later.turn is failed.turn or not changed
    )


def _identifies(value: object) -> bool:
    text = str(value)
    return " " not in text and sum(map(str.isdigit, islice(text, 64))) >= 3


def _same_values(failed: Call, later: Call) -> bool:
    before = {str(value) for value in (failed.parsed_arguments or {}).values()}
    return bool(before) and before <= {str(v) for v in (later.parsed_arguments or {}).values()}
