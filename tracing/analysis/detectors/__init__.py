"""The registry of detectors."""

from importlib import import_module

from tracing.analysis.detectors.base import Detector

# Each is a module here, named after its kind. Of several findings on one call, the one listed
# first is the cause.
_KINDS = (
    "unknown_tool",
    "unparsable_output",
    "invalid_arguments",
    "tool_error",
    "repeated_call",
    "fabricated_result",
    "false_success",
    "context_overflow",
    "model_error",
    "reported",
)

DETECTORS: dict[str, Detector] = {
    kind: import_module(f"{__name__}.{kind}").DETECTOR for kind in _KINDS
}
