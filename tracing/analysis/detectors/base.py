"""What a detector is, and what it reports."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from tracing.analysis.evidence.record import Evidence
from tracing.analysis.findings import Level
from tracing.analysis.layers import Layer
from tracing.analysis.trace import Call, Entry, Step


class Wording(Struct, frozen=True):
    """Templates for the issue's title and the finding's sentence. Both may use `%(tool)s`.

    A title is shared by all of an issue's findings, so it holds no value from a conversation.
    """

    title: str
    sentence: str


class Place(Struct):
    """Where a detector saw something. With no step, it is in the history and is not filed."""

    step: Step | None
    entry: Entry | None = None
    call: Call | None = None

    @property
    def message_index(self) -> int | None:
        if self.call and self.entry is self.call.request:
            return self.call.message_index
        return self.entry.message_index if self.entry else None


def at_request(call: Call) -> Place:
    return Place(call.asked_at, call.request, call)


def at_result(call: Call) -> Place:
    return Place(call.answered_at, call.shown or call.request, call)


def at_reply(entry: Entry) -> Place:
    return Place(entry.step, entry)


class Sighting(Struct):
    place: Place
    wording: Wording
    reason: str = ""
    values: dict[str, str] = {}
    offending: str = ""
    level: Level = "failure"
    recovered: bool = False
    # The call whose failure or empty result led here, or the step that this one retries.
    follows: Call | Step | None = None


class Threshold(Struct, frozen=True):
    """A number that a project can change. A detector reads it with `evidence.threshold(name)`."""

    default: float
    label: str


class Detector(Struct, frozen=True, kw_only=True):
    kind: str
    layer: Layer
    name: str
    fires_when: str
    quiet_when: str
    detect: Callable[[Evidence], Iterable[Sighting]]
    last_resort: bool = False  # it runs only if no other failure stands
    thresholds: dict[str, Threshold] = {}
