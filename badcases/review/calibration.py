"""Whether the judge can be trusted, and what the true failure rate is."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from django.db.models import Min

from badcases.models import Judgement, Sample
from badcases.replay.agreement import Agreement, agreement
from tracing.analysis.sentences import gettext_noop
from tracing.analysis.statistics import Rate
from tracing.clock import DAY, now_ms

_LEAST_OF_EACH = 10  # reviews of its failures, and of its passes
_LEAST_KAPPA, _LEAST_PRECISION, _LEAST_RECALL, _LEAST_STEADINESS = 0.6, 0.7, 0.6, 0.85
_MOST_UNJUDGED = 0.2
_MOST_JUDGEMENTS = 20_000  # the latest


class Calibration(NamedTuple):
    rubric: str
    first_used_ms: int  # the rubric, with any model
    model: str
    statuses: Counter[str]
    when_failed: Rate  # how often people found a failure where the judge did
    when_passed: Rate
    with_people: Agreement
    repeats_alike: Rate
    with_itself: Agreement

    @property
    def warnings(self) -> list[str]:
        precision, recall, kappa = self.with_people
        unjudged = self.statuses["not_judged"] / self.statuses.total()
        found = {
            gettext_noop("People have reviewed too few of its verdicts to be sure."): min(
                self.when_failed.of, self.when_passed.of
            )
            < _LEAST_OF_EACH,
            gettext_noop("It agrees with people too little."): kappa and kappa.value < _LEAST_KAPPA,
            gettext_noop("It raises many false alarms."): precision
            and precision.value < _LEAST_PRECISION,
            gettext_noop("It misses many failures that people find."): recall
            and recall.value < _LEAST_RECALL,
            gettext_noop("It often changes its mind when asked again."): self.repeats_alike.of
            and self.repeats_alike.share < _LEAST_STEADINESS,
            gettext_noop("Many of its replies could not be used."): unjudged > _MOST_UNJUDGED,
        }
        return [sentence for sentence, holds in found.items() if holds]


def _failed_when(pairs: list[tuple[str, bool]], status: str) -> Rate:
    second = [has_failed for first, has_failed in pairs if first == status]
    return Rate(sum(second), len(second))


def first_uses(project_id: int) -> dict[str, int]:
    """When each version of the rubric was first used, which is how people know it."""
    own = Judgement.objects.filter(project_id=project_id)
    return dict(own.values_list("rubric").annotate(Min("at_ms")))


def calibrations(project_id: int) -> list[Calibration]:
    """One for each rubric version and model, the latest first."""
    own = Judgement.objects.filter(project_id=project_id).order_by("-id")[:_MOST_JUDGEMENTS]
    groups: dict[tuple[str, str], list[list[Any]]] = defaultdict(list)
    for rubric, model, *rest in own.values_list(
        "rubric", "model", "trace_id", "is_repeat", "status", "trace__review__kind"
    ):
        groups[rubric, model].append(rest)
    found, first_used = [], first_uses(project_id)
    for (rubric, model), rows in groups.items():
        first = {pk: status for pk, is_repeat, status, _ in rows if not is_repeat}
        people = [
            (s, bool(kind)) for _, is_repeat, s, kind in rows if not is_repeat and kind is not None
        ]
        again = [
            (first[pk], s == "failed")
            for pk, is_repeat, s, _ in rows
            if is_repeat and pk in first and s != "not_judged"
        ]
        statuses = Counter(first.values())
        share = statuses["failed"] / max(1, statuses["failed"] + statuses["passed"])
        by_people, by_itself = (
            [_failed_when(pairs, s) for s in ("failed", "passed")] for pairs in (people, again)
        )
        alike = Rate(
            sum((status == "failed") == has_failed for status, has_failed in again), len(again)
        )
        if first:
            found.append(
                Calibration(
                    rubric,
                    first_used.get(rubric, 0),
                    model,
                    statuses,
                    by_people[0],
                    by_people[1],
                    agreement(by_people[0], by_people[1], share),
                    alike,
                    agreement(by_itself[0], by_itself[1], share),
                )
            )
    return found


class TrueRate(NamedTuple):
    share: float
    failed: Rate  # of the sampled traces whose outcome is known
    unknown: int
    low: float
    high: float


def true_rate(project_id: int, days: int = 30) -> TrueRate | None:
    """Of the random sample. A trace that was not judged widens the interval."""
    sampled = Sample.objects.filter(project_id=project_id, at_ms__gte=now_ms() - days * DAY)
    outcomes = list(sampled.values_list("trace__outcome", "trace__opinion", "needs_judge"))
    failed = sum(outcome == "failed" for outcome, _, _ in outcomes)
    unknown = sum(outcome != "failed" and opinion is None for outcome, opinion, _ in outcomes)
    # Only a trace that no rule failed can be unknown, so it is like the others of that sort.
    judged = [outcome == "failed" for outcome, opinion, needed in outcomes if needed and opinion]
    if not outcomes or (unknown and not judged):
        return None
    share = (failed + unknown * sum(judged) / max(1, len(judged))) / len(outcomes)
    low, high = (
        Rate(failed, len(outcomes)).interval[0],
        Rate(failed + unknown, len(outcomes)).interval[1],
    )
    return TrueRate(share, Rate(failed, len(outcomes) - unknown), unknown, low, high)
