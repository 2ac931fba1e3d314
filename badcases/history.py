"""A case's history and comments."""

from typing import Any

from accounts.models import User
from badcases.models import Case, Event
from tracing.analysis.sentences import gettext_noop

WORDINGS = {
    "created": gettext_noop("Made the case"),
    "comment": gettext_noop("Commented"),
    "changed": gettext_noop("Changed %(fields)s"),
    "imported": gettext_noop("An import changed %(fields)s"),
    "assigned": gettext_noop("Gave it to %(name)s"),
    "unassigned": gettext_noop("Took its owner off"),
    "added": gettext_noop("Added it to %(name)s"),
    "removed": gettext_noop("Took it out of %(name)s"),
    "reproduced": gettext_noop("Reproduced in %(shown)s of %(samples)s attempts"),
    "reproduced_in_run": gettext_noop("Reproduced in run %(run)s"),
    "not_reproduced": gettext_noop("Not reproduced in %(samples)s attempts"),
    "inconclusive": gettext_noop("Inconclusive: it showed in %(shown)s of %(samples)s attempts"),
    "skipped": gettext_noop("Skipped: %(stages)s"),
    "diagnosed": gettext_noop("Named the layer: %(layer)s"),
    "passed": gettext_noop("The fix passed run %(run)s"),
    "watching": gettext_noop("Began to watch production"),
    "watching_version": gettext_noop("Began to watch %(version)s in production"),
    "closed": gettext_noop("Closed it"),
    "held": gettext_noop("Closed: no recurrence in %(days)s days and at least %(traces)s traces"),
    "lesson": gettext_noop("Added its lesson to the playbook"),
    "reopened": gettext_noop("Reopened it"),
    "returned": gettext_noop("Reopened: the failure returned after the fix"),
    "spread": gettext_noop("The same kind of failure turned up in %(place)s"),
}


def record(
    case: Case, event: str, author: User | None = None, text: str = "", **values: Any
) -> None:
    Event.record(event, author, values, text=text, case=case)


def comment(case: Case, text: str, author: User | None) -> None:
    Event.comment(text, author, case=case)
