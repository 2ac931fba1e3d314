"""Hand a message to Apprise, for each type of channel."""

import base64
import hmac
import html
import logging
import re
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import requests
from apprise import Apprise, AppriseAsset, NotifyBase, NotifyType
from apprise.exception import AppriseException
from apprise.plugins.dingtalk import NotifyDingTalk
from apprise.plugins.email import NotifyEmail
from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP, NotifyPagerDuty
from msgspec import Struct

from dashboards.alerts.addresses import check_host
from dashboards.alerts.message import Message
from dashboards.models import Channel
from tracing.analysis import jsontext
from tracing.analysis.limits import BadInputError
from tracing.analysis.sentences import Text, gettext_noop, sentence
from tracing.analysis.text import excerpt

Type = Channel.Type

NEEDS_TLS = gettext_noop("It needs TLS, unless a server admin allows it not to.")
_ASSET = AppriseAsset(app_id="Misstep", app_desc="Misstep", http_redirects=False, async_mode=False)
_OPTIONS: dict[str, Any] = {"asset": _ASSET, "cto": 4, "rto": 6, "overflow": "truncate"}
# In a chat, these would let a name from a trace mention everyone, or pose as a link.
_INERT = str.maketrans("<>", "‹›")
_WECOM_BYTES = 2048
_ANSWERED = gettext_noop("It answered %(status)s.")
_UNREACHABLE = gettext_noop("It could not be reached. Check its address and port.")
_REFUSED = gettext_noop("%(name)s refused it, with the code %(code)s.")
_NO_BOT = gettext_noop("What answered is not a %(name)s bot.")
_NOTIFY_TYPES = {
    "alert": NotifyType.FAILURE,
    "recovery": NotifyType.SUCCESS,
    "test": NotifyType.INFO,
}


class Target(Struct, omit_defaults=True):
    """A channel's secret settings. This is a stored format."""

    url: str = ""
    secret: str = ""  # that signs; for PagerDuty the integration key; for e-mail the password
    region: str = "us"
    server: str = ""
    port: int | None = None
    security: str = "starttls"
    user: str = ""
    sender: str = ""
    recipients: list[str] = []

    def host_for(self, channel_type: str) -> str:
        if channel_type == Type.EMAIL:
            return self.server
        url = PAGERDUTY_API_LOOKUP[self.region] if channel_type == Type.PAGERDUTY else self.url
        # As the library that connects will read it, since two parsers can disagree.
        return urlsplit(requests.Request("POST", url).prepare().url or "").hostname or ""


def check(channel: Channel, target: Target, must_resolve: bool = True) -> None:
    """TLS is what stops a name that passes this check from then leading somewhere else."""
    is_plain = target.security == "insecure" or target.url.lower().startswith("http:")
    if is_plain and not channel.allows_private:
        raise BadInputError(NEEDS_TLS)
    check_host(target.host_for(channel.type), channel.allows_private, must_resolve)


def plugin_for(channel: Channel, target: Target, message: Message, delivery_key: str) -> NotifyBase:
    try:
        return _PLUGINS[Type(channel.type)](target, message, delivery_key)
    except AppriseException:
        raise BadInputError(
            gettext_noop("Those settings do not fit this type of channel.")
        ) from None


def send(channel: Channel, target: Target, message: Message, delivery_key: str) -> None:
    check(channel, target)
    title, text = excerpt(f"[{message.project}] {message.title}", 250), message.text
    if channel.type not in (Type.EMAIL, Type.WEBHOOK):
        title, text = title.translate(_INERT), text.translate(_INERT)
    plugin = plugin_for(channel, target, message, delivery_key)
    sender = Apprise(plugin, asset=_ASSET)
    kind = _NOTIFY_TYPES[message.event]
    with sender.notify(text, title, kind, "text", log_level=logging.WARNING) as result:
        if not result:
            reasons = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
            own = plugin.problem if isinstance(plugin, _Posted) else ""
            raise BadInputError(own or _problem_in(reasons))


def _problem_in(reasons: str) -> Text:
    """Apprise gives its reasons only as English lines of its log."""
    if code := re.search(r"DingTalk refused .*?error=(-?\d{1,20}|None)", reasons):
        name = gettext_noop("DingTalk")
        if code[1] == "None":
            return sentence(_NO_BOT, name=name)
        return sentence(_REFUSED, name=name, code=code[1])
    if "Connection error while submitting email" in reasons:  # a refused password too
        return gettext_noop(
            "The mail server could not be reached, or refused it. "
            "Check the server, port, encryption, user name, password and addresses."
        )
    if "A Connection error" in reasons:
        return _UNREACHABLE
    if status := re.search(r"error=(\d{3})\b", reasons):
        return sentence(_ANSWERED, status=status[1])
    if not reasons:
        return gettext_noop("It was not accepted.")
    said = gettext_noop("It could not be sent. Apprise says: %(reasons)s")
    return sentence(said, reasons=excerpt(reasons, 300))


