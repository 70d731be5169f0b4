"""`tenuto chat`: a conversation with a deployed agent, a run for each line."""

import sys
from contextlib import suppress
from uuid import uuid4

from tenuto.cli import client, terminal
from tenuto.cli.following import follow
from tenuto.model.agent_client import AgentStarted, AgentStartRequest, run_id_for
from tenuto.model.codec import Json, as_text
from tenuto.model.errors import ConflictError, NotFoundError
from tenuto.model.workflows import WorkflowStatus


def chat(server: str, agent: str, session: str | None, labels: dict[str, str]) -> bool:
    """Whether the last message got its answer."""
    if agent.endswith(".py") or (":" in agent and not _is_deployed(server, agent)):
        from tenuto.cli.chat_module import served  # a plain chat needs none of what this imports

        with served(server, agent) as name:
            return _converse(server, name, session, labels)
    try:
        client.ask(server, Json, "GET", "agent", "definitions", agent)
    except NotFoundError as error:
        raise NotFoundError(f"{error}. Add it with `tenuto deploy FILE`") from error
    return _converse(server, agent, session, labels)


def _is_deployed(server: str, agent: str) -> bool:
    with suppress(NotFoundError):
        return bool(client.ask(server, Json, "GET", "agent", "definitions", agent))
    return False


def _converse(server: str, agent: str, session: str | None, labels: dict[str, str]) -> bool:
    session = session or str(uuid4())
    at_terminal = sys.stdin.isatty()
    if at_terminal:
        terminal.say(f"Talking to {agent}. Ctrl-D ends. To come back, add --session {session}")
    answered = True
    while (line := terminal.prompt("> " if at_terminal else "")) is not None:
        if line:
            request = AgentStartRequest(
                name=agent,
                prompt=line,
                session_id=session,
                labels=labels,
                idempotency_key=str(uuid4()),
            )
            answered = _exchange(server, request, at_terminal)
            if not answered and not at_terminal:  # a script's later lines depend on this one
                break
    return answered


def _exchange(server: str, request: AgentStartRequest, at_terminal: bool) -> bool:
    # Known before the start, so that Ctrl-C can cancel a run whose start has yet to be confirmed.
    run_id = run_id_for(request.name, request.idempotency_key)
    try:
        started = client.ask(server, AgentStarted, "POST", "agent", "start", body=request)
        run_id = started.execution_id  # a scoped key's differs
        run = follow(server, run_id, interview=at_terminal)
    except KeyboardInterrupt:  # so that no tokens are spent on an unread answer
        with suppress(ConflictError, NotFoundError):
            client.tell(server, "DELETE", "workflow", run_id, query={"reason": "Ctrl-C in chat"})
        if not at_terminal:
            raise
        terminal.say("Cancelled", "yellow")
        return False
    if run["status"] != WorkflowStatus.COMPLETED:
        terminal.say(f"{run['status']}: {run.get('reasonForIncompletion', '')}", "red")
        terminal.say(f"See `tenuto show {client.short(run_id)}`")
        return False
    if not (sys.stdout.isatty() and sys.stderr.isatty()):  # or it was seen as it was written
        answer = run["output"].get("text", run["output"].get("result"))
        print(terminal.harmless(as_text(answer or "")), flush=True)
    return True
