import multiprocessing
import operator
import os
import time
from typing import Annotated

from conductor.ai.agents import AgentRuntime
from conductor.ai.agents.frameworks.langgraph import human_task
from langchain_core.messages import SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send
from typing_extensions import TypedDict  # before Python 3.12, `typing`'s gives the SDK no schema

from tests.compat.agent_sdk.programs.common import seen

# It only names the model, which the server calls.
llm = ChatOpenAI(model="mock", api_key="unused", base_url=os.environ["CONDUCTOR_SERVER_URL"])


class Word(TypedDict, total=False):
    word: str
    length: int


def measure(state):
    return {"length": len(state["word"])}


ruler = StateGraph(Word).add_node(measure).add_edge(START, "measure").compile(name="ruler")


class Essay(TypedDict, total=False):
    topic: str
    lengths: Annotated[list, operator.add]
    log: Annotated[list, operator.add]


def each_word(state):
    return [Send("count", {"word": word}) for word in state["topic"].split()]


def count(state):
    return {"lengths": [ruler.invoke({"word": state["word"]})["length"]]}


def note(state):
    return {"log": ["noted"]}


def polish(state):
    return {"log": [f"polished {len(state['log'])}"]}


def is_done(state):
    return len(state["log"]) >= 3


def essay():
    """What the server makes of a graph, and what LangGraph does."""
    graph = StateGraph(Essay).add_node(count).add_node(note).add_node(polish)
    graph.add_conditional_edges(START, each_word, ["count"]).add_edge(START, "note")
    graph.add_edge("count", "polish").add_edge("note", "polish")
    graph.add_conditional_edges("polish", is_done, {True: END, False: "polish"})
    compiled = graph.compile(name="essay")
    with AgentRuntime() as runtime:
        return seen(runtime.run(compiled, "to be brief")), compiled.invoke({"topic": "to be brief"})


def reply(state):
    return {"messages": [llm.invoke([SystemMessage("Be brief."), *state["messages"]])]}


@human_task(prompt="Anything else?")
def follow_up(state):
    pass


def chat():
    graph = StateGraph(MessagesState).add_sequence([reply, follow_up, ("again", reply)])
    graph.add_edge(START, "reply").add_edge("again", END)
    with AgentRuntime() as runtime:
        handle = runtime.start(graph.compile(name="chat"), "Hi")
        while not (status := handle.get_status()).is_waiting:
            assert not status.is_complete, status
            time.sleep(0.05)
        handle.respond({"messages": "And?"})
        return seen(handle.join())


def count_messages(state):
    return {"messages": [("assistant", f"Seen {len(state['messages'])}")]}


def remembering():
    multiprocessing.set_start_method("fork", force=True)  # a compiled graph cannot be pickled
    graph = StateGraph(MessagesState).add_node(count_messages).add_edge(START, "count_messages")
    compiled = graph.compile(name="remembering", checkpointer=InMemorySaver())
    compiled.__deepcopy__ = lambda _: compiled  # the SDK copies its workers, which breaks a graph
    with AgentRuntime() as runtime:
        return seen(runtime.run(compiled, "Hi", session_id="one"))