class _Posted(NotifyBase):
    """Apprise signs neither for Feishu nor for webhooks, and takes any 200 for WeCom's yes.

    To Slack it sends only an attachment, of which a phone's notification shows nothing.
    """

    def __init__(self, target: Target, message: Message, delivery_key: str) -> None:
        super().__init__(**_OPTIONS)  # type: ignore[no-untyped-call]
        self.target, self.message, self.delivery_key = target, message, delivery_key
        self.problem: Text = ""

    def url(self, privacy: bool = False, *_: Any, **__: Any) -> str:
        return "misstep://"

    def post(self, body: bytes, **headers: str) -> bytes | None:
        """The start of the answer, or None if it was a refusal."""
        try:
            with requests.post(
                self.target.url,
                body,
                headers=headers | {"Content-Type": "application/json"},
                timeout=self.request_timeout,
                allow_redirects=False,
                stream=True,
            ) as response:
                if 200 <= response.status_code < 300:
                    return next(response.iter_content(4096), b"")
                self.problem = sentence(_ANSWERED, status=response.status_code)
        except requests.Timeout:
            self.problem = gettext_noop("It did not answer in time.")
        except requests.exceptions.SSLError:
            self.problem = gettext_noop("No TLS connection could be made. Check its certificate.")
        except requests.RequestException:
            self.problem = _UNREACHABLE
        return None

    def post_to_bot(self, payload: jsontext.Json, service: str, *code_keys: str) -> bool:
        """A bot refuses with a 200 too, and so may a proxy in its place."""
        answer = self.post(jsontext.dumps(payload).encode())
        said = jsontext.as_object((answer or b"").decode(errors="replace"))
        code = jsontext.first(said, *code_keys)
        if code:
            self.problem = sentence(_REFUSED, name=service, code=str(code)[:20])
        elif answer is not None and code is None:
            self.problem = sentence(_NO_BOT, name=service)
        return bool(code == 0)


class _Slack(_Posted):
    def send(self, body: str, title: str = "", *_: Any, **__: Any) -> bool:
        text = html.escape(f"{title}\n{body}", quote=False)
        payload = {"text": text, "mrkdwn": False, "unfurl_links": False}
        answer = self.post(jsontext.dumps(payload).encode())
        if answer not in (None, b"ok"):
            self.problem = gettext_noop("What answered is not a Slack incoming webhook.")
        return answer == b"ok"


class _Feishu(_Posted):
    def send(self, body: str, title: str = "", *_: Any, **__: Any) -> bool:
        payload: dict[str, Any] = {"msg_type": "text", "content": {"text": f"{title}\n{body}"}}
        if self.target.secret:
            now = str(int(time.time()))
            # The time and the secret are the key, and the message is empty.
            digest = hmac.digest(f"{now}\n{self.target.secret}".encode(), b"", "sha256")
            payload |= {"timestamp": now, "sign": base64.b64encode(digest).decode()}
        # Older deployments give only `StatusCode`.
        return self.post_to_bot(payload, gettext_noop("Feishu"), "code", "StatusCode")


class _WeCom(_Posted):
    def send(self, body: str, title: str = "", *_: Any, **__: Any) -> bool:
        content = f"{title}\n{body}".encode()[:_WECOM_BYTES].decode(errors="ignore")
        return self.post_to_bot(
            {"msgtype": "text", "text": {"content": content}}, gettext_noop("WeCom"), "errcode"
        )


class _Webhook(_Posted):
    def send(self, *_: Any, **__: Any) -> bool:
        body, now = jsontext.dumps(self.message).encode(), str(int(time.time()))
        digest = hmac.digest(self.target.secret.encode(), f"{now}.".encode() + body, "sha256")
        headers = {
            "X-Misstep-Delivery": self.delivery_key,
            "X-Misstep-Timestamp": now,
            "X-Misstep-Signature": f"sha256={digest.hex()}",
        }
        return self.post(body, **headers) is not None


def _dingtalk(target: Target, *_: object) -> NotifyBase:
    plugin = NotifyDingTalk("unused", secret=target.secret or None, **_OPTIONS)
    # The address that was typed, so that a private deployment works too.
    plugin.notify_url = target.url.replace("{", "{{").replace("}", "}}")
    return plugin


def _pagerduty(target: Target, message: Message, delivery_key: str) -> NotifyBase:
    return NotifyPagerDuty(
        target.secret,  # Apprise insists on an API key, which the Events API ignores
        target.secret,
        source="Misstep",
        component=message.agent,
        include_image=False,
        click=message.url,
        region_name=target.region,
        action="resolve" if message.event == "recovery" else "trigger",
        dedup=delivery_key.rpartition("-")[0],
        **_OPTIONS,
    )


def _email(target: Target, *_: object) -> NotifyBase:
    return NotifyEmail(
        host=target.server,
        smtp_host=target.server,
        port=target.port,
        secure_mode=target.security,
        user=target.user or None,
        password=target.secret or None,
        from_addr=target.sender,
        targets=target.recipients,
        format="text",
        **_OPTIONS,
    )


_PLUGINS: dict[Type, Callable[[Target, Message, str], NotifyBase]] = {
    Type.SLACK: _Slack,
    Type.FEISHU: _Feishu,
    Type.DINGTALK: _dingtalk,
    Type.WECOM: _WeCom,
    Type.PAGERDUTY: _pagerduty,
    Type.EMAIL: _email,
    Type.WEBHOOK: _Webhook,
}
