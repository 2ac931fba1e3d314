"""Two instrumentations can each record one call, in spans that nest or overlap. It counts once."""

from tracing.analysis.trace import ModelCall, Step

_MOST_AT_ONCE = 64


def demote_wrappers(steps: list[Step]) -> None:
    """`steps` are in tree order. Each also learns the agent that it runs under."""
    ancestors: list[Step] = []
    wrapped: dict[str, tuple[Step, list[Step]]] = {}
    for step in steps:
        while ancestors and ancestors[-1].depth >= step.depth:
            ancestors.pop()
        outer = ancestors[-1] if ancestors else None
        if not step.agent:
            step.agent = step.name if step.type == "agent" else outer.agent if outer else ""
        if step.type not in ("model", "tool", "agent"):
            continue
        if outer and outer.type == step.type != "agent" and (step.model or outer.name == step.name):
            wrapped.setdefault(outer.id, (outer, []))[1].append(step)
        ancestors.append(step)
    for outer, inner in reversed(wrapped.values()):
        if len(inner) == 1:
            _merge(inner[0], outer)
        else:
            _demote(outer)
    models = sorted((step for step in steps if step.model), key=lambda step: step.start_ns)
    for position, step in enumerate(models):
        for later in models[position + 1 : position + _MOST_AT_ONCE]:
            if later.start_ns >= step.end_ns:
                break
            if step.model and later.model and _same_call(step.model, later.model):
                _merge(step, later)


def _same_call(one: ModelCall, other: ModelCall) -> bool:
    """Of two calls that overlap in time. Anthropic's SDK adds a span with no content."""
    if one.response_id and other.response_id:
        return one.response_id == other.response_id and bool(one.history) != bool(other.history)
    prompt_sizes = {call.usage.input if call.usage else None for call in (one, other)}
    return bool(one.history) != bool(other.history) and len(prompt_sizes) == 1


def _merge(one: Step, other: Step) -> None:
    kept, dropped = sorted((one, other), key=_richness, reverse=True)
    kept.facts = kept.facts or dropped.facts
    if kept.model and dropped.model:
        _fill(kept.model, dropped.model)
        if not dropped.model.history:
            # It is the client's own span, which has the provider's figures.
            kept.model.usage = dropped.model.usage or kept.model.usage
    _demote(dropped)


def _demote(step: Step) -> None:
    step.type, step.model, step.facts = "other", None, None


def _richness(step: Step) -> tuple[bool, bool]:
    if call := step.model:
        return bool(call.history), call.output is not None
    return step.input is not None, step.output is not None


def _fill(call: ModelCall, other: ModelCall) -> None:
    for field in ("model", "output", "tools", "settings", "usage", "finish_reason", "continues"):
        setattr(call, field, getattr(call, field) or getattr(other, field))
