"""Replace credentials in trace content with a mark, before anything is stored."""

import hashlib
import re
from typing import Any

import msgspec
from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from tracing.analysis import jsontext
from tracing.analysis.spans import Span

MARK = re.compile(r"\[secret:[0-9a-f]{8}\]")

_LABELS = (
    "password passwd passphrase secret apikey api_key api-key secret_key secret_access_key "
    "access_key_secret private_key access_token refresh_token auth_token api_token id_token "
    "session_token 密码 密钥 口令"
).split()
_HEADERS = ["authorization", "cookie"]


def _spellings(labels: list[str]) -> set[str]:
    found = {"API key", "API Key", "api key"}
    for label in labels:
        title = label.title()
        joined = title.replace("_", "")
        found |= {label, label.upper(), title, joined, joined[0].lower() + joined[1:]}
        found.add(label.encode("unicode_escape").decode())
    return found


_QUOTE = rb"""\\{0,15}["']"""
_SEPARATOR = rb" ?(?:=>?|:|\xef\xbc\x9a|\\+uff1a| is|\xe6\x98\xaf|\\+u662f):? ?"
_TOKEN = rb"[A-Za-z0-9_\-]"
# Each matches just after its anchor. Group `secret` is what gets masked; without it, the
# anchor and the match both are.
_AFTER_LABEL = re.compile(
    rb"(?:%(quote)s)?%(separator)s(?P<open>%(quote)s)(?![,}\]])"
    rb"(?P<secret>(?!(?P=open)).{1,4096}?)(?<!\\)(?P=open)"
    % {b"quote": _QUOTE, b"separator": _SEPARATOR}
)
_AFTER_LABEL_NUMBER = re.compile(rb"(?P<requote>%s) ?: ?(?P<secret>\d{4,})(?![\d.eE])" % _QUOTE)
# Unquoted, it must look like a secret, or "the password is required" would be masked.
_AFTER_LABEL_BARE = re.compile(
    rb"(?:%s(?=[!#-%%*+\-./?-Z^-z]{0,64}\d)|=)(?P<secret>[!#-%%*+\-./0-9=?-Z^-z]{6,}(?<![.?]))"
    % _SEPARATOR
)
# In protobuf an attribute's key is followed by the tag of its value.
_AFTER_KEY = re.compile(rb'\x12|"\s*:\s*[\["]')
_HAS_DIGIT = rb"(?=[\w\-.~+/]{0,128}\d)"
_SHAPES = {
    "sk-": _HAS_DIGIT + _TOKEN + rb"{20,}",
    "sk_live_ sk_test_ rk_live_ whsec_ glpat- gsk_ misstep_": _HAS_DIGIT + _TOKEN + rb"{20,}",
    "ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ hf_ npm_": rb"[A-Za-z0-9]{20,}\w*",
    "xoxb- xoxp- xoxa- xoxs- xapp-": _HAS_DIGIT + _TOKEN + rb"{10,}",
    "AKIA ASIA": rb"[A-Z0-9]{16}\b",
    "LTAI AKID": rb"[A-Za-z0-9]{12,40}\b",
    "AIza": _TOKEN + rb"{35}",
    "eyJ": rb"%(t)s{8,4096}\.eyJ%(t)s{8,}\.%(t)s*" % {b"t": _TOKEN},
    "-----BEGIN": rb"[ A-Z]{0,20} PRIVATE KEY[ A-Z]{0,6}-----"
    rb"(?:[\w+/=\s:,]|-(?!----)|\\+[nr/])+(?:-----END[ A-Z]+-----)?",
    "Bearer bearer": rb" (?P<secret>%s[\w\-.~+/]{8,}=*|[\w\-.~+/]{24,}=*)" % _HAS_DIGIT,
    "Basic": rb" (?=[A-Za-z]{0,64}[\d+/=]|[A-Za-z]?(?:[a-z]{1,2}[A-Z]{1,4}){3})"
    rb"(?P<secret>[A-Za-z0-9+/]{12,}={0,2})",
    "://": rb"""[^\s/:@"'\\]{0,128}:(?P<secret>[^\s/"'\\]{1,256})@""",
}
_SHAPE_BY_ANCHOR = {
    anchor.encode(): re.compile(pattern)
    for anchors, pattern in _SHAPES.items()
    for anchor in anchors.split()
}
_HEADER_ANCHORS = {spelling.encode() for spelling in _spellings(_HEADERS) - _spellings([])}
_LABEL_ANCHORS = {spelling.encode() for spelling in _spellings(_LABELS)}
# Each level of JSON inside JSON doubles the backslashes.
_LABEL_ANCHORS |= {each.replace(b"\\", b"\\" * n) for each in _LABEL_ANCHORS for n in (2, 4, 8)}
_ANCHORS = [*_SHAPE_BY_ANCHOR, *sorted(_LABEL_ANCHORS), *sorted(_HEADER_ANCHORS)]
# A pattern over every byte would cost more than the rest of ingest, so anchors are found first.
_SCANNER = BytesAhoCorasick(_ANCHORS, MatchKind.LeftmostLongest, Implementation.DFA)
_SECRET_KEY = re.compile(
    "(?:{})$|(?:^|[._-])(?:headers?[._](?:proxy.)?authorization|cookie)$".format(
        "|".join(label.replace("_", "[_-]?") for label in _LABELS)
    ),
    re.IGNORECASE,
)
_WORD_START = re.compile(rb"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4})")


