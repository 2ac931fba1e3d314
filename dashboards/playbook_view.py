"""A playbook as HTML: filled in for an issue, with its links and its boxes to tick."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import NoReverseMatch, reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.safestring import SafeString
from django.utils.translation import get_language
from markdown_it.token import Token

from badcases.playbooks import experience
from badcases.playbooks.document import CODE, MARKDOWN, PLACEHOLDER, Playbook, spaced, take_steps
from badcases.playbooks.library import LANGUAGES, Library
from dashboards.issue_examples import Example
from dashboards.issue_origin import DIMENSION_NAMES
from dashboards.tool_versions import readable
from tracing.analysis.set_up import short_name
from tracing.analysis.suspects import Suspect
from tracing.models import Issue, Tool
from tracing.traces import example_of
from tracing.wording import listed

LANGUAGE_COOKIE = "misstep_playbooks"
_SCHEME = "misstep:"
_LINK = re.compile(r"\]\(misstep:([\w/-]*)\)")
_PAGES = "prompts cases sets issues detectors alerts handover readiness".split()
_PAGES_BY_NAME = {
    "dashboards": "board",
    "playbooks": "playbook",
    "cases": "case",
    "issues": "issue",
}


class Shown(NamedTuple):
    playbook: Playbook
    html: SafeString
    others: list[Playbook]
    done: int
    steps: int


def language_for(request: HttpRequest) -> str:
    pages = (get_language() or "")[:2]
    wishes = request.GET.get("lang"), request.COOKIES.get(LANGUAGE_COOKIE), pages
    return next((each for each in wishes if each and each in LANGUAGES), "en")


def fillings_for(issue: Issue, suspects: Sequence[Suspect]) -> dict[str, str]:
    field = issue.title_values.get("field", "")
    # Steps roll these back, which nobody can do to a turn.
    changeable = readable(issue, [s for s in suspects if s.dimension != "turn" and not s.is_past])
    return {
        "tool": issue.tool,
        "field": field if field != "$" else "",  # that stands for the whole value
        "agent": issue.agent,
        "suspects": listed(f"{DIMENSION_NAMES[s.dimension]} {s.value}" for s in changeable[:3]),
    }


class Links:
    """Where each `misstep:` link leads. With no issue, it leads to a list."""

    def __init__(
        self,
        project_id: int,
        playbook: Playbook,
        issue: Issue | None = None,
        example: Example | None = None,
    ) -> None:
        self._example = example
        self._project_id, self._kind, self._issue = project_id, playbook.kind, issue
        self._found: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def _find(self, name: str) -> str:
        section, _, item = name.partition("/")
        try:
            if item:
                return self._url(_PAGES_BY_NAME.get(section, ""), item)
        except NoReverseMatch:
            return self._url("overview")
        if section == "tool":
            tools = Tool.objects.filter(project_id=self._project_id)
            tool = tools.filter(name=short_name(self._issue.tool)).first() if self._issue else None
            return self._url("tool", tool.pk) if tool else self._url("tools")
        if (
            section == "example"
            and self._issue
            and (found := self._example or example_of(self._issue))
        ):
            return f"{self._url('trace', found.trace_id)}?finding={found.position}"
        if section in ("example", "traces"):
            query = {"issue": self._issue.pk} if self._issue else {"kind": self._kind}
            return f"{self._url('traces')}?{urlencode(query)}"
        return self._url(section if section in _PAGES else "overview")

    def _url(self, page: str, *path: object) -> str:
        return reverse(page, args=[self._project_id, *path])


def filled_markdown(
    playbook: Playbook, links: Links, fillings: Mapping[str, str], site: str
) -> str:
    parts = CODE.split(_LINK.sub(lambda m: f"]({site}{links[m[1]]})", playbook.body))
    return "".join(p if n % 2 else playbook.filled(p, fillings) for n, p in enumerate(parts))


def as_html(
    playbook: Playbook, links: Links, fillings: Mapping[str, str], boxes: Sequence[str] = ()
) -> SafeString:
    """Values go in after parsing, so they stay text. `boxes` is the HTML before each step."""
    tokens = MARKDOWN.parse(playbook.body)
    for n, step in enumerate(take_steps(tokens)):
        box = Token(
            "html_inline", "", 0, content=boxes[n] if boxes else '<span class="box"></span>'
        )
        step.children = [box, *(step.children or ())]
    for token in tokens:
        if token.tag in ("h1", "h2"):
            token.tag = "h3"  # the page has its own
        token.children = token.children and list(_filled(token.children, playbook, links, fillings))
    return SafeString(MARKDOWN.renderer.render(tokens, MARKDOWN.options, {}))


def _filled(
    tokens: list[Token], playbook: Playbook, links: Links, fillings: Mapping[str, str]
) -> Iterator[Token]:
    for token in tokens:
        href = str(token.attrs.get("href", ""))
        if href.startswith(_SCHEME):
            token.attrs["href"] = links[href.removeprefix(_SCHEME)]
        if token.type != "text":
            yield token
            continue
        for n, part in enumerate(PLACEHOLDER.split(spaced(token.content, fillings))):
            text = playbook.filled(f"{{{{{part}}}}}", fillings) if n % 2 else part
            if n % 2 and part == "suspects":
                # They take longest to find, so the issue page's script puts them in.
                slot = format_html("<span data-suspects>{}</span>", text)
                yield Token("html_inline", "", 0, content=slot)
            else:
                is_filled = n % 2 and fillings.get(part)
                yield Token("code_inline" if is_filled else "text", "", 0, content=text)


def for_issue(request: HttpRequest, issue: Issue, example: Example | None) -> Shown:
    library, language = Library(issue.project_id), language_for(request)
    fitting = library.for_issue(issue, language)
    wanted = request.GET.get("playbook") or fitting[0].slug
    playbook = library.get(wanted, language, exactly="lang" in request.GET) or fitting[0]
    keys, ticks = experience.step_keys(playbook), experience.ticks_of(issue)
    boxes = [
        render_to_string("playbooks/box.html", {"key": key, "tick": ticks.get(key), "number": n})
        for n, key in enumerate(keys, 1)
    ]
    links = Links(issue.project_id, playbook, issue, example)
    html = as_html(playbook, links, fillings_for(issue, ()), boxes)
    others = [each for each in fitting if each.slug != playbook.slug]
    return Shown(playbook, html, others, sum(key in ticks for key in keys), len(keys))
