"""A support desk hands off to a refund agent, waits for approval, and remembers the customer.

    python examples/support_desk/desk.py [MODEL]

Each `async with` is one life of the server. Only the database file outlasts it.
"""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tenuto import AgentStartRequest, Tenuto, worker

MODEL = sys.argv[1] if len(sys.argv) > 1 else "scripted/demo"
ORDER = {"type": "object", "properties": {"order_id": {"type": "string", "examples": ["A-1042"]}}}

REFUNDS = {
    "name": "refunds",
    "model": MODEL,
    "instructions": "You refund broken orders, then confirm it to the customer.",
    "tools": [{"name": "issue_refund", "inputSchema": ORDER, "approvalRequired": True}],
}
DESK = {
    "name": "desk",
    "model": MODEL,
    "instructions": "You are a pottery shop's support desk. Transfer new claims to refunds.",
    "tools": [{"name": "find_order", "inputSchema": ORDER}],
    "strategy": "handoff",
    "agents": [REFUNDS],
}


@worker
def find_order(order_id: str) -> str:
    return f"Order {order_id} is a teapot, for 40 euros"


@worker
def issue_refund(order_id: str) -> str:
    return f"Refunded 40 euros for order {order_id}"


async def ask(server: Tenuto, prompt: str) -> str:
    print(f"Ada: {prompt}")
    request = AgentStartRequest(agent_config=DESK, prompt=prompt, session_id="ada")
    return (await server.agents.start(request)).execution_id


async def show(server: Tenuto, run: str) -> None:
    """Print what comes next: a member's question, or the desk's answer."""
    status = await server.agents.status(run)
    while not (status.is_waiting or status.is_complete):
        await asyncio.sleep(0.1)
        status = await server.agents.status(run)
    if status.pending_tool:
        print(f"{status.pending_tool['agentName']}: {status.text}")
    else:
        print(f"desk: {status.reason_for_incompletion or (status.output or {}).get('text')}")


async def main(db: Path) -> None:
    tools = [find_order, issue_refund]
    async with Tenuto(db, tools) as server:
        run = await ask(server, "My teapot, order A-1042, came broken. I would like a refund.")
        await show(server, run)

    print("-- The server restarts, and a manager approves --")
    async with Tenuto(db, tools) as server:
        await server.agents.respond(run, {"approved": True})
        await show(server, run)

    print("-- The next day --")
    async with Tenuto(db, tools) as server:
        run = await ask(server, "What became of my order?")
        await show(server, run)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder, "desk.db")))
