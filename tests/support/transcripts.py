"""Write transcripts briefly, and diagnose them."""

import json

from tracing.analysis.diagnosis import analyse
from tracing.analysis.formats import transcript


def tool(name, required=None, **properties):
    parameters = {
        "type": "object",
        "properties": properties,
        "required": list(properties) if required is None else required,
        "additionalProperties": False,
    }
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TEXT = {"type": "string"}
LOAN_ID = {"type": "string", "pattern": r"^L-\d{5}$"}
LIBRARY = [
    tool("get_loan", loan_id=LOAN_ID),
    tool("cancel_hold", hold_id=TEXT),
    tool("search_books", ["query"], query=TEXT, format={"enum": ["print", "audio"]}),
    tool("list_branches"),
]
NO_RESULT = object()


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def user(text):
    return [{"role": "user", "content": text}]


def says(text):
    return [{"role": "assistant", "content": text}]


def calls(name, arguments, result=NO_RESULT, call_id="c"):
    function = {"name": name, "arguments": as_text(arguments)}
    call = {"id": call_id, "type": "function", "function": function}
    asked = [{"role": "assistant", "content": None, "tool_calls": [call]}]
    if result is NO_RESULT:
        return asked
    return [*asked, {"role": "tool", "tool_call_id": call_id, "content": as_text(result)}]


def conversation(*parts, tools=LIBRARY, **fields):
    return {"messages": [message for part in parts for message in part], "tools": tools, **fields}


def bad_loan_id(value="yesterday's", **fields):
    """A transcript whose root cause is `invalid_arguments`."""
    return conversation(
        user("When is my loan due?"),
        calls("get_loan", {"loan_id": value}, {"error": "invalid value for loan_id"}),
        says("Sorry, I could not look that up."),
        **fields,
    )


def diagnose(*parts, **fields):
    return analyse(transcript.read(transcript.to_span(conversation(*parts, **fields))))


def answered(*parts, **fields):
    """Diagnose a run that goes on to answer, and so has not stalled."""
    return diagnose(*parts, says("Here it is."), **fields)


def failures(verdict):
    return [finding.kind for finding in verdict.findings if finding.level == "failure"]
