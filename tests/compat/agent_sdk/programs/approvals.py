"""Approving each call of a run as it comes, with answers that name no pause."""

import time

from conductor.ai.agents import Agent, AgentRuntime, tool

from tests.compat.agent_sdk.programs.common import MODEL, seen


@tool(approval_required=True)
def pay_bill(euros: int) -> dict:
    """Pay a bill."""
    return {"paid": euros}


PAYER = Agent(name="payer", model=MODEL, tools=[pay_bill])


def by_status():
    with AgentRuntime() as runtime:
        handle = runtime.start(PAYER, "Pay my bills")
        while not (status := handle.get_status()).is_complete:
            if status.is_waiting:
                handle.approve()
            time.sleep(0.02)
        return seen(handle.join())


def by_stream():
    with AgentRuntime() as runtime:
        stream = runtime.stream(PAYER, "Pay my bills")
        for event in stream:
            if event.type == "waiting":
                stream.approve()
        return seen(stream.get_result())
