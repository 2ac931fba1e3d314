"""What people did with a playbook, and what earlier cases taught them."""

from django.db import transaction
from django.db.models import Q
from msgspec.structs import replace

from accounts.models import User
from badcases import cases, history
from badcases.models import Case, Stage
from badcases.playbooks import library
from badcases.playbooks.document import Playbook, steps_of
from badcases.playbooks.shipped import shipped
from tracing.analysis import jsontext
from tracing.analysis.limits import BadInputError
from tracing.analysis.sentences import gettext_noop
from tracing.models import Issue, IssueEvent
from tracing.storage import bulk

_LESSONS = {"en": "## Lessons from our cases", "zh": "## 我们的经验"}


def step_keys(playbook: Playbook) -> list[str]:
    """A tick stays with its step through edits, and shows in both languages of a shipped one."""
    steps = steps_of(playbook.body)
    pair = [shipped().get((playbook.slug, language)) for language in ("zh", "en")]
    english = dict(zip(*(steps_of(each.body if each else "") for each in pair), strict=False))
    return [jsontext.digest([playbook.slug, english.get(step, step)])[:12] for step in steps]


def ticks_of(issue: Issue) -> dict[str, IssueEvent]:
    """A regression starts the steps over."""
    found: dict[str, IssueEvent] = {}
    events = issue.events.filter(type__in=["ticked", "unticked", "regressed"])
    for event in events.select_related("author").order_by("id"):
        found = {} if event.type == "regressed" else found | {event.values["step"]: event}
    return {key: event for key, event in found.items() if event.type == "ticked"}


@transaction.atomic
def tick(issue: Issue, playbook: Playbook, key: str, is_done: bool, user: User | None) -> None:
    steps = dict(zip(step_keys(playbook), steps_of(playbook.body), strict=True))
    if key not in steps:
        raise BadInputError(gettext_noop("That step is no longer in the playbook."))
    bulk.lock_project(issue.project_id)
    if is_done != (key in ticks_of(issue)):
        text = playbook.filled(steps[key], {"tool": issue.tool, "agent": issue.agent})
        IssueEvent.record(
            "ticked" if is_done else "unticked", user, {"step": key}, text=text, issue=issue
        )


def similar_cases(issue: Issue, most: int) -> list[Case]:
    """Those that were fixed or closed, of its kind or on its tool. The closest come first."""
    same_kind = Q(kind=issue.kind)
    same_tool = Q(tool=issue.tool) if issue.tool else Q(kind=issue.kind, agent=issue.agent)
    is_dealt_with = ~Q(fix_type="") | Q(stage=Stage.CLOSED)
    alike = Case.objects.filter(is_dealt_with, same_kind | same_tool, project_id=issue.project_id)

    def distance(pk: int, kind: str, tool: str, agent: str) -> tuple[bool, bool, int]:
        return kind != issue.kind, tool != issue.tool if issue.tool else agent != issue.agent, -pk

    rows = alike.values_list("id", "kind", "tool", "agent")
    ids = [row[0] for row in sorted(rows, key=lambda row: distance(*row))[:most]]
    found = cases.listed_cases(issue.project_id).in_bulk(ids) if ids else {}
    return [found[pk] for pk in ids if pk in found]


def _playbook_for(case: Case, language: str) -> Playbook:
    issue = case.issue or Issue(
        pk=0, kind=case.kind, layer=case.layer, tool=case.tool, agent=case.agent
    )
    return library.Library(case.project_id).for_issue(issue, language)[0]


def lesson_offered(case: Case, language: str) -> Playbook | None:
    """Where its lesson would go, if it is closed and has given none yet."""
    if case.stage != Stage.CLOSED or case.events.filter(type="lesson").exists():
        return None
    return _playbook_for(case, language)


@transaction.atomic
def add_lesson(case: Case, language: str, lesson: str, user: User | None) -> Playbook:
    lesson = " ".join(jsontext.storable(lesson).split())
    if not lesson:
        raise BadInputError(gettext_noop("Write the lesson first."))
    bulk.lock_project(case.project_id)
    playbook = _playbook_for(case, language)
    heading, line = (
        _LESSONS[playbook.language],
        f"- {lesson} ([#{case.pk}](misstep:cases/{case.pk}))",
    )
    before, _, after = playbook.body.partition(heading)
    body = f"{before.rstrip()}\n\n{heading}\n\n{line}\n{after.lstrip()}".strip()
    key = playbook.slug, playbook.language
    library.save(case.project_id, key, replace(playbook, body=body), user, f"#{case.pk}")
    history.record(case, "lesson", user, lesson)
    return playbook
