import asyncio

from agents import Agent, Runner, function_tool, set_trace_processors
from library import FEATURES, INSTRUCTIONS, MODEL, get_loan, main

# The default processor uploads traces to OpenAI.
set_trace_processors([])

agent = Agent("library", instructions=INSTRUCTIONS, model=MODEL, tools=[function_tool(get_loan)])
if "handoff" in FEATURES:
    agent = Agent("front_desk", instructions="Route each question.", model=MODEL, handoffs=[agent])


async def run(question):
    options = {"auto_previous_response_id": "previous" in FEATURES}
    if "stream" not in FEATURES:
        return await Runner.run(agent, question, **options)
    result = Runner.run_streamed(agent, question, **options)
    async for _ in result.stream_events():
        pass
    return result


main(lambda question: asyncio.run(run(question)).final_output)
