"""A fix is earned step by step. A step that was not earned is skipped, with a reason on record."""

from typing import NamedTuple

from django.db import transaction
from django.db.models import F, Q, QuerySet
from msgspec.structs import replace

from accounts.models import User
from badcases import cases, history, watch
from badcases.models import Case, CaseRun, FixType, Job, Stage
from badcases.replay import case as replayed
from badcases.replay.candidate import Candidate
from badcases.replay.case import prompt_of
from badcases.replay.forms import forms_of
from tracing.analysis.layers import Layer
from tracing.analysis.limits import BadInputError
from tracing.analysis.sentences import gettext_noop
from tracing.fields import decoded
from tracing.fixed_in import Dimension, FixedIn, meant
from tracing.selection import Catalogue

STAGES = list(Stage)
# A stage's own label says that it is reached.
STEP_NAMES: dict[str, str] = {
    Stage.REPRODUCED: gettext_noop("Reproduction"),
    Stage.DIAGNOSED: gettext_noop("Diagnosis"),
    Stage.PASSED: gettext_noop("Regression run"),
    Stage.WATCHING: gettext_noop("Production watch"),
    Stage.CLOSED: gettext_noop("Closure"),
}
_PROMPTS_FIX = (Layer.BEHAVIOR, Layer.UNDERSTANDING, Layer.UNKNOWN)
_RUNS_LOOKED_AT = 20
_PASSED = Q(status="passed", shows_failure=False, job__outcome="passed") & (
    Q(case__reopened_ms=None) | Q(job__created_ms__gte=F("case__reopened_ms"))
)


class Step(NamedTuple):
    to: str  # a stage, or "reopened"
    reason: str = ""
    layer: str = Layer.UNKNOWN
    run: int | None = None
    fix_type: str = FixType.CODE
    fix: str = ""
    prompt_version: str = ""
    release: str = ""
    days: int = watch.DAYS


def mark_reproduced(case: Case) -> bool:
    """Under the project's lock. False if that was known already."""
    is_news = case.stage == Stage.OPEN or Stage.REPRODUCED in case.skipped
    if is_news:
        case.stage = Stage.REPRODUCED if case.stage == Stage.OPEN else case.stage
        case.skipped = [stage for stage in case.skipped if stage != Stage.REPRODUCED]
        case.save(update_fields=["stage", "skipped"])
    return is_news


def proving_runs(case: Case) -> list[CaseRun]:
    """Those in which a change passed the gate, and passed this case as it now is."""
    whole, passed = case.whole(), case.runs.filter(_PASSED)
    recent = passed.select_related("job").defer("job__report_data").order_by("-id")
    return [run for run in recent[:_RUNS_LOOKED_AT] if _proves(run, run.job.candidate, whole)]


def cases_proved_by(job: Job) -> list[Case]:
    """The latest of those whose fix is still to be recorded."""
    waiting = Q(case__is_failure=True, case__stage__in=STAGES[: STAGES.index(Stage.PASSED)])
    passed = CaseRun.objects.filter(_PASSED, waiting, job=job).select_related("case")
    latest, candidate = (
        passed.defer("case__spans").order_by("-case")[:_RUNS_LOOKED_AT],
        job.candidate,
    )
    return [run.case for run in latest if _proves(run, candidate, run.case.whole())]


def _proves(run: CaseRun, candidate: Candidate, whole: replayed.Case) -> bool:
    is_change = candidate.is_agent or bool(candidate.changes_from(None, [whole]))
    return is_change and {f.digest for f in forms_of(whole, candidate)} <= set(run.form_digests)


def likely_fix_type(candidate: Candidate, case: Case) -> FixType:
    changed = candidate.changes_from(None, [case.whole()])
    if "prompt" in changed or "tools" in changed:
        return FixType.TOOL_SCHEMA if "tools" in changed else FixType.PROMPT
    return FixType.MODEL if changed else FixType.CODE


def likely_version(own: QuerySet[Case], since_ms: int | None) -> FixedIn | None:
    """The one that these cases are watched on, or else that was written for them since then."""
    rows = list(
        own.values_list(
            "id", "watch__fixed_in", "prompt_versions__created_ms", "prompt_versions__name"
        )
    )
    if watched := [(pk, fixed_in) for pk, fixed_in, _, _ in rows if fixed_in]:
        return decoded(max(watched)[1], FixedIn)
    written = [(ms, name) for _, _, ms, name in rows if ms and ms >= (since_ms or 0)]
    return FixedIn(0, "prompt_version", max(written)[1]) if written else None


