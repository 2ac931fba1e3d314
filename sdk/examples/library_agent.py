"""A small agent with its own loop. It needs MISSTEP_KEY, and nothing else.

Its model is a stand-in that makes a typical mistake. Replace `ask_model` with a call to yours.
"""

import json
from typing import Any

import misstep_sdk as misstep

LOANS = {"L-10001": {"title": "Silent Spring", "due": "2027-03-01"}}
GET_LOAN = {
    "name": "get_loan",
    "description": "Look up a loan.",
    "parameters": {
        "type": "object",
        "properties": {"loan_id": {"type": "string", "pattern": r"^L-\d{5}$"}},
        "required": ["loan_id"],
    },
}


def ask_model(messages: list[dict[str, Any]]) -> dict[str, Any]:
    if messages[-1]["role"] == "tool":
        return {"role": "assistant", "content": "Sorry, I could not find that loan."}
    function = {"name": "get_loan", "arguments": '{"loan_id": "10001"}'}
    return {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]}


@misstep.tool
def get_loan(loan_id: str) -> dict[str, str]:
    return LOANS.get(loan_id, {"error": "loan not found"})


@misstep.agent("librarian", prompt_version="v1", session_id="example")
def answer(question: str) -> str:
    messages: list[dict[str, Any]] = [{"role": "user", "content": question}]
    while True:
        with misstep.model(model="stand-in", messages=messages, tools=[GET_LOAN]) as step:
            reply = ask_model(messages)
            step.set(output=reply)
        if not reply.get("tool_calls"):
            return str(reply["content"])
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = get_loan(**json.loads(call["function"]["arguments"]))
            messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}
            )


if __name__ == "__main__":
    misstep.init(environment="example")
    print(answer("When is loan 10001 due?"))
