"""Names, numbers and times, written the same way on every page."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from django import template
from django.templatetags.static import static
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext, gettext_lazy, ngettext_lazy

from tracing.analysis.detectors import CATALOGUE
from tracing.analysis.findings import Finding
from tracing.analysis.layers import LAYER_FIXES, LAYER_NAMES, Layer
from tracing.analysis.pricing import Cost
from tracing.analysis.statistics import percent
from tracing.clock import DAY, HOUR, MINUTE, SECOND, now_ms, to_datetime
from tracing.wording import own_words_translated

register = template.Library()
register.simple_tag(static)

OUTCOME_NAMES = {
    "failed": gettext_lazy("Failed"),
    "recovered": gettext_lazy("Recovered"),
    "ok": gettext_lazy("No failure found"),
    "pending": gettext_lazy("Waiting for spans"),
}
_STEP_TYPES = {
    "agent": gettext_lazy("Agent"),
    "model": gettext_lazy("Model"),
    "tool": gettext_lazy("Tool"),
    "retrieval": gettext_lazy("Retrieval"),
    "memory": gettext_lazy("Memory"),
    "plan": gettext_lazy("Plan"),
    "handoff": gettext_lazy("Hand-off"),
    "parse_failure": gettext_lazy("Parse failure"),
    "message": gettext_lazy("Message between agents"),
    "human": gettext_lazy("Human"),
    "other": gettext_lazy("Step"),
}
_ROLES = {
    "system": gettext_lazy("System"),
    "user": gettext_lazy("User"),
    "assistant": gettext_lazy("Model"),
    "tool": gettext_lazy("Tool"),
}
_BADGES = {
    "new": gettext_lazy("New"),
    "regressed": gettext_lazy("Regressed"),
    "escalating": gettext_lazy("Escalating"),
}
_PARSE_REASONS = {
    "code_fence": gettext_lazy("In a code fence"),
    "prose_around": gettext_lazy("Prose around it"),
    "cut_off": gettext_lazy("Cut off"),
    "control_character": gettext_lazy("A raw control character"),
    "not_an_object": gettext_lazy("Not an object"),
    "empty": gettext_lazy("Empty"),
    "not_json": gettext_lazy("Not JSON"),
    "too_deep": gettext_lazy("Nested too deeply"),
    "key_case": gettext_lazy("A key in another case"),
    "schema": gettext_lazy("Breaks the schema"),
    "reported": gettext_lazy("The agent’s parser raised"),
}
# Django's `timesince` counts in units that read stiffly in Chinese before "ago".
_AGES = (
    (365 * DAY, ngettext_lazy("%d year ago", "%d years ago")),
    (30 * DAY, ngettext_lazy("%d month ago", "%d months ago")),
    (7 * DAY, ngettext_lazy("%d week ago", "%d weeks ago")),
    (DAY, ngettext_lazy("%d day ago", "%d days ago")),
    (HOUR, ngettext_lazy("%d hour ago", "%d hours ago")),
    (MINUTE, ngettext_lazy("%d minute ago", "%d minutes ago")),
)
_NAME_START, _NAME_END = 32, 15  # characters
_PLOTLY_VERSION = version("plotly")


@register.simple_tag
def icon(name: str) -> SafeString:
    return _icon(name)


@cache
def _icon(name: str) -> SafeString:
    sprite = static("dashboards/icons.svg")
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', sprite, name
    )


@register.simple_tag
def plotly_url() -> str:
    return reverse("plotly", args=[_PLOTLY_VERSION])


@register.filter
def layer_name(layer: str) -> str:
    return gettext(LAYER_NAMES[Layer(layer)])


@register.filter
def layer_fix(layer: str) -> str:
    return gettext(LAYER_FIXES[Layer(layer)])


@register.filter
def layer_chip(layer: str) -> SafeString:
    return format_html('<span class="chip layer-{}">{}</span>', layer, layer_name(layer))


@register.filter
def kind_name(kind: str) -> str:
    if kind in CATALOGUE:
        return gettext(CATALOGUE[kind][1])
    return kind.replace("_", " ").capitalize()  # a project's own


@register.filter
def outcome_badge(outcome: str) -> SafeString:
    name = OUTCOME_NAMES[outcome]
    return format_html('<span class="outcome outcome-{}">{}{}</span>', outcome, icon(outcome), name)


@register.filter
def step_type(name: str) -> str:
    return str(_STEP_TYPES[name])


@register.filter
def role_name(role: str) -> str:
    return str(_ROLES[role])


@register.filter
def issue_title(issue: Any) -> SafeString:
    return filled(issue.title, issue.title_values, is_brief=True)


@register.filter
def brief(name: object) -> SafeString:
    """A long name loses its middle, since versions differ at the end."""
    text = str(name)
    if len(text) <= _NAME_START + _NAME_END + 1:
        return escape(text)
    end = "" if text.endswith("…") else text[-_NAME_END:]  # the analysis may have cut it already
    return format_html('<span title="{}">{}…{}</span>', text, text[:_NAME_START], end)


@register.filter
def evidence(finding: Any) -> SafeString:
    return filled(finding.sentence, finding.values)


@register.filter
def agent_names(agents: list[str]) -> str:
    """A trace need not name its agent."""
    return ", ".join(each or gettext("(none)") for each in agents)


@register.filter
def position_in(item: Any, items: list[Any]) -> int:
    return items.index(item)


def filled(wording: str, values: Mapping[str, Any], is_brief: bool = False) -> SafeString:
    """Translate a finding's template, and set its values apart from our own words."""
    markup = {"name": "{}", "message": "<em>{}</em>", "claim": "<em>{}</em>"}
    marked = {
        name: format_html(markup[name], value)
        if name in markup
        else format_html("<code>{}</code>", brief(value) if is_brief else value)
        for name, value in own_words_translated(values).items()
    }
    return SafeString(format_html("{}", gettext(wording)) % marked)