def is_prompt_patch(case: Case, fix_type: str, proving: list[CaseRun]) -> bool:
    """A prompt edit for a failure that prompts do not fix tends only to move it.

    To take out a line that the failure was shown to need is to remove its cause.
    """
    if fix_type != FixType.PROMPT or not case.is_failure or case.layer in _PROMPTS_FIX:
        return False
    whole = case.whole()
    lines = enumerate(prompt_of(whole.request).split("\n"), 1)
    needed = [line.strip() for number, line in lines if number in whole.repro.needed_lines]
    if not needed:
        return True
    run = proving[0] if proving else _recorded_run(case)
    prompt = run.job.candidate.prompt if run else None
    return prompt is not None and all(line in prompt for line in needed)


def _recorded_run(case: Case) -> CaseRun | None:
    event = case.events.filter(type="passed", at_ms__gte=case.reopened_ms or 0).last()
    runs = case.runs.select_related("job").defer("job__report_data")
    return runs.filter(job=event.values["run"]).first() if event else None


@transaction.atomic
def take_step(case: Case, step: Step, user: User | None) -> None:
    cases.lock(case)
    if not case.is_failure:
        raise BadInputError(gettext_noop("This is a good case, so it has nothing to fix."))
    steps = {
        "diagnosed": _name_layer,
        "passed": _record_fix,
        "watching": _start_watch,
        "closed": _close,
        "reopened": _reopen,
    }
    steps[step.to](case, step, user)


def _name_layer(case: Case, step: Step, user: User | None) -> None:
    _advance(case, step, user, is_earned=step.layer != Layer.UNKNOWN)
    note = replace(case.whole().note, layer=Layer(step.layer))
    cases.change_case(case, {"note": note}, user, event=None)
    history.record(case, "diagnosed", user, layer=step.layer)


def _record_fix(case: Case, step: Step, user: User | None) -> None:
    if step.run and step.run not in [run.job_id for run in proving_runs(case)]:
        raise BadInputError(
            gettext_noop(
                "That run does not prove the fix. It must test a change, pass the gate, and pass "
                "this case as it now is."
            )
        )
    _advance(case, step, user, is_earned=bool(step.run))
    case.fix_type, case.fix = step.fix_type, step.fix
    case.save(update_fields=["fix_type", "fix"])
    cases.change_case(case, {"must_pass": True}, user)
    if step.run:
        history.record(case, "passed", user, step.fix, run=step.run)


def _start_watch(case: Case, step: Step, user: User | None) -> None:
    """Or start it again, on another version."""
    failure, typed = case.whole().failure, step.prompt_version or step.release
    dimension: Dimension = "prompt_version" if step.prompt_version else "release"
    run = Catalogue(case.project_id).versions_run(case.agent, dimension)
    version = meant(typed, [*run, getattr(case, dimension)])
    if not (failure and failure.by_rule):
        raise BadInputError(
            gettext_noop("No rule sees this failure in production. Close the case with a reason.")
        )
    if step.prompt_version and step.release:
        raise BadInputError(gettext_noop("Name a prompt version or a release, but not both."))
    if version and version == getattr(case, dimension):
        raise BadInputError(
            gettext_noop("The failure happened on that version. Name the one that has the fix.")
        )
    if case.stage != Stage.WATCHING:
        _advance(case, step, user)
    history.record(case, "watching_version" if version else "watching", user, version=version)
    watch.begin(case, dimension, version, step.days)


def _close(case: Case, step: Step, user: User | None) -> None:
    _advance(case, step, user)
    history.record(case, "closed", user)


def _reopen(case: Case, step: Step, user: User | None) -> None:
    if case.stage == Stage.OPEN:
        raise BadInputError(gettext_noop("This case is open already."))
    watch.send_back(case, Stage.OPEN if Stage.REPRODUCED in case.skipped else Stage.REPRODUCED)
    history.record(case, "reopened", user, step.reason)


def _advance(case: Case, step: Step, user: User | None, is_earned: bool = True) -> None:
    reached, wanted = STAGES.index(Stage(case.stage)), STAGES.index(Stage(step.to))
    if wanted <= reached:
        raise BadInputError(gettext_noop("This case is past that step. Reopen it to go back."))
    skipped = [stage.value for stage in STAGES[reached + 1 : wanted + (not is_earned)]]
    # A watch that holds closes its case by itself, so closing by hand always cuts one short.
    if step.to == Stage.CLOSED and Stage.WATCHING not in skipped:
        skipped.append(Stage.WATCHING.value)
    if skipped and not step.reason.strip():
        raise BadInputError(gettext_noop("That skips a step. Give the reason."))
    if skipped:
        history.record(case, "skipped", user, step.reason.strip(), stages=skipped)
    case.stage, case.skipped = step.to, case.skipped + skipped
    case.save(update_fields=["stage", "skipped"])
