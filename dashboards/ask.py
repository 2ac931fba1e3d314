"""Answer a question with no model: by the names in it, playbooks' symptoms and the search index."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from badcases.models import Case
from badcases.playbooks.document import Playbook, language_of
from badcases.playbooks.library import Library
from badcases.playbooks.ranking import index_of, is_filler, terms_of
from dashboards import changes
from dashboards.boards.panels import Figure, Sums, both
from dashboards.boards.tools import success
from dashboards.ranking import RankedIssue, ranked_issues, traces_in
from dashboards.scope import Scope
from tracing.analysis.jsontext import storable
from tracing.analysis.set_up import short_name
from tracing.analysis.terms import query_terms
from tracing.clock import now_ms
from tracing.models import Issue, Tool
from tracing.registry.changes import tool_changes
from tracing.storage import search
from tracing.traces import latest_findings

MAX_LENGTH = 500
_SHOWN = 5
_CANDIDATES, _SAMPLED, _EXAMPLES = 2000, 12, 10  # issues or cases; issues; traces of each
_TERMS_SEARCHED = 8
_LEAST_OF_BEST, _LEAST_OF_A_PLAYBOOK = 0.35, 0.2
_ISSUE_NUMBER = re.compile(r"(?:#|issue\s*#?|问题\s*#?)([0-9]{1,12})(?![0-9])", re.IGNORECASE)


class ToolFigures(NamedTuple):
    tool: Tool
    calls: Figure
    success: Figure
    calls_before: Figure
    success_before: Figure
    slowest: Figure  # the 95th percentile


def _pattern_for(name: str) -> re.Pattern[str]:
    """People write `get_order` as "get order" too. Chinese has no spaces around a name."""
    parts = map(re.escape, re.split(r"[_\s-]+", name.strip("_- ")))
    return re.compile(rf"(?<!\w){'[_ -]?'.join(parts)}(?!\w)", re.IGNORECASE | re.ASCII)


class Answer:
    def __init__(self, scope: Scope, question: str, language: str = "en") -> None:
        """`language` is the reader's. A question in Chinese gets Chinese playbooks anyway."""
        self.scope, self._project_id = scope, scope.catalogue.project_id
        self.question = storable(question).strip()[:MAX_LENGTH]
        self._language = "zh" if language_of(self.question) == "zh" else language
        own = Tool.objects.filter(project_id=self._project_id)
        self._tools = self._named(own.values_list("name", flat=True))
        self._agents = self._named({each.agent for each in scope.catalogue.slices.values()})
        # A name's parts say nothing about the symptom. One that is a plain word may be both.
        self._words = _ISSUE_NUMBER.sub(" ", self.question)
        for name in self._tools + self._agents:
            self._words = (
                self._words if name.isalpha() else _pattern_for(name).sub(" ", self._words)
            )
        self._terms, self._library = terms_of(self._words), Library(self._project_id)

    def _named(self, names: Iterable[str]) -> list[str]:
        squeezed = re.sub(r"[_\s-]", "", self.question.lower())
        likely = (n for n in names if len(n) > 1 and re.sub(r"[_\s-]", "", n.lower()) in squeezed)
        found = [
            name
            for name in likely
            if name.strip("_- ") and _pattern_for(name).search(self.question)
        ]
        return sorted(found, key=len, reverse=True)[:_SHOWN]

    @cached_property
    def _by_symptom(self) -> dict[str, float]:
        """By slug, as a share of the best. If even that is no close fit, it has less than 1."""
        index = index_of(tuple(self._library.by_key.values()))
        scores = index.scores(self._words)
        full = max([index.close_score(self._words), *scores.values()])
        return {slug: score / full for slug, score in scores.items()}

    @property
    def _has_symptom(self) -> bool:
        return 1 in self._by_symptom.values()

    @property
    def is_guess(self) -> bool:
        """It names nothing, and shares only stray words with what was found."""
        is_named = self._tools or self._agents or _ISSUE_NUMBER.search(self.question)
        return not (is_named or self._has_symptom)

    @cached_property
    def _kinds(self) -> dict[str, float]:
        found: dict[str, float] = {}
        least = 0 if self._has_symptom else max(self._by_symptom.values(), default=0)
        for playbook in self._library.by_key.values():
            fit = self._by_symptom.get(playbook.slug, 0)
            fit *= fit >= least  # of loose fits, only the best is worth following
            found[playbook.kind] = max(found.get(playbook.kind, 0), fit**2)
        return found | {"": 0}

    def _fit(self, kind: str, tool: str, agent: str, text: str) -> float:
        """Of an issue or a case. What is on another tool than the one named counts for less."""
        shared = len(self._terms & terms_of(text)) / max(3, len(self._terms))
        fit = (self._kinds.get(kind, 0) + shared) * (0.5 if self._tools and tool else 1)
        return fit + 1.5 * (tool in self._tools) + 0.5 * (agent in self._agents)

    @cached_property
    def _issues(self) -> list[Issue]:
        own = Issue.objects.filter(project_id=self._project_id, count__gt=0).select_related(
            "assignee"
        )
        columns = ("id", "kind", "tool", "agent", "title", "title_values", "traces", "last_seen_ms")
        scores: dict[int, float] = {}
        for pk, kind, tool, agent, title, values, traces, last_ms in own.order_by(
            "-last_seen_ms"
        ).values_list(*columns)[:_CANDIDATES]:
            fit = self._fit(
                kind, tool, agent, f"{title} {values.get('field', '')} {values.get('name', '')}"
            )
            is_current = last_ms >= self.scope.period.start_ms
            scores[pk] = fit * (1 + 0.2 * is_current + 0.03 * math.log1p(traces)) + 1e-9 * traces
        for pk, share in self._in_traces(
            sorted(scores, key=lambda pk: -scores[pk])[:_SAMPLED]
        ).items():
            scores[pk] += share
        numbered = Issue.objects.filter(
            project_id=self._project_id, pk__in=_ISSUE_NUMBER.findall(self.question)
        )
        scores |= {merged or pk: 10 for pk, merged in numbered.values_list("id", "merged_into")}
        best, found = _best(scores), own.in_bulk(_best(scores))
        return [found[pk] for pk in best if pk in found]

    def _in_traces(self, issue_ids: list[int]) -> dict[int, float]:
        """How far the question's words are in each one's latest traces, and not in the others'."""
        terms = [each for each in query_terms(self._words) if not is_filler(each)][
            : _TERMS_SEARCHED * 3
        ]
        latest = latest_findings(issue_ids, _EXAMPLES) if terms else {}
        samples = {pk: {row[0] for row in rows} for pk, rows in latest.items() if rows}
        found = Counter[int]()
        for having in search.among(terms, set[int]().union(*samples.values())):
            shares = {pk: len(own & having) / len(own) for pk, own in samples.items()}
            usual = sum(shares.values()) / max(len(shares), 2)
            found |= Counter({pk: round(100 * (share - usual)) for pk, share in shares.items()})
        return {pk: 0.6 * hundredths / 100 for pk, hundredths in found.items()}

    @cached_property
    def issues(self) -> list[RankedIssue]:
        """With their figures in the time range."""
        own = Issue.objects.filter(pk__in=[each.pk for each in self._issues])
        ranked = {each.issue.pk: each for each in ranked_issues(self.scope, own, 0, _SHOWN)}
        return [
            ranked.get(each.pk)
            or RankedIssue(each, 0, 0, self.scope.link(issue=each.pk), sparks=[0])
            for each in self._issues
        ]

    @cached_property
    def traces(self) -> int:
        return traces_in(self.scope)

    @cached_property
    def playbooks(self) -> list[Playbook]:
        """The symptom leads. What is really wrong with a named tool or agent comes next."""
        language, named = self._language, {*self._tools, *self._agents}
        scores = dict(self._by_symptom)
        numbers = set(map(int, _ISSUE_NUMBER.findall(self.question)))
        about = [i for i in self._issues if named & {i.tool, i.agent} or i.pk in numbers]
        bonuses: dict[str, float] = {}
        for n, issue in enumerate(about):
            slug = self._library.for_issue(issue, language)[0].slug
            bonuses.setdefault(slug, 1 if issue.pk in numbers else 0.4 / (n + 1))
        bonuses |= {p.slug: 0.6 for p in self._library.own.values() if named & {p.tool, p.agent}}
        scores |= {slug: scores.get(slug, 0) + bonus for slug, bonus in bonuses.items()}
        fitting = (slug for slug in scores if scores[slug] >= _LEAST_OF_A_PLAYBOOK)
        best = sorted(fitting, key=lambda slug: -scores[slug])[:_SHOWN]
        return list(filter(None, (self._library.get(slug, language) for slug in best)))

    @cached_property
    def cases(self) -> list[Case]:
        own = Case.objects.filter(project_id=self._project_id, is_failure=True)
        columns = own.order_by("-id").values_list(
            "id", "issue", "kind", "tool", "agent", "title", "fix"
        )
        top = self._issues[0].pk if self._issues else 0
        scores = {
            pk: (self._fit(kind, tool, agent, f"{title} {fix}") + (issue_id == top))
            * (1.2 if fix else 1)
            for pk, issue_id, kind, tool, agent, title, fix in columns[:_CANDIDATES]
        }
        found = own.select_related("owner").defer("data", "spans").in_bulk(_best(scores))
        return [found[pk] for pk in _best(scores)]

    @cached_property
    def tools(self) -> list[ToolFigures]:
        named = list(Tool.objects.filter(project_id=self._project_id, name__in=self._tools))
        if not named:
            return []
        now, before = both(self.scope, "tool", "tool_problem", "tool_time", tools=self._tools)

        def of(sums: Sums, name: str) -> tuple[Figure, Figure]:
            return sums.count("tool", "calls", tool=name), success(sums, tool=name)

        return [
            ToolFigures(
                each,
                *of(now, each.name),
                *of(before, each.name),
                now.percentile(0.95, "tool_time", "calls", tool=each.name),
            )
            for each in named
        ]

    @cached_property
    def changes(self) -> list[changes.ShownChange]:
        """Of the tools that it is about, and of prompts."""
        names = self._tools or [short_name(each.tool) for each in self._issues[:1]]
        if not names:
            return []
        own = tool_changes(self._project_id).filter(tool__name__in=names)
        recent = own.filter(at_ms__gte=now_ms() - changes.RECENT_MS)[:_SHOWN]
        found = [changes.of_tool(each, self.scope) for each in recent]
        found += changes.of_prompts(self.scope, now_ms() - changes.RECENT_MS)
        return sorted(found, key=lambda each: -each.at_ms)


def _best(scores: dict[int, float]) -> list[int]:
    least = max(0.25, _LEAST_OF_BEST * max(scores.values(), default=0))
    return sorted((pk for pk in scores if scores[pk] >= least), key=lambda pk: -scores[pk])[:_SHOWN]
