"""Read `misstep.*` attributes, which add to whatever a span's own dialect says."""

import difflib
import re
from functools import cache
from typing import Any, TypeVar, get_args

import msgspec

from tracing.analysis import declared, jsontext
from tracing.analysis.formats import chat, messages
from tracing.analysis.formats.times import read_day_or_time
from tracing.analysis.jsontext import Json, as_text
from tracing.analysis.spans import Span
from tracing.analysis.trace import Gap, Message, ModelCall, Step, Usage

F = TypeVar("F", bound=declared.Facts)

PREFIX = "misstep."
CLASSES: dict[str, type[declared.StepFacts]] = {
    kind.__struct_config__.tag: kind for kind in get_args(declared.AnyStep)
}
_TOP: list[type[declared.Facts]] = [*CLASSES.values(), declared.TraceFacts]
_FIELDS = {"type"}.union(*(kind.__struct_fields__ for kind in _TOP))
KEYS = frozenset(PREFIX + field for field in _FIELDS)
_TRACE_KEYS = frozenset(PREFIX + field for field in declared.TraceFacts.__struct_fields__)
_NESTED = (
    declared.TokenUsage,
    declared.Retry,
    declared.Confirmation,
    declared.PlanItem,
    declared.Budgets,
    declared.Constraint,
    declared.Judgement,
    declared.NativeTrace,
)
# An attribute's key, in protobuf or in JSON.
_ENCODED_KEY = re.compile(rb'misstep\.([\w.]{1,60})(?:\x12|":)')
# These hold text as it is, even if that text happens to be JSON.
_KEPT_AS_TEXT = {"arguments", "raw_arguments", "result", "shown_result", "value", "input"}


def suggestion(misspelt: str) -> str:
    known = _FIELDS.union(*(kind.__struct_fields__ for kind in _NESTED)) - {misspelt}
    close = difflib.get_close_matches(misspelt[:60], sorted(known), n=1)
    return f"; did you mean `{close[0]}`?" if close else ""


def misspelt_attributes(encoded: bytes) -> list[str]:
    """A warning for each `misstep.*` attribute in a request that means nothing."""
    names = {name.decode() for name in set(_ENCODED_KEY.findall(encoded))} - _FIELDS
    return [f"unknown attribute `{PREFIX}{name}`{suggestion(name)}" for name in sorted(names)[:10]]


def as_attributes(fields: Json) -> Json:
    return {PREFIX + name: value for name, value in fields.items()}


@cache
def _field_types(kind: type[declared.Facts]) -> list[tuple[str, str, Any]]:
    return [(PREFIX + each.name, each.name, each.type) for each in msgspec.structs.fields(kind)]


def _convert(attributes: Json, kind: type[F], gaps: set[Gap]) -> F:
    """A field with a wrong value costs only itself."""
    values = {}
    for key, name, expected in _field_types(kind):
        if (value := attributes.get(key)) is None:
            continue
        structured = isinstance(value, str) and value[:1] in "[{" and name not in _KEPT_AS_TEXT
        # An attribute cannot nest, so a structure comes as JSON. But plain text can look like one.
        may_parse = structured and (name != "output" or '"role"' in value)
        for candidate in (jsontext.parsed(value), value) if may_parse else (value,):
            try:
                values[name] = msgspec.convert(candidate, expected, strict=False)
                break
            except msgspec.ValidationError:
                continue
        else:
            gaps.add(Gap.INVALID_FACT)
    return kind(**values)


def read_trace_facts(headers: list[Span], spans: list[Span], gaps: set[Gap]) -> declared.TraceFacts:
    """`spans` are in tree order, and the outermost wins. Of headers, the last received does."""
    attributes: Json = {}
    for span in reversed(spans):
        if not _TRACE_KEYS.isdisjoint(span.attributes):
            # On a model call, `tools` is that call's own.
            own = {PREFIX + "tools"} if span.attributes.get(PREFIX + "type") == "model" else set()
            attributes |= {
                key: span.attributes[key] for key in _TRACE_KEYS - own if key in span.attributes
            }
    for header in sorted(headers, key=lambda header: header.received_ns):
        attributes |= {
            k: v for k, v in as_attributes(header.attributes).items() if k in _TRACE_KEYS and v
        }
    return _convert(attributes, declared.TraceFacts, gaps) if attributes else declared.TraceFacts()


def read_step(span: Span, step: Step, gaps: set[Gap]) -> None:
    stated = span.attributes.get(PREFIX + "type", step.type)
    if not isinstance(stated, str) or stated not in CLASSES:
        gaps.add(Gap.INVALID_FACT)
        stated = step.type
    facts = step.facts = _convert(span.attributes, CLASSES[stated], gaps)
    step.type = stated
    step.model = step.model if stated == "model" else None
    step.name = facts.name or step.name or _default_name(facts) or stated
    step.agent = facts.agent or step.agent
    step.error = step.error if facts.error is None else facts.error
    match facts:
        case declared.ModelFacts():
            step.model = _model_call(facts, step.model or ModelCall())
        case declared.ToolFacts():
            step.call_id = facts.call_id or step.call_id
            step.input = _first_text(facts.arguments, facts.raw_arguments, step.input)
            step.output = _first_text(facts.result, step.output)
        case declared.RetrievalFacts():
            step.input = facts.query or step.input
            step.output = _first_text(facts.documents, step.output)
        case declared.MemoryFacts():
            step.output = as_text(facts.value)
            if not all(map(read_day_or_time, filter(None, (facts.date, facts.expires_at)))):
                gaps.add(Gap.INVALID_FACT)
        case declared.HandoffFacts() | declared.HumanFacts():
            step.input = facts.text
        case declared.OtherFacts():
            step.input = _first_text(facts.input, step.input)
            step.output = _first_text(facts.output, step.output)


def _first_text(*values: Any) -> str | None:
    return next((as_text(value) for value in values if value is not None), None)


def _default_name(facts: declared.StepFacts) -> str | None:
    match facts:
        case declared.ModelFacts():
            return facts.model
        case declared.MemoryFacts():
            return facts.key
        case declared.PlanFacts():
            return facts.goal
        case declared.HandoffFacts():
            return f"{facts.from_agent or ''} → {facts.to_agent or ''}".strip()
        case declared.AgentFacts():
            return facts.agent
    return None


def _model_call(facts: declared.ModelFacts, call: ModelCall) -> ModelCall:
    call.model = facts.model or call.model
    call.history = messages.read_all(facts.messages) or call.history
    call.tools = chat.read_tools(facts.tools) or call.tools
    call.settings = call.settings | chat.read_settings(facts.settings or {})
    call.finish_reason = chat.read_finish_reason(facts.finish_reason) or call.finish_reason
    if isinstance(facts.output, dict):
        call.output = messages.read_reply({"role": "assistant"} | facts.output)
    elif (text := _first_text(facts.output, facts.raw_output)) is not None and not call.output:
        call.output = Message("assistant", text)
    if used := facts.usage:
        call.usage = Usage(
            used.input_tokens, used.output_tokens, used.cached_tokens, used.cache_write_tokens
        )
    return call
