"""What a project has said about how its traces are to be diagnosed. This is a stored format."""

from typing import Literal

from msgspec import Struct

from tracing.analysis.findings import Level
from tracing.analysis.layers import Layer

Subject = Literal["tool", "arguments", "result", "answer"]
Operator = Literal["is", "is_not", "contains", "lacks", "matches", "above", "below"]


class Condition(Struct, frozen=True, forbid_unknown_fields=True):
    subject: Subject
    operator: Operator
    value: str
    field: str = ""  # a path such as `items.0.price`, into the arguments or the result


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """A team's own rule: where every condition holds, there is a finding."""

    id: int
    name: str
    kind: str
    layer: Layer
    conditions: list[Condition]
    level: Level = "failure"


class ProjectFacts(Struct, omit_defaults=True, forbid_unknown_fields=True):
    switched_off: list[str] = []  # kinds
    thresholds: dict[str, float] = {}  # by "kind.name"
    rules: list[Rule] = []


class Correction(Struct, frozen=True):
    """A person's word on one finding."""

    kind: str
    step_id: str
    call_key: str
    right_kind: str  # empty for "not a failure"; `kind` itself if the finding is right
    right_layer: Layer | None = None