def may_hold_credentials(data: bytes) -> bool:
    """A quick look at encoded content, protobuf or JSON. False means that there are none."""
    for index, _, end in _SCANNER.find_matches_as_indexes(data):
        anchor = _ANCHORS[index]
        if anchor in _SHAPE_BY_ANCHOR:
            if _SHAPE_BY_ANCHOR[anchor].match(data, end):
                return True
        elif _AFTER_KEY.match(data, end) or _after_label(data, end):
            return True
    return False


def _after_label(data: bytes, position: int) -> re.Match[bytes] | None:
    return (
        _AFTER_LABEL.match(data, position)
        or _AFTER_LABEL_NUMBER.match(data, position)
        or _AFTER_LABEL_BARE.match(data, position)
    )


class Masker:
    """Equal secrets get equal marks, so a diagnosis that compares values is unchanged."""

    def __init__(self, key: str = "") -> None:
        # Keyed, or a weak password could be guessed from its mark.
        self._key = hashlib.sha256(key.encode()).digest()

    def mask_spans(self, spans: list[Span]) -> list[Span]:
        return [self._span(span) if _suspect(span) else span for span in spans]

    def mask(self, value: Any) -> Any:
        return self._value(value) if _suspect(value) else value

    def _span(self, span: Span) -> Span:
        return msgspec.convert(self._value(msgspec.to_builtins(span)), Span)

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if isinstance(value, dict):
            return {
                self._text(key): (self._whole if _SECRET_KEY.search(key) else self._value)(item)
                for key, item in value.items()
            }
        return value

    def _whole(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._whole(item) for item in value]
        if type(value) in (str, int) and value:
            return self._mark(str(value).encode()).decode()
        return self._value(value)

    def _text(self, text: str) -> str:
        data = text.encode()
        pieces: list[bytes] = []
        done = 0
        for index, start, end in _SCANNER.find_matches_as_indexes(data):
            if start < done or not (match := self._match(_ANCHORS[index], data, start, end)):
                continue
            groups = match.groupdict()
            first, last = match.span("secret") if "secret" in groups else (start, match.end())
            # A masked number gains quotes, so that its JSON still parses.
            quote = groups.get("requote", b"")
            pieces += data[done:first], quote, self._mark(data[first:last]), quote
            done = last
        if not pieces:
            return text
        masked = b"".join([*pieces, data[done:]]).decode()
        if jsontext.parsed(masked) is masked and (value := jsontext.parsed(text)) is not text:
            # A stray quote took the match past its string. Broken JSON would be a false finding.
            return jsontext.dumps(self._value(value))
        return masked

    @staticmethod
    def _match(anchor: bytes, data: bytes, start: int, end: int) -> re.Match[bytes] | None:
        if anchor in _LABEL_ANCHORS:
            return None if data[start - 1 : end + 1] == b"[secret:" else _after_label(data, end)
        if anchor in _SHAPE_BY_ANCHOR and (anchor == b"://" or _WORD_START.match(data, start)):
            return _SHAPE_BY_ANCHOR[anchor].match(data, end)
        return None

    def _mark(self, secret: bytes) -> bytes:
        if MARK.fullmatch(secret.decode()):
            return secret
        digest = hashlib.blake2b(secret, key=self._key, digest_size=4).hexdigest()
        return f"[secret:{digest}]".encode()


def _suspect(value: Any) -> bool:
    return may_hold_credentials(msgspec.json.encode(value))
