"""What an alert says. It holds names and numbers, and conversation text only if a channel asks."""

from urllib.parse import urljoin
from zoneinfo import ZoneInfo

from django.conf import settings
from django.urls import reverse, set_script_prefix
from django.utils.translation import (
    get_supported_language_variant,
    gettext_noop,
    ngettext,
    override,
)
from django.utils.translation import gettext as _
from msgspec import Struct

from badcases.playbooks.library import Library
from dashboards.alerts.incidents import is_silenced, silences_of
from dashboards.alerts.rules import Type
from dashboards.issue_origin import DIMENSION_NAMES
from dashboards.models import Channel, Delivery, Incident, Signal
from dashboards.playbook_view import fillings_for
from dashboards.tool_versions import readable
from tracing.analysis.set_up import short_name
from tracing.analysis.suspects import Suspect
from tracing.analysis.text import excerpt
from tracing.clock import MINUTE, now_ms, to_datetime, to_iso
from tracing.investigation import Investigation
from tracing.models import Issue, Tool
from tracing.selection import Catalogue, Selection
from tracing.traces import decode_finding, example_of
from tracing.wording import in_words, labelled, listed

_SENTENCES = {
    Type.NO_CONSENT: gettext_noop("No consent: %(title)s"),
    Type.REGRESSION: gettext_noop("Regressed: %(title)s"),
    Type.NEW_ISSUE: gettext_noop("New issue: %(title)s"),
    Type.ESCALATION: gettext_noop("Escalating: %(title)s"),
    Type.TOOL_CHANGE: gettext_noop("%(tool)s has a breaking change: %(change)s"),
    Type.TOOL_ERRORS: gettext_noop(
        "%(share)s of calls of %(tool)s fail (%(hit)s of %(of)s in %(minutes)s minutes)"
    ),
    Type.FAILURE_RATE: gettext_noop(
        "%(share)s of traces of %(agent)s fail (%(hit)s of %(of)s in %(minutes)s minutes)"
    ),
    Type.COST: gettext_noop("%(dollars)s spent in %(minutes)s minutes"),
    Type.SILENCE: gettext_noop("%(agent)s has stopped sending traces"),
}
_NOT_SEEN = gettext_noop("No trace has had it for %(minutes)s minutes.")
_ENDINGS = {
    Type.TOOL_CHANGE: gettext_noop("Its reminder was cleared."),
    Type.SILENCE: gettext_noop("Its traces are coming again."),
} | dict.fromkeys(
    (Type.TOOL_ERRORS, Type.FAILURE_RATE, Type.COST),
    gettext_noop("The last %(minutes)s minutes are under the threshold."),
)
_PLAYBOOKS = {
    Type.TOOL_CHANGE: "changing-a-tool",
    Type.TOOL_ERRORS: "tool_error",
    Type.COST: "budget_exceeded",
}
_MOST_OTHERS = 4


class Message(Struct):
    """These are also the fields of a webhook's body."""

    event: str
    project: str
    title: str
    url: str
    incident: int | None = None
    rule: str | None = None
    agent: str | None = None
    tool: str | None = None
    issue: int | None = None
    since: str | None = None
    suspect: str | None = None
    first_step: str | None = None
    example: str | None = None
    also: list[str] = []
    text: str = ""


def sentence_of(signal: Signal, is_bare: bool = False) -> str:
    """A bare one gives an issue's title without the name of its rule."""
    values = signal.values | {"tool": signal.tool, "agent": signal.agent or _("the agent")}
    if "wording" in values:  # of an issue or a change, kept untranslated
        values["title"] = values["change"] = in_words(values["wording"], values["values"])
    template = _SENTENCES[Type(signal.type)]
    is_title = is_bare and "%(title)s" in template
    return excerpt(values["title"] if is_title else _(template) % values, 200)


def message_for(delivery: Delivery) -> Message:
    with override(get_supported_language_variant(delivery.channel.language)):
        return _message_for(delivery)


def _message_for(delivery: Delivery) -> Message:
    channel, incident = delivery.channel, delivery.incident
    if incident is None:
        title, url = _("A test of the channel “%s”") % channel.name, _link(channel, "alerts")
        return Message("test", channel.project.name, title, url, text=url)
    lead, *others = _signals_for(channel, incident)
    message = Message(
        delivery.what,
        channel.project.name,
        sentence_of(lead),
        _page_of(lead, channel),
        incident.pk,
        lead.type,
        lead.agent or None,
        lead.tool or None,
        lead.issue_id,
        also=list(dict.fromkeys(_beside(lead, each) for each in others)),
    )
    if delivery.what == Delivery.What.RECOVERY:
        return _as_recovery(message, lead, incident)
    return _as_alert(message, lead, channel)


def _signals_for(channel: Channel, incident: Incident) -> list[Signal]:
    """First what held when the channel was told, and was meant for it. So a recovery matches."""
    sent = incident.deliveries.filter(channel=channel, what="alert", status="sent").first()
    told_ms, silences = sent.at_ms if sent else now_ms(), list(silences_of(channel.project_id))
    elsewhere = channel.project.alert_rules.filter(channels__isnull=False).exclude(channels=channel)
    foreign, ranked = set(elsewhere.values_list("id", flat=True)), incident.ranked_signals()

    def distance(signal: Signal) -> tuple[bool, bool]:
        held = signal.raised_ms <= told_ms <= (signal.ended_ms or told_ms)
        return signal.rule_id in foreign, not held

    return sorted([s for s in ranked if not is_silenced(s, silences)] or ranked, key=distance)


