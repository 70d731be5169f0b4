"""LangChain's agent on LangGraph, with each checkpoint in SQLite before the next step begins."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from langchain.agents import AgentState, create_agent
from langchain_openai import ChatOpenAI
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph.message import _messages_delta_reducer

from bench.peers.clients.tool import doubler
from bench.peers.protocol import Client, Stage


class NewMessagesOnly(AgentState):
    """By default, each checkpoint holds the whole history."""

    messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]


@asynccontextmanager
async def connect(stage: Stage) -> AsyncIterator[Client]:
    async with (
        AsyncSqliteSaver.from_conn_string(f"{stage.folder}/langgraph.db") as checkpoints,
        doubler(stage.model_url) as double,
    ):
        agent = create_agent(
            ChatOpenAI(model="bench", base_url=f"{stage.model_url}/v1", api_key="bench"),
            tools=[double],
            checkpointer=checkpoints,
            state_schema=NewMessagesOnly if stage.options.get("channel") == "delta" else None,
        )

        async def run(id: str, prompt: str | None = None) -> str:
            """Nothing resumes by itself: with no input, a thread goes on from its checkpoint."""
            given = prompt and {"messages": [{"role": "user", "content": prompt}]}
            thread = {"configurable": {"thread_id": id}}
            return (await agent.ainvoke(given, thread, durability="sync"))["messages"][-1].text

        yield Client(run, collect=run)
