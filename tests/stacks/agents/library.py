"""What the Python agents share. They run in a stack's environment, which has no Misstep."""

import json
import sys
from typing import Annotated

from opentelemetry import trace
from pydantic import Field

JOB = json.load(sys.stdin)
FEATURES = JOB["features"]
INSTRUCTIONS, TOOL, MODEL = JOB["instructions"], JOB["tool"], JOB["model"]
LoanId = Annotated[str, Field(pattern=TOOL["parameters"]["properties"]["loan_id"]["pattern"])]

executed = []


def get_loan(loan_id: LoanId) -> dict:
    """Look up a loan by its id."""
    result = JOB["loans"].get(loan_id, JOB["not_found"])
    executed.append({"name": "get_loan", "arguments": {"loan_id": loan_id}, "result": result})
    return result


# The snippet's globals. It may replace the tool with a traced one.
snippet = {"get_loan": get_loan, "__name__": "snippet"}


def main(run_agent):
    snippet["run_agent"] = run_agent
    exec(JOB["snippet"], snippet)
    turns = []
    for question in JOB["questions"]:
        if turns:
            # Keeps each turn's trace in a request of its own.
            trace.get_tracer_provider().force_flush()
        text = snippet["answer"](question, JOB["session_id"])
        turns.append({"final_answer": text, "tools_executed": executed.copy()})
        executed.clear()
    print(json.dumps(turns))