def _beside(lead: Signal, other: Signal) -> str:
    sentence = sentence_of(other)
    is_plain = other.agent == lead.agent or other.agent in sentence
    values = {"sentence": sentence, "agent": other.agent}
    return sentence if is_plain else _("%(sentence)s (%(agent)s)") % values


def _why_over(signal: Signal) -> str:
    issue = signal.issue and (signal.issue.merged_into or signal.issue)
    if not (signal.rule and signal.rule.is_on):
        return _("Its rule was switched off or deleted. The failure may go on.")
    if signal.type not in _ENDINGS and not (issue and issue.count):
        return _("Its findings were taken back, by late spans or by a correction.")
    if issue and issue.status == Issue.Status.MUTED:
        return _("Its issue was muted. The failure may go on.")
    if issue and issue.status == Issue.Status.RESOLVED:
        return _("Its issue was resolved.")
    return _(_ENDINGS.get(Type(signal.type), _NOT_SEEN)) % {"minutes": signal.rule.minutes}


def _as_recovery(message: Message, lead: Signal, incident: Incident) -> Message:
    minutes = max(1, ((incident.ended_ms or 0) - incident.opened_ms) // MINUTE)
    message.title = _("Over: %s") % sentence_of(lead, is_bare=True)
    message.since = to_iso(incident.opened_ms)
    said = ngettext(
        "%(why)s It was open for %(minutes)d minute.",
        "%(why)s It was open for %(minutes)d minutes.",
        minutes,
    ) % {"why": _why_over(lead), "minutes": minutes}
    message.text = f"{said}\n{message.url}"
    return message


def _as_alert(message: Message, lead: Signal, channel: Channel) -> Message:
    library, since_ms, issue = Library(channel.project_id), lead.since_ms, lead.issue
    playbook, fillings = library.get(_PLAYBOOKS.get(Type(lead.type), ""), channel.language), {}
    back_on = ""
    if issue:
        issue = issue.merged_into or issue
        found = Investigation(issue, Selection(Catalogue(issue.project_id)))
        suspects, onset = [each for each in found.suspects if not each.is_past], found.onset
        back_on = _back_on(found)
        since_ms = max(since_ms, issue.first_seen_ms)  # a rate knows only its window
        if onset and not onset.ended_ms and lead.type not in (Type.NEW_ISSUE, Type.REGRESSION):
            since_ms = onset.at_ms
        message.suspect = _suspect(readable(issue, suspects)[0]) if suspects else None
        message.example = _example(issue) if channel.includes_text else None
        playbook, fillings = (
            library.for_issue(issue, channel.language)[0],
            fillings_for(issue, suspects),
        )
    message.first_step = (playbook and playbook.first_step({"tool": lead.tool} | fillings)) or None
    if lead.type == Type.SILENCE:
        message.first_step = _("Check that the agent is running, and that its key still works.")
    message.since, more = to_iso(since_ms), len(message.also) - _MOST_OTHERS
    also = [*message.also[:_MOST_OTHERS], *([_("%d more") % more] if more > 0 else [])]
    since = to_datetime(since_ms).astimezone(ZoneInfo(channel.time_zone))
    lines = {
        _("Agent"): message.agent,
        _("Since"): f"{since:%Y-%m-%d %H:%M} {channel.time_zone}",
        _("Came back on"): back_on,
        _("Suspect"): message.suspect or (issue and _("none stands out yet")),
        _("First step"): message.first_step,
        _("Example"): message.example,
        _("Also"): _("; ").join(also),
    }
    said = [labelled(label, excerpt(str(value), 300)) for label, value in lines.items() if value]
    # The link comes first, since a channel with a short limit cuts the end off.
    message.text = "\n".join([message.url, *said])
    return message


def _suspect(suspect: Suspect) -> str:
    template, values = suspect.sentence()
    parts = {"dimension": DIMENSION_NAMES[suspect.dimension], "rates": _(template) % values}
    return _("%(dimension)s, %(rates)s") % parts


def _back_on(found: Investigation) -> str:
    """A regression is told at its first trace, which is too few to make a suspect."""
    if not (back := found.reopener):
        return ""
    values = {name: found.value_in(back, name) for name in ("prompt_version", "release")}
    return listed(f"{DIMENSION_NAMES[name]} {value}" for name, value in values.items() if value)


def _example(issue: Issue) -> str | None:
    found = example_of(issue)
    if found is None:
        return None
    finding = decode_finding(found.data)
    return f"“{found.trace.title}” {in_words(finding.sentence, finding.values)}"


def _page_of(signal: Signal, channel: Channel) -> str:
    if signal.issue_id:
        return _link(channel, "issue", signal.issue_id)
    tool = Tool.objects.filter(project_id=channel.project_id, name=short_name(signal.tool)).first()
    return _link(channel, "tool", tool.pk) if tool else _link(channel, "alerts")


def _link(channel: Channel, page: str, *ids: int) -> str:
    set_script_prefix(settings.FORCE_SCRIPT_NAME or "/")  # no request has set it in this thread
    path = reverse(page, args=[channel.project_id, *ids])
    return urljoin(settings.PUBLIC_URL or channel.site_url, path)
