"""Run the detectors over a trace, and link what they see from cause to effect."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import structlog
from msgspec import Struct
from msgspec.structs import replace

from tracing.analysis.detectors import DETECTORS
from tracing.analysis.detectors.base import Detector, Sighting
from tracing.analysis.detectors.custom import detector_for
from tracing.analysis.evidence.record import Evidence
from tracing.analysis.findings import Finding, Verdict
from tracing.analysis.opinions import Opinion
from tracing.analysis.project import Correction, ProjectFacts, with_contract
from tracing.analysis.set_up import short_name
from tracing.analysis.text import excerpt
from tracing.analysis.trace import Call, Step, Tool, Trace

MAX_FINDINGS_PER_KIND = 200
_DEFAULTS = ProjectFacts()

log = structlog.get_logger()


class Examined(NamedTuple):
    """A trace, and what people and the judge have said of it."""

    evidence: Evidence
    corrections: Collection[Correction]
    opinion: Opinion | None


class _Link(Struct, eq=False):
    detector: Detector
    sighting: Sighting
    cause: "_Link | None" = None
    corrected_from: str = ""
    position: int | None = None  # among the findings; None if it is not filed


def analyse(
    trace: Trace,
    facts: ProjectFacts = _DEFAULTS,
    corrections: Collection[Correction] = (),
    detectors: Iterable[Detector] = DETECTORS.values(),
) -> Verdict:
    return diagnose(evidence_of(trace, facts), facts, corrections, detectors)


def evidence_of(trace: Trace, facts: ProjectFacts) -> Evidence:
    for call in trace.calls if facts.tools else ():
        call.contracted = None
        if contract := facts.tools.get(call.name) or facts.tools.get(short_name(call.name)):
            call.contracted = with_contract(call.tool or Tool(call.name), contract)
    return Evidence(trace)


def diagnose(
    evidence: Evidence,
    facts: ProjectFacts,
    corrections: Collection[Correction],
    detectors: Iterable[Detector] = DETECTORS.values(),
    opinion: Opinion | None = None,
) -> Verdict:
    """As `analyse`, for a caller that goes on to use the evidence."""
    return diagnose_all([Examined(evidence, corrections, opinion)], facts, detectors)[0]


def diagnose_all(
    traces: Sequence[Examined],
    facts: ProjectFacts,
    detectors: Iterable[Detector] = DETECTORS.values(),
) -> list[Verdict]:
    """Each detector goes over all the traces in turn, while its code is in the CPU's cache."""
    active = [each for each in detectors if each.kind not in facts.switched_off]
    active += map(detector_for, facts.rules)
    first = _verdicts(traces, [each for each in active if not each.last_resort], facts)
    for n, (evidence, _corrections, opinion) in enumerate(traces):
        if seen := opinion and opinion.finding_in(evidence.trace):
            first[n] = _with_finding(first[n], seen, evidence.trace)
    unexplained = [
        each for each, verdict in zip(traces, first, strict=True) if not verdict.root_cause
    ]
    last = iter(_verdicts(unexplained, [each for each in active if each.last_resort], facts))
    return [v if v.root_cause else Verdict(v.findings + next(last).findings) for v in first]


def _verdicts(
    traces: Sequence[Examined], detectors: list[Detector], facts: ProjectFacts
) -> list[Verdict]:
    found: list[tuple[Evidence, list[_Link]]] = [(each.evidence, []) for each in traces]
    for detector in detectors:
        thresholds = {
            name: facts.thresholds.get(f"{detector.kind}.{name}", threshold.default)
            for name, threshold in detector.thresholds.items()
        }
        for evidence, links in found:
            evidence.thresholds = thresholds
            links += _run(detector, evidence)
    return [
        _verdict(_corrected(links, each.corrections) if each.corrections else links)
        for each, (_, links) in zip(traces, found, strict=True)
    ]


def _with_finding(verdict: Verdict, seen: Finding, trace: Trace) -> Verdict:
    """In its place in time, unless a rule has said the same."""
    findings, steps = verdict.findings, trace.steps_by_id
    if any(f.stands and (f.kind, f.step_id) == (seen.kind, seen.step_id) for f in findings):
        return verdict
    place = sum(steps[f.step_id].order <= steps[seen.step_id].order for f in findings)
    later = [
        replace(f, cause=f.cause + 1) if f.cause is not None and f.cause >= place else f
        for f in findings[place:]
    ]
    return Verdict([*findings[:place], seen, *later])


