from collections.abc import Iterator

from tracing.analysis.detectors.base import Detector, Sighting, Wording, at_reply
from tracing.analysis.evidence import phrases
from tracing.analysis.evidence.actions import Effect, sentences
from tracing.analysis.evidence.record import Evidence
from tracing.analysis.evidence.results import Status
from tracing.analysis.evidence.values import Sources, Value, values_in
from tracing.analysis.layers import Layer
from tracing.analysis.text import gettext_noop
from tracing.analysis.trace import Call, Entry

_TITLE = gettext_noop("The answer makes up what %(tool)s did not return")
AFTER_EMPTY = Wording(
    _TITLE,
    gettext_noop(
        "%(tool)s returned nothing, yet the answer gives %(value)s, which is nowhere in the "
        "conversation."
    ),
)
AFTER_ERROR = Wording(
    _TITLE,
    gettext_noop(
        "%(tool)s failed, yet the answer gives %(value)s, which is nowhere in the conversation."
    ),
)


def detect(evidence: Evidence) -> Iterator[Sighting]:
    if not evidence.sees_everything:
        return
    sources, read_up_to = Sources(), 0
    unread = sorted(evidence.trace.steps, key=lambda step: -step.order)
    for entry, text, calls in evidence.answers:
        barren = [call for call in calls if _left_a_hole(evidence, call)]
        if not barren or not (stated := _stated_values(text)):
            continue
        for earlier in evidence.trace.conversation[read_up_to : entry.position]:
            _add_source(sources, earlier)
        read_up_to = entry.position
        while unread and entry.step and unread[-1].order < entry.step.order:
            if (step := unread.pop()).type in ("tool", "retrieval", "memory"):
                sources.add(step.output or "")
        # Amounts and dates may be worked out from whatever the other calls returned.
        only_ids = len(barren) < len(calls)
        for value in stated:
            if (value.type == "id" or not only_ids) and not sources.holds(value):
                call = barren[-1]
                yield Sighting(
                    at_reply(entry),
                    AFTER_ERROR if evidence.result(call).is_error else AFTER_EMPTY,
                    values={"tool": call.name, "value": value.text},
                    offending=value.text,
                    follows=call,
                )
                break


def _left_a_hole(evidence: Evidence, call: Call) -> bool:
    result = evidence.result(call)
    if result.status is Status.EMPTY:
        return evidence.effect(call) is not Effect.WRITE
    return result.is_error and not evidence.is_recovered(call, arguments_at_fault=True)


def _stated_values(answer: str) -> list[Value]:
    if not any(map(str.isdigit, set(answer))) or phrases.says("reply", "admits_failure", answer):
        return []
    return [
        value
        for sentence in sentences(answer)
        if not phrases.says("reply", "example", sentence)
        for value in values_in(sentence)
    ]


def _add_source(sources: Sources, entry: Entry) -> None:
    # The model's earlier words count too: a value is made up once, where it first appears.
    sources.add(entry.message.text or "")
    for request in entry.message.requests:
        sources.add(request.arguments or "")


DETECTOR = Detector(
    kind="fabricated_result",
    layer=Layer.GROUNDING,
    name=gettext_noop("Fabricated result"),
    fires_when=gettext_noop(
        "A lookup comes back empty or fails, and the answer gives an id, amount or date that is "
        "nowhere in the conversation."
    ),
    quiet_when=gettext_noop(
        "The answer says that nothing was found, or gives the value as an example."
    ),
    detect=detect,
)
