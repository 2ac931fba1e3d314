"""An agent with no framework, on the openai or the anthropic client."""

import json

from anthropic import Anthropic
from library import FEATURES, INSTRUCTIONS, MODEL, TOOL, main, snippet
from openai import OpenAI
from openai.lib.streaming.chat import ChatCompletionStreamState


def run_tool(arguments):
    return json.dumps(snippet["get_loan"](**arguments))


def complete(**request):
    create = OpenAI().chat.completions.create
    if "stream" not in FEATURES:
        return create(**request)
    state = ChatCompletionStreamState()
    for chunk in create(**request, stream=True, stream_options={"include_usage": True}):
        state.handle_chunk(chunk)
    return state.get_final_completion()


def chat(question):
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question}]
    tools = [{"type": "function", "function": TOOL}]
    while True:
        message = complete(model=MODEL, messages=list(messages), tools=tools).choices[0].message
        if not message.tool_calls:
            return message.content
        wanted = {"id": True, "type": True, "function": {"name", "arguments"}}
        calls = [call.model_dump(include=wanted) for call in message.tool_calls]
        messages.append({"role": "assistant", "content": message.content, "tool_calls": calls})
        for call in message.tool_calls:
            result = run_tool(json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def respond(**request):
    create = OpenAI().responses.create
    if "stream" not in FEATURES:
        return create(**request)
    *_, completed = create(**request, stream=True)
    return completed.response


def responses(question):
    tools = [{"type": "function", **TOOL}]
    history = {"input": [{"role": "user", "content": question}]}
    while True:
        response = respond(model=MODEL, instructions=INSTRUCTIONS, tools=tools, **history)
        results = [
            {
                "type": "function_call_output",
                "call_id": item.call_id,
                "output": run_tool(json.loads(item.arguments)),
            }
            for item in response.output
            if item.type == "function_call"
        ]
        if not results:
            return response.output_text
        if "previous" in FEATURES:
            history = {"input": results, "previous_response_id": response.id}
        else:
            history = {"input": [*history["input"], *response.output, *results]}


def create_message(**request):
    if "stream" not in FEATURES:
        return Anthropic().messages.create(**request)
    with Anthropic().messages.stream(**request) as stream:
        return stream.get_final_message()


def anthropic(question):
    messages = [{"role": "user", "content": question}]
    tool = {
        "name": TOOL["name"],
        "description": TOOL["description"],
        "input_schema": TOOL["parameters"],
    }
    while True:
        message = create_message(
            model=MODEL, max_tokens=500, system=INSTRUCTIONS, messages=list(messages), tools=[tool]
        )
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": run_tool(block.input)}
            for block in message.content
            if block.type == "tool_use"
        ]
        if not results:
            return message.content[0].text
        messages.append({"role": "assistant", "content": message.content})
        messages.append({"role": "user", "content": results})


main({"chat": chat, "responses": responses, "anthropic": anthropic}[FEATURES[0]])
