from collections.abc import Iterator

from tracing.analysis.detectors.base import (
    Detector,
    Sighting,
    Wording,
    at_request,
)
from tracing.analysis.evidence.record import Evidence
from tracing.analysis.layers import Layer
from tracing.analysis.text import gettext_noop

WORDING = Wording(
    gettext_noop("%(tool)s is called in place of %(better)s"),
    gettext_noop(
        "The model called %(tool)s, although its definition says to use %(better)s, which was"
        " offered."
    ),
)


def detect(evidence: Evidence) -> Iterator[Sighting]:
    failed: set[str] = set()
    for call in evidence.trace.calls:
        better = call.tool.use_instead if call.tool else ""
        if better in call.offered and better not in failed:
            yield Sighting(at_request(call), WORDING, better, {"better": better}, call.name)
        if evidence.result(call).gave_nothing:
            failed.add(call.name)


DETECTOR = Detector(
    kind="wrong_tool",
    layer=Layer.TOOL_CALL,
    name=gettext_noop("Wrong tool"),
    fires_when=gettext_noop(
        "The model calls a tool whose definition names another under `use_instead`, and that "
        "one was offered too."
    ),
    quiet_when=gettext_noop(
        "The other tool was not offered, or had failed already. Judging which tool is best "
        "needs a person."
    ),
    detect=detect,
)