def _corrected(links: list[_Link], corrections: Collection[Correction]) -> list[_Link]:
    by_place = {(each.kind, each.step_id, each.call_key): each for each in corrections}
    kept = []
    for link in links:
        step, call = link.sighting.place.step, link.sighting.place.call
        correction = by_place.get(
            (link.detector.kind, step.id if step else "", call.key if call else "")
        )
        if correction and not correction.right_kind:
            continue
        if correction and correction.right_layer and correction.right_kind != correction.kind:
            link.corrected_from, link.sighting.level = correction.kind, "failure"
            link.detector = replace(
                link.detector, kind=correction.right_kind, layer=correction.right_layer
            )
        kept.append(link)
    return kept


def _verdict(links: list[_Link]) -> Verdict:
    links.sort(key=_time_order)
    _link_causes(links)
    findings: list[Finding] = []
    for link in links:
        if (step := link.sighting.place.step) and not _echoes_history(link):
            link.position = len(findings)
            findings.append(_finding(link, step))
    return Verdict(findings)


def _run(detector: Detector, evidence: Evidence) -> list[_Link]:
    try:
        sightings = list(detector.detect(evidence))
        for sighting in sightings:
            _fill_values(sighting)
    except Exception:
        log.exception("detector_failed", kind=detector.kind)
        return []
    if not sightings:
        return []
    if len(sightings) > MAX_FINDINGS_PER_KIND:
        # What stands in this trace is kept first, so that the cap cannot change the outcome.
        sightings.sort(key=lambda s: (s.place.step is None, s.level != "failure", s.recovered))
    return [_Link(detector, sighting) for sighting in islice(sightings, MAX_FINDINGS_PER_KIND)]


def _fill_values(sighting: Sighting) -> None:
    call = sighting.place.call
    values = {"tool": call.name} | sighting.values if call else sighting.values
    sighting.values = {name: excerpt(value) for name, value in values.items()}
    # A template that does not fit must fail here, where it costs only its own detector.
    (sighting.wording.title + sighting.wording.sentence) % sighting.values


def _time_order(link: _Link) -> tuple[int, int]:
    place = link.sighting.place
    return place.step.order if place.step else -1, place.call.position if place.call else -1


def _link_causes(links: list[_Link]) -> None:
    latest: dict[Hashable, _Link] = {}
    for link in links:
        sighting = link.sighting
        if sighting.level != "failure":
            continue
        call, step = sighting.place.call, sighting.place.step
        # The same call made again in one turn is a retry, and so an effect.
        subjects: list[Hashable] = [call, (call.turn, call.signature)] if call else []
        causes = [*subjects, _subject(sighting.follows)] if sighting.follows else subjects
        link.cause = next((latest[subject] for subject in causes if subject in latest), None)
        if not call and step:
            subjects.append(_subject(step))
        latest.update(dict.fromkeys(subjects, link))
    for link in reversed(links):
        cause = link.cause
        if cause and not link.sighting.recovered:
            # The agent did not get past a failure whose effect stands.
            cause.sighting.recovered = False
    for link in links:
        cause = link.cause
        if cause and link.sighting.place.call and not cause.sighting.recovered:
            link.sighting.recovered = False


def _subject(target: Call | Step) -> Hashable:
    return target.id if isinstance(target, Step) else target


def _echoes_history(link: _Link) -> bool:
    """The error that an earlier trace's bad call drew was filed there, as that call."""
    cause = link.cause
    return (
        cause is not None
        and cause.position is None
        and cause.sighting.place.call is not None
        and cause.sighting.place.call is link.sighting.place.call
    )


def _finding(link: _Link, step: Step) -> Finding:
    sighting = link.sighting
    call = sighting.place.call
    return Finding(
        kind=link.detector.kind,
        layer=link.detector.layer,
        level=sighting.level,
        step_id=step.id,
        reason=sighting.reason,
        title=sighting.wording.title,
        sentence=sighting.wording.sentence,
        values=sighting.values,
        recovered=sighting.recovered and sighting.level == "failure",
        tool=sighting.values.get("tool", ""),
        call_key=call.key if call else "",
        message_index=sighting.place.message_index,
        corrected_from=link.corrected_from,
        offending=sighting.offending[:500],
        cause=link.cause.position if link.cause else None,
    )
