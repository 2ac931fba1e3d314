from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from library import FEATURES, INSTRUCTIONS, MODEL, get_loan, main

model = ChatOpenAI(model=MODEL, stream_usage=True, use_responses_api="responses" in FEATURES)
graph = create_agent(
    model, [get_loan], system_prompt=INSTRUCTIONS, name="library", checkpointer=InMemorySaver()
)


def run_agent(question, config):
    state = {"messages": [{"role": "user", "content": question}]}
    if "stream" in FEATURES:
        list(graph.stream(state, config, stream_mode="messages"))
    else:
        graph.invoke(state, config)
    return graph.get_state(config).values["messages"][-1].text


main(run_agent)
