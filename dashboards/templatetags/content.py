"""Show a trace's text: always as text, cut to size, with the offending value marked."""

from collections.abc import Sequence
from typing import Any

import msgspec
from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext

from tracing.analysis import jsontext
from tracing.analysis.findings import Finding
from tracing.analysis.text import excerpt, readable

register = template.Library()
register.filter(excerpt)

SHOWN_AT_FIRST = 2000  # characters
_SHOWN_IN_FULL = 2_000_000


@register.simple_tag(takes_context=True)
def content(
    context: Any,
    text: Any,
    findings: Sequence[Finding] | str = (),
    indent: bool = False,
    length: int = SHOWN_AT_FIRST,
) -> SafeString:
    """`context["more_url"]` fetches the enclosing `.expandable` again, uncut."""
    text = jsontext.as_text(text) or ""
    if indent and text[:1] in "{[" and jsontext.parsed(text) is not text:
        text = _indented(text)
    text = readable(text)
    marked = next(
        filter(None, (_find(text, f) for f in findings if isinstance(f, Finding))), (0, 0)
    )
    length = _SHOWN_IN_FULL if context.get("full") else length
    start = max(0, min(marked[0] - length // 4, len(text) - length))
    stop = start + length
    first, last = max(marked[0], start), max(min(marked[1], stop), start)
    html = SafeString("… " if start else "") + escape(text[start:first])
    if last > first:
        html += format_html("<mark>{}</mark>", text[first:last])
    html += escape(text[last:stop])
    if len(text) > length:
        html += _show_all(context, len(text))
    return html


def _indented(text: str) -> str:
    try:
        return msgspec.json.format(text, indent=2)  # it keeps every digit as it was written
    except msgspec.DecodeError:
        return text


def _find(text: str, finding: Finding) -> tuple[int, int] | None:
    value = readable(finding.offending)
    # A short value may also occur earlier, so the search starts at its field.
    field = finding.values.get("field", "").rpartition(".")[2].removesuffix("[]")
    start = text.find(value, max(0, text.find(f'"{field}"')) if field else 0)
    return (start, start + len(value)) if value and start >= 0 else None


def _show_all(context: Any, length: int) -> SafeString:
    size = gettext("%s characters") % f"{length:,}"
    if context.get("full") or not context.get("more_url"):
        return format_html(' <span class="muted">… {}</span>', size)
    return format_html(
        ' … <button class="link" hx-get="{}" hx-target="closest .expandable" '
        'hx-swap="outerHTML">{}</button>',
        context["more_url"],
        gettext("Show all %s") % size,
    )
