"""A project's playbooks: its own edits, over the shipped files that an upgrade replaces."""

import re
from functools import lru_cache
from typing import IO

from django.db import transaction
from django.db.models import QuerySet

from accounts.models import User
from badcases.models import PlaybookEdit
from badcases.playbooks.document import (
    MAX_LENGTH,
    TOO_LONG,
    Key,
    Playbook,
    main_language_of,
    read_playbook,
)
from badcases.playbooks.shipped import shipped
from tracing.analysis import jsontext
from tracing.analysis.limits import BadInputError
from tracing.analysis.sentences import Text, gettext_noop, said_by, sentence
from tracing.clock import now_ms
from tracing.models import Issue
from tracing.storage import bulk

LANGUAGES = ("en", "zh")
MAX_OWN = 500
_MOST_BYTES = 4 * MAX_LENGTH  # of UTF-8
_FOR_ANY_ISSUE = "real-fix"
_FILE_NAME = re.compile(r"(.*?)(?:\.(en|zh))?(?:\.[A-Za-z]+)?$")
_WEIGHTS = {"issue": 16, "tool": 8, "kind": 4, "agent": 2, "layer": 1}


_read_stored = lru_cache(maxsize=1024)(read_playbook)


def slug_for(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower()).strip("-")[:80] or "playbook"


class Library:
    def __init__(self, project_id: int) -> None:
        self.project_id = project_id
        latest = PlaybookEdit.objects.filter(project_id=project_id, is_latest=True).exclude(text="")
        self.own = {
            (slug, language): _read_stored(text, slug, language)
            for slug, language, text in latest.values_list("slug", "language", "text")
        }
        self.by_key = shipped() | self.own

    def get(self, slug: str, language: str, exactly: bool = False) -> Playbook | None:
        """What the team wrote comes before the right language, unless that is wanted `exactly`."""
        keys = [(slug, each) for each in sorted(LANGUAGES, key=lambda each: each != language)]
        keys = keys if exactly else sorted(keys, key=lambda key: key not in self.own)
        return next(filter(None, map(self.by_key.get, keys)), None)

    def listed(self, language: str) -> list[Playbook]:
        slugs = dict.fromkeys(slug for slug, _ in self.by_key)
        return list(filter(None, (self.get(slug, language) for slug in slugs)))

    def is_own(self, playbook: Playbook) -> bool:
        return (playbook.slug, playbook.language) in self.own

    def for_issue(self, issue: Issue, language: str) -> list[Playbook]:
        """The most specific first. There is always one."""
        merged = (
            Issue.objects.filter(merged_into=issue).values_list("id", flat=True) if self.own else []
        )
        ids = [issue.pk, *merged]

        def fit(playbook: Playbook) -> float:
            attached = {name: value for name in _WEIGHTS if (value := getattr(playbook, name))}
            fits = all(
                v in ids if k == "issue" else v == getattr(issue, k) for k, v in attached.items()
            )
            return (
                sum(map(_WEIGHTS.__getitem__, attached)) * fits * (1 + self.is_own(playbook) / 100)
            )

        found = sorted(filter(fit, self.listed(language)), key=fit, reverse=True)
        return found or list(filter(None, [self.get(_FOR_ANY_ISSUE, language)]))

    def history(self, slug: str, language: str) -> QuerySet[PlaybookEdit]:
        own = PlaybookEdit.objects.filter(project_id=self.project_id, slug=slug, language=language)
        return own.select_related("author").order_by("-id")

    def deleted(self, most: int) -> list[PlaybookEdit]:
        """The last text of each of the team's own that is gone, latest first."""
        edits = PlaybookEdit.objects.filter(project_id=self.project_id)
        gone = edits.filter(is_latest=True, text="", shipped_digest="").order_by("-id")[:most]
        last = (self.history(each.slug, each.language).exclude(text="").first() for each in gone)
        return list(filter(None, last))


def shipped_digest(key: Key) -> str:
    return jsontext.digest(shipped()[key].as_markdown()) if key in shipped() else ""


@transaction.atomic
def save(
    project_id: int,
    key: Key,
    playbook: Playbook | None,
    user: User | None,
    note: str = "",
    base: int | None = None,
) -> None:
    """None deletes it, or brings the shipped one back. `base` is the edit that it began from."""
    bulk.lock_project(project_id)
    latest = PlaybookEdit.objects.filter(project_id=project_id, is_latest=True)
    present = latest.filter(slug=key[0], language=key[1]).first()
    text = playbook.as_markdown() if playbook and playbook != shipped().get(key) else ""
    if text == (present.text if present else ""):
        return
    if base is not None and base != (present.pk if present else 0):
        raise BadInputError(
            gettext_noop(
                "Someone has changed this playbook meanwhile. Save again to replace their text."
            )
        )
    if text:
        read_playbook(text, *key)  # what is stored must open again
    if text and not present and latest.exclude(text="").count() >= MAX_OWN:
        raise BadInputError(gettext_noop("A project has at most 500 playbooks of its own."))
    latest.filter(slug=key[0], language=key[1]).update(is_latest=False)
    PlaybookEdit.objects.create(
        project_id=project_id,
        slug=key[0],
        language=key[1],
        is_latest=True,
        author=user,
        at_ms=now_ms(),
        note=note,
        shipped_digest=shipped_digest(key),
        text=text,
    )


def read_file(name: str, file: IO[bytes]) -> Playbook:
    content = file.read(_MOST_BYTES + 1)
    try:
        if content.startswith(b"PK\x03\x04"):
            raise BadInputError(gettext_noop("unpack it, and choose the Markdown files in it"))
        if len(content) > _MOST_BYTES:
            raise BadInputError(TOO_LONG)
        text = content.decode("utf-8-sig").replace("\r\n", "\n").strip()
        stem, language = _FILE_NAME.findall(name)[0]
        return read_playbook(text, slug_for(stem), language or main_language_of(text))
    except UnicodeDecodeError:
        problem: Text = gettext_noop("save it as UTF-8")
    except BadInputError as error:
        problem = said_by(error)
    raise BadInputError(
        sentence(gettext_noop("%(place)s: %(problem)s"), place=name, problem=problem)
    )
