"""`tenuto start`: start a deployed workflow or agent on a server."""

from contextlib import suppress
from dataclasses import dataclass

import uvloop

from tenuto.cli import client, terminal
from tenuto.cli.following import follow
from tenuto.cli.layout import show_outcome
from tenuto.clients.rest import Rest
from tenuto.model.agent_client import AgentStarted, AgentStartRequest
from tenuto.model.codec import Json, whole_characters
from tenuto.model.errors import InvalidError, NotFoundError, TenutoError
from tenuto.model.workflows import StartWorkflowRequest


@dataclass(frozen=True)
class Order:
    """With a prompt, the name is an agent's. Without, it is a workflow's."""

    name: str
    prompt: str | None
    input: Json
    version: int | None
    key: str
    labels: dict[str, str]


def start(server: str, order: Order, wait: bool, as_json: bool) -> bool:
    """False if it was waited for, and did not complete."""
    run_id = uvloop.run(_start(server, order))
    if wait:
        terminal.say(f"Started {run_id}. It carries on if you press Ctrl-C")
        run = follow(server, run_id)
        completed = show_outcome(run)
        terminal.write_json(run if as_json else run["output"])
        return completed
    if as_json:
        terminal.write_json({"id": run_id})
    else:
        terminal.show(run_id)
    return True


async def _start(server: str, order: Order) -> str:
    async with client.connected(server) as api:
        try:
            return await (_start_workflow if order.prompt is None else _start_agent)(api, order)
        except (InvalidError, NotFoundError) as error:
            if advice := await _advice(api, order, error):
                raise type(error)(f"{error}. {advice}") from error
            raise


async def _start_workflow(api: Rest, order: Order) -> str:
    request = StartWorkflowRequest(
        name=whole_characters(order.name),
        version=order.version,
        input=order.input,
        idempotency_key=whole_characters(order.key),
        labels=order.labels,
        idempotency_strategy="RETURN_EXISTING" if order.key else "FAIL",
    )
    return (await api.call("POST", "workflow", body=request)).decode(errors="replace")


async def _start_agent(api: Rest, order: Order) -> str:
    if order.input:
        raise InvalidError("An agent takes only a prompt. Leave out --input and --input-file")
    request = AgentStartRequest(
        name=whole_characters(order.name),
        version=order.version,
        prompt=whole_characters(order.prompt or ""),
        idempotency_key=whole_characters(order.key),
        labels=order.labels,
    )
    started = api.decode(await api.call("POST", "agent", "start", body=request), AgentStarted)
    return started.execution_id


async def _advice(api: Rest, order: Order, error: TenutoError) -> str:
    name = whole_characters(order.name)
    with suppress(NotFoundError):
        if order.prompt is None:
            await api.call("GET", "agent", name)
            return f'An agent has that name, so give it a prompt: tenuto start {name} "Hello"'
        await api.call("GET", "metadata", "workflow", name)
        return "A workflow has that name, so give --input KEY=TEXT in place of a prompt"
    return "Deploy it first: tenuto deploy FILE" if isinstance(error, NotFoundError) else ""
