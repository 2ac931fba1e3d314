"""Run a stack's agent with the set-up that docs/stacks.md gives for it."""

import json
import os
import re
import subprocess
import tempfile
from typing import NamedTuple

from tests.stacks import environments, scripts
from tests.stacks.environments import HERE
from tests.support.scripted_model import scripted_model

PAGE = HERE.parent.parent / "docs" / "stacks.md"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "TRACELOOP_TELEMETRY": "false",
}
# Features that are settings of a client rather than choices in an agent.
FEATURE_SETTINGS = {"sdkcontent": {"ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE": "content"}}


class Stack(NamedTuple):
    sections: list[str]  # headings in the page, in the order in which their code runs
    agent: str
    # A variant is features joined by "_", of which the first names the model's API.
    variants: list[str]
    pins: str = "python"


PYTHON = ["Environment", "Python exporter"]
NODE = ["Environment", "Vercel AI"]
RESPONSES = ["responses", "responses_stream", "responses_previous"]
OPENAI = ["chat_stream", *RESPONSES]
ANTHROPIC = ["anthropic", "anthropic_stream"]
BOTH = ["chat_stream", "responses", "responses_stream", *ANTHROPIC]

STACKS = {
    "openinference-openai": Stack([*PYTHON, "Your own loop", "OpenAI"], "own_loop.py", OPENAI),
    "openinference-anthropic": Stack(
        [*PYTHON, "Your own loop", "Anthropic"],
        "own_loop.py",
        [*ANTHROPIC, "anthropic_sdkcontent"],
    ),
    "openinference-langgraph": Stack(
        [*PYTHON, "LangGraph"], "with_langgraph.py", ["chat_stream", "chat_multiturn", "responses"]
    ),
    "openinference-openai-agents": Stack(
        [*PYTHON, "OpenAI Agents"], "with_openai_agents.py", [*RESPONSES, "responses_handoff"]
    ),
    "openinference-smolagents": Stack(
        [*PYTHON, "smolagents"], "with_smolagents.py", ["chat_smolagents"]
    ),
    "otel-genai-openai-spans": Stack(
        [*PYTHON, "Content on spans", "OpenTelemetry GenAI"], "own_loop.py", OPENAI
    ),
    "otel-genai-openai-events": Stack(
        [*PYTHON, "Content in log records", "OpenTelemetry GenAI"],
        "own_loop.py",
        ["chat_stream", "responses"],
    ),
    "pydantic-ai": Stack(
        [*PYTHON, "Pydantic AI"],
        "with_pydantic_ai.py",
        [*BOTH, "chat_multiturn", "chat_delegation"],
    ),
    "openllmetry": Stack(
        ["Environment", "OpenLLMetry"], "own_loop.py", OPENAI + ANTHROPIC, "openllmetry"
    ),
    "langfuse": Stack(["Environment", "Langfuse"], "own_loop.py", OPENAI),
    "mlflow": Stack(["Environment", "MLflow"], "own_loop.py", OPENAI + ANTHROPIC),
    "vercel-ai": Stack([*NODE, "Version 7"], "with_vercel_ai.mjs", BOTH, "vercel-ai"),
    "vercel-ai-v6": Stack(
        [*NODE, "Version 6"],
        "with_vercel_ai.mjs",
        ["chat_stream", "responses"],
        "vercel-ai-v6",
    ),
}


def documented():
    """The (language, code) blocks under each heading of the page."""
    _, *parts = re.split(r"^##+ (.+)\n", PAGE.read_text("utf-8"), flags=re.MULTILINE)
    return {
        heading: re.findall(r"```(\w+)\n(.*?)```", text, flags=re.DOTALL)
        for heading, text in zip(parts[::2], parts[1::2], strict=True)
    }


class SetUp(NamedTuple):
    packages: list[str]
    shell: str
    code: str


def set_up(stack):
    page = documented()
    blocks = [block for heading in stack.sections for block in page[heading]]
    shell = "".join(code for language, code in blocks if language == "sh")
    install = re.compile(r"^(?:pip|npm) install (.+)\n", re.MULTILINE)
    return SetUp(
        packages=" ".join(install.findall(shell)).split(),
        shell=install.sub("", shell),
        code="\n".join(code for language, code in blocks if language != "sh"),
    )


def turns_of(variant, scenario):
    features = variant.split("_")
    scenarios = [scenario, "clean"] if "multiturn" in features else [scenario]
    return [scripts.turn(name, features) for name in scenarios]


def run(stack, variant, turns, session_id, url, key):
    """Send the agent's traces to `url`. Gives each turn's report, and the model's replies."""
    folder, setup = environments.built(stack.pins), set_up(stack)
    agent, features = HERE / "agents" / stack.agent, variant.split("_")
    on_anthropic = "anthropic" in features
    job = json.loads((HERE / "agents" / "library.json").read_text()) | {
        "snippet": setup.code,
        "features": features,
        "model": "claude-scripted" if on_anthropic else "gpt-scripted",
        "questions": [turn.question for turn in turns],
        "session_id": session_id,
    }
    on_node = environments.is_node(stack.pins)
    if on_node:
        command = ["node", "--input-type=module", "--eval", setup.code + agent.read_text()]
    else:
        command = [folder / "bin" / "python", agent]
    replies, served = [reply for turn in turns for reply in turn.replies], []
    with (
        scripted_model(replies, scripts.usage, served) as model_url,
        tempfile.TemporaryDirectory() as home,
    ):
        # Nothing else is inherited, so no real key or endpoint can reach a client.
        environment = NO_TELEMETRY | {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "MISSTEP_URL": url,
            "MISSTEP_KEY": key,
            "OPENAI_BASE_URL": model_url,
            "OPENAI_API_KEY": "unused",
            # The Python client adds /v1 itself.
            "ANTHROPIC_BASE_URL": model_url if on_node else model_url.removesuffix("/v1"),
            "ANTHROPIC_API_KEY": "unused",
        }
        for feature in features:
            environment |= FEATURE_SETTINGS.get(feature, {})
        output = subprocess.check_output(
            ["sh", "-ec", setup.shell + 'exec "$@"', "sh", *command],
            input=json.dumps(job),
            env=environment,
            cwd=folder if on_node else home,  # Node finds packages from where it runs
            text=True,
            timeout=180,
        )
    reports = json.loads(output.splitlines()[-1])
    assert [report["final_answer"] for report in reports] == [turn.final_answer for turn in turns]
    assert len(served) == len(replies)
    return reports, served
