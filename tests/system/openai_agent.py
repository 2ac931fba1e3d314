"""A small agent on the real `openai` client. The exporter's settings come from the environment."""

import sys

from openai import OpenAI
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
OpenAIInstrumentor().instrument(tracer_provider=provider)

schema = {"type": "object", "properties": {"loan_id": {"type": "string", "pattern": r"^L-\d{5}$"}}}
tools = [{"type": "function", "function": {"name": "get_loan", "parameters": schema}}]
client = OpenAI(base_url=sys.argv[1], api_key="unused")
messages = [{"role": "user", "content": "我昨天借的书什么时候还？"}]
while True:
    reply = client.chat.completions.create(model="m1", messages=messages, tools=tools)
    message = reply.choices[0].message
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        messages.append({"role": "tool", "tool_call_id": call.id, "content": "Error: bad request"})
provider.shutdown()
