"""What could not be checked in a trace, and how to turn it on."""

from django.utils.translation import gettext_lazy as _

from tracing.analysis.trace import Gap

ADVICE = {
    Gap.NO_CONTENT: _(
        "Some model calls have no messages, so arguments and answers could not be checked. Turn "
        "on content capture: for OpenTelemetry, set "
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only; for OpenInference, unset "
        "the OPENINFERENCE_HIDE_* variables."
    ),
    Gap.NO_SCHEMAS: _(
        "The tools offered to the model are not in the trace, so tool names and arguments could "
        "be checked only in part. Send the definitions as “tools” in a transcript, or in the "
        "attribute gen_ai.tool.definitions."
    ),
    Gap.DROPPED_ATTRIBUTES: _(
        "The agent’s SDK dropped attributes past its limit, so some messages are missing. Set "
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000 where the agent runs."
    ),
    Gap.PROVIDER_HISTORY: _(
        "The provider holds earlier turns of this conversation, so answers could not be checked "
        "against them. Send the whole history with each call to have them checked."
    ),
    Gap.UNKNOWN_DIALECT: _(
        "No model call or tool call was recognised, so nothing was checked. Instrument the model "
        "client, or mark spans with the attribute misstep.type."
    ),
    Gap.UNREADABLE_SPAN: _(
        "A span could not be read, and was left out of the checks. Its raw data is kept."
    ),
    Gap.INVALID_FACT: _(
        "A misstep.* attribute has a value that cannot be read, and was ignored. Compare the raw "
        "span data with the native format’s schema."
    ),
    Gap.TOO_MANY_SPANS: _(
        "This trace has more than 50,000 spans. All are stored, but only that many are read. "
        "Start a new trace for each run."
    ),
}
