"""What people do to issues, and the history of that. One and many go through the same functions."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.dispatch import Signal

from accounts.access import members_of
from accounts.models import Project, User
from tracing.analysis import jsontext
from tracing.analysis.limits import BadInputError
from tracing.analysis.sentences import gettext_noop
from tracing.clock import HOUR, now_ms
from tracing.escalation import peak_of
from tracing.fields import decoded
from tracing.fixed_in import Dimension, FixedIn, fixed_in, meant
from tracing.models import Finding, Fingerprint, Issue, IssueEvent, Trace
from tracing.selection import Catalogue
from tracing.storage import bulk
from tracing.storage.counters import Filed, Tally, move_expired_counts

Status = Issue.Status

MOST_AT_ONCE = 200
WORDINGS = {
    "comment": gettext_noop("Commented"),
    "assigned": gettext_noop("Gave it to %(name)s"),
    "unassigned": gettext_noop("Took its assignee off"),
    "resolved": gettext_noop("Resolved it"),
    "resolved_in": gettext_noop("Resolved it in %(version)s"),
    "muted": gettext_noop("Muted it for good"),
    "muted_for": gettext_noop("Muted it for %(hours)s hours"),
    "muted_until_escalating": gettext_noop("Muted it until it escalates"),
    "unmuted": gettext_noop("Its time of being muted ran out"),
    "ticked": gettext_noop("Did a step of the playbook"),
    "unticked": gettext_noop("Took the tick off a step"),
    "reopened": gettext_noop("Reopened it"),
    "regressed": gettext_noop("Regressed: it came back after it was resolved"),
    "escalated": gettext_noop("Escalated: %(traces)s traces in one hour"),
    "merged": gettext_noop("Merged “%(name)s” into it"),
    "opened_by_merge": gettext_noop("It is open, because the merged issues differed in status"),
}
_CLEARED = {
    "fixed_in": "",
    "muted_until_ms": None,
    "muted_peak": None,
    "regressed_ms": None,
    "escalated_ms": None,
}

# With `target` and `sources`, inside the transaction. The apps above this one move their links.
merged = Signal()


@transaction.atomic
def assign(project: Project, issues: Sequence[Issue], username: str, user: User | None) -> None:
    assignee = members_of(project).filter(username=username).first()
    if username and assignee is None:
        raise BadInputError(gettext_noop("The assignee must be a member of this project."))
    for issue in _locked(issues):
        if issue.assignee_id != (assignee and assignee.pk):
            _change(
                issue,
                {"assignee": assignee},
                "assigned" if assignee else "unassigned",
                user,
                name=username,
            )


@transaction.atomic
def resolve(issues: Sequence[Issue], dimension: Dimension, typed: str, user: User | None) -> None:
    """In a version, if one is given: traces of older ones then do not reopen it."""
    for issue in _locked(issues):
        hit = Trace.objects.filter(findings__issue=issue)
        catalogue = Catalogue(issue.project_id)
        version = dimension and meant(typed, catalogue.versions_run(issue.agent, dimension))
        if version and hit.filter(**{dimension: version}).exists():
            raise BadInputError(
                gettext_noop(
                    "The issue has happened on that version. Name the one that has the fix."
                )
            )
        traffic = Trace.objects.filter(project_id=issue.project_id, agent=issue.agent)
        scope = fixed_in(dimension, version, issue.project_id, issue.agent, traffic, hit)
        fields = _CLEARED | {"status": Status.RESOLVED, "fixed_in": jsontext.dumps(scope)}
        _change(
            issue,
            fields,
            "resolved_in" if scope.version else "resolved",
            user,
            version=scope.version,
        )


@transaction.atomic
def mute(
    issues: Sequence[Issue], hours: int | None, until_escalating: bool, user: User | None
) -> None:
    event = "muted_until_escalating" if until_escalating else "muted_for" if hours else "muted"
    for issue in _locked(issues):
        fields = {
            "status": Status.MUTED,
            "muted_until_ms": now_ms() + hours * HOUR if hours else None,
            "muted_peak": peak_of(issue) if until_escalating else None,
        }
        _change(issue, _CLEARED | fields, event, user, hours=hours)


@transaction.atomic
def reopen(issues: Sequence[Issue], user: User | None) -> None:
    for issue in _locked(issues):
        if issue.status != Status.OPEN:
            _change(issue, _CLEARED | {"status": Status.OPEN}, "reopened", user)


def comment(issue: Issue, text: str, user: User | None) -> None:
    IssueEvent.comment(text, user, issue=issue)


@transaction.atomic
def merge(issues: Sequence[Issue], user: User | None) -> Issue:
    """Into the largest. Later failures of any of them are filed there too."""
    ranked = sorted(_locked(issues), key=lambda issue: (-issue.count, issue.pk))
    if len(ranked) < 2:
        raise BadInputError(gettext_noop("Choose at least two issues to merge."))
    target, *sources = ranked
    _move_findings(target, [issue.pk for issue in sources])
    Fingerprint.objects.filter(issue__in=sources).update(issue=target)
    moved = Issue.objects.filter(
        Q(pk__in=[issue.pk for issue in sources]) | Q(merged_into__in=sources)
    )
    moved.update(**_CLEARED, status=Status.MERGED, merged_into=target)
    IssueEvent.objects.filter(issue__in=sources, type="comment").update(issue=target)
    for issue in sources:
        _change(
            target,
            {"assignee_id": target.assignee_id or issue.assignee_id},
            "merged",
            user,
            name=str(issue),
        )
    if len(set(map(_terms, ranked))) > 1:
        # One issue's mute or fix must not hide the failures of another.
        fields = {} if target.status == Status.OPEN else _CLEARED | {"status": Status.OPEN}
        _change(target, fields, "opened_by_merge", user)
    merged.send(Issue, target=target, sources=sources)
    target.refresh_from_db()
    return target


def _terms(issue: Issue) -> tuple[object, ...]:
    """Its status, with the version that it is resolved in or the end of its mute."""
    fix = decoded(issue.fixed_in, FixedIn) if issue.fixed_in else FixedIn(0)
    last_hour = (issue.muted_until_ms or 0) // HOUR
    return issue.status, fix.dimension, fix.version, last_hour, issue.muted_peak is None


def _move_findings(target: Issue, source_ids: list[int]) -> None:
    """A trace that had both issues now counts once, so its counts are made anew."""
    moving = Finding.objects.filter(issue__in=source_ids)
    both = Finding.objects.filter(
        issue__in=[target.pk, *source_ids], trace__in=moving.values("trace")
    )
    rows = list(both.order_by("position").values_list("id", "counted", *Filed._fields))
    places: dict[int, tuple[int, str]] = {}
    before, after, changed = [], [], []
    for pk, is_counted, *columns in rows:
        old = Filed(*columns)
        turn, version = places.setdefault(old.trace_id, (old.turn, old.tool_version))
        if (turn, version) != (old.turn, old.tool_version):
            changed.append((turn, version, pk))
        if is_counted:
            before.append(old)
            after.append(old._replace(issue_id=target.pk, turn=turn, tool_version=version))
    bulk.update(Finding, ["turn", "tool_version"], changed)
    moving.update(issue=target)
    tally = Tally(target.project_id)
    tally.count_findings(before, -1)
    tally.count_findings(after, +1)
    tally.write()
    move_expired_counts(target, source_ids)


def end_mutes() -> None:
    due = Issue.objects.filter(muted_until_ms__isnull=False, muted_until_ms__lte=now_ms())
    for issue in due:
        with transaction.atomic():
            bulk.lock_project(issue.project_id)
            if due.filter(pk=issue.pk).exists():
                _change(issue, _CLEARED | {"status": Status.OPEN}, "unmuted", None)


def _locked(issues: Iterable[Issue]) -> list[Issue]:
    """As they are now, with a merged one standing for its target. All are of one project."""
    ids = {issue.pk: issue.project_id for issue in issues}
    for project_id in set(ids.values()):
        bulk.lock_project(project_id)
    targets = Issue.objects.filter(pk__in=ids).values_list("merged_into", "id")
    present = [target or pk for target, pk in targets]
    return list(Issue.objects.filter(pk__in=present).order_by("id"))


def _change(
    issue: Issue, fields: dict[str, Any], event: str, user: User | None, **values: Any
) -> None:
    for name, value in fields.items():
        setattr(issue, name, value)
    issue.save(update_fields=list(fields))
    IssueEvent.record(event, user, values, issue=issue)