@register.filter
def share(part: int, whole: int) -> str:
    return percent(part / whole if whole else 0)


@register.filter
def grouped(number: object) -> str:
    """`intcomma` is twenty times slower, and groups nothing in Chinese."""
    return f"{number:,}" if isinstance(number, int | float) else "–"


@register.filter
def linked(figure: Any) -> SafeString:
    if not figure.url:
        return escape(figure.text)
    known = "" if figure.traces is None else format_html(' data-traces="{}"', figure.traces)
    return format_html('<a href="{}"{}>{}</a>', figure.url, known, figure.text)


@register.filter
def badge_name(badge: str) -> str:
    return str(_BADGES[badge])


@register.filter
def parse_reason(finding: Finding) -> str:
    return str(_PARSE_REASONS.get(finding.reason) or kind_name(finding.kind))


@register.filter
def expected_format(finding: Finding) -> str:
    if finding.kind == "tool_call_as_text":
        return gettext("A real call of %s") % finding.tool
    if finding.tool:
        return gettext("JSON arguments of %s") % finding.tool
    whole = gettext("A whole reply") if finding.kind == "truncated_output" else gettext("JSON")
    return str(finding.values.get("expected") or whole)


@register.filter
def money(cost: Cost | None) -> str:
    if cost is None or not (cost.dollars or cost.unpriced):
        return ""
    if not cost.dollars:
        return gettext("cost unknown")
    known = f"${cost.dollars:,.2f}" if cost.dollars >= 1 else f"${cost.dollars:.4f}"
    known = "<$0.0001" if cost.dollars < 0.00005 else known
    return gettext("%s + unknown") % known if cost.unpriced else known


@register.filter
def amount(cost: Cost | None) -> str:
    """As `money`, under a label that already says that it is a cost."""
    return gettext("Unknown") if cost and cost.unpriced and not cost.dollars else money(cost)


@register.filter
def duration(ms: float | None) -> str:
    if ms is None:
        return ""
    if ms < SECOND:
        return gettext("%d ms") % round(ms)
    seconds = ms / SECOND
    return gettext("%.1f s") % seconds if seconds < 120 else gettext("%d min") % round(seconds / 60)


@register.filter
def moment(ms: int) -> SafeString:
    local = timezone.localtime(to_datetime(ms))
    this_year = local.year == timezone.localtime().year
    text = date_format(local, gettext("M j, H:i:s") if this_year else gettext("M j Y, H:i"))
    return _time(ms, text)


@register.filter
def ago(ms: int) -> SafeString:
    age = now_ms() - ms
    for unit, wording in _AGES:
        if age >= unit:
            return _time(ms, wording % (age // unit))
    return _time(ms, gettext("just now"))


def _time(ms: int, text: str) -> SafeString:
    local = timezone.localtime(to_datetime(ms))
    full = f"{local:%Y-%m-%d %H:%M:%S} {timezone.get_current_timezone_name()}"
    return format_html('<time datetime="{}" title="{}">{}</time>', local.isoformat(), full, text)


@register.filter
def sparkline(counts: list[int]) -> SafeString:
    peak = max(counts) or 1
    heights = ((n, max(24 * count // peak, 2) if count else 0.5) for n, count in enumerate(counts))
    path = "".join(f"M{n}.5 24v-{height}" for n, height in heights)
    return format_html(
        '<svg class="spark" viewBox="0 0 {} 24" preserveAspectRatio="none" aria-hidden="true">'
        '<path d="{}"/></svg>',
        len(counts),
        path,
    )
