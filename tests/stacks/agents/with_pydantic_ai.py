import asyncio

from library import FEATURES, INSTRUCTIONS, MODEL, get_loan, main
from pydantic_ai import Agent, RunContext

PROVIDERS = {"chat": "openai-chat", "responses": "openai-responses", "anthropic": "anthropic"}
model = f"{PROVIDERS[FEATURES[0]]}:{MODEL}"
librarian = Agent(model, name="library", instructions=INSTRUCTIONS, tools=[get_loan])


async def ask_library(context: RunContext, question: str) -> str:
    """Put a question to the agent that knows about loans."""
    return (await librarian.run(question, usage=context.usage)).output


front_desk = Agent(model, name="front_desk", tools=[ask_library])
agent = front_desk if "delegation" in FEATURES else librarian
history = []


async def run(question, **options):
    if "stream" in FEATURES:
        async with agent.run_stream(question, message_history=history, **options) as result:
            text = await result.get_output()
    else:
        result = await agent.run(question, message_history=history, **options)
        text = result.output
    history.extend(result.new_messages())
    return text


# One loop for all turns, because the model's connections belong to it.
with asyncio.Runner() as runner:
    main(lambda question, **options: runner.run(run(question, **options)))
