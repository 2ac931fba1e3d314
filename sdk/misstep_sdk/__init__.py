"""Report an AI agent's runs to Misstep. Nothing here raises into the agent, or makes it wait."""

from misstep_sdk.connection import feedback, flush, init
from misstep_sdk.records import (
    record_confirmation,
    record_handoff,
    record_memory,
    record_parse_failure,
    record_plan,
    record_retry,
    record_verdict,
)
from misstep_sdk.steps import Step, agent, current_trace_id, model, retrieval, tool

__all__ = [
    "Step",
    "agent",
    "current_trace_id",
    "feedback",
    "flush",
    "init",
    "model",
    "record_confirmation",
    "record_handoff",
    "record_memory",
    "record_parse_failure",
    "record_plan",
    "record_retry",
    "record_verdict",
    "retrieval",
    "tool",
]
