"""The tasks that each of an agent's duties may schedule, as a definition would list them."""

from collections.abc import Callable
from functools import partial
from typing import get_args

from tenuto.model.agent_controls import Position
from tenuto.model.chat import Message
from tenuto.model.codec import Json, from_python
from tenuto.model.discovery import SOURCE_TYPES, McpSource
from tenuto.model.guardrails import REGEX_SEARCH, Guardrail
from tenuto.model.tasks import HUMAN, LIST_API_TOOLS, LIST_MCP_TOOLS, LLM_CHAT_COMPLETE
from tenuto.rules.agents import model_turn
from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling import discovery
from tenuto.rules.agents.calling.found_tools import sources_of
from tenuto.rules.agents.conversation import briefing
from tenuto.rules.agents.ending import outcome, stop_conditions
from tenuto.rules.agents.guardrails import duties as guardrails
from tenuto.rules.agents.steering import signals
from tenuto.rules.agents.workers import termination_worker

SIMPLE = "SIMPLE"


def task(ref: str, task_type: str, inputs: Json | None = None, name: str = "") -> Json:
    return {
        "name": name or ref,
        "taskReferenceName": ref,
        "type": task_type,
        "inputParameters": inputs or {},
    }


def tasks_of(duty: str, agent: Agent) -> list[Json]:
    """A check that the server makes with no task, such as `outputType`, is shown as a NOOP."""
    if duty in _BOOKKEEPING:
        return []
    if duty in _TASKS:
        return _TASKS[duty](agent)
    return [task(f"{agent.config.name}_{duty}", "NOOP")]


def _model(agent: Agent) -> list[Json]:
    preamble = agent.preamble.messages(lambda ref: {"result": f"${{{ref}.output.result}}"})
    sources = {tool.name for tool in agent.config.tools if tool.tool_type in SOURCE_TYPES}
    given = agent.model_input | {
        "messages": [*preamble, Message("user", "${workflow.input.prompt}")],
        "tools": [spec for spec in agent.model_input["tools"] if spec.name not in sources],
    }
    ref = f"{agent.config.name}_llm"
    return [task(ref, LLM_CHAT_COMPLETE, from_python(given), LLM_CHAT_COMPLETE)]


def _instructions(agent: Agent) -> list[Json]:
    preamble = agent.preamble
    return [task(preamble.instructions_ref, SIMPLE, name=preamble.instructions_worker or "")]


def _prefills(agent: Agent) -> list[Json]:
    calls = agent.preamble.prefills.items()
    return [task(ref, SIMPLE, call.arguments, call.tool_name) for ref, call in calls]


def _listings(agent: Agent) -> list[Json]:
    return [
        task(source.listing_ref, LIST_MCP_TOOLS, {"mcpServer": source.config.server_url})
        if isinstance(source.config, McpSource)
        else task(source.listing_ref, LIST_API_TOOLS, {"specUrl": source.config.url})
        for source in sources_of(agent)
    ]


def _picks(agent: Agent) -> list[Json]:
    return [
        task(source.picking_ref, LLM_CHAT_COMPLETE)
        | {"description": f"Only if there are over {source.config.max_tools} tools"}
        for source in sources_of(agent)
    ]


def _callbacks(position: str, agent: Agent) -> list[Json]:
    workers = [each.task_name for each in agent.config.callbacks if each.position == position]
    return [
        task(f"{agent.config.name}_{position}{f'_{place}' if place else ''}", SIMPLE, name=worker)
        for place, worker in enumerate(workers)
    ]


def _agent_guardrails(duty: Duty, position: str, agent: Agent) -> list[Json]:
    name = agent.config.name
    return [
        each
        for place, guardrail in enumerate(agent.config.guardrails)
        if guardrail.position == position
        for each in _check(agent, f"{name}_{duty.name}_{place}", guardrail)
    ]


def _tool_guardrails(duty: Duty, position: str, agent: Agent) -> list[Json]:
    """In a run, the call's id stands where the tool's name does here."""
    name = agent.config.name
    return [
        each
        for tool in agent.config.tools
        for place, guardrail in enumerate(tool.guardrails)
        if guardrail.position == position
        for each in _check(agent, f"{name}_{duty.name}_{place}_{tool.name}", guardrail)
    ]


def _check(agent: Agent, ref: str, guardrail: Guardrail) -> list[Json]:
    judge = {"regex": REGEX_SEARCH, "llm": LLM_CHAT_COMPLETE}.get(guardrail.guardrail_type, SIMPLE)
    check = task(ref, judge, from_python(guardrail), guardrail.worker or guardrail.name)
    if guardrail.on_fail != "human":
        return [check]
    review = task(f"{ref}_human", HUMAN, name=f"{agent.config.name}_guardrail_human")
    return [check, review | {"description": "Only if the guardrail objects"}]


def _stop_when(agent: Agent) -> list[Json]:
    assert agent.config.stop_when is not None
    return [task(agent.config.stop_when.task_name, SIMPLE)]


def _termination(agent: Agent) -> list[Json]:
    condition = agent.config.termination
    assert condition is not None
    task_type = SIMPLE if condition.has("unknown") else "NOOP"
    return [task(termination_worker(agent), task_type, from_python(condition))]


_TASKS: dict[str, Callable[[Agent], list[Json]]] = {
    model_turn.DUTY.name: _model,
    briefing.INSTRUCTIONS.name: _instructions,
    briefing.PREFILL.name: _prefills,
    discovery.LISTING.name: _listings,
    discovery.PICKING.name: _picks,
    guardrails.ON_PROMPT.name: partial(_agent_guardrails, guardrails.ON_PROMPT, "input"),
    guardrails.ON_ANSWER.name: partial(_agent_guardrails, guardrails.ON_ANSWER, "output"),
    guardrails.ON_ARGUMENTS.name: partial(_tool_guardrails, guardrails.ON_ARGUMENTS, "input"),
    guardrails.ON_RESULTS.name: partial(_tool_guardrails, guardrails.ON_RESULTS, "output"),
    stop_conditions.STOP_WHEN.name: _stop_when,
    stop_conditions.TERMINATION.name: _termination,
    **{position: partial(_callbacks, position) for position in get_args(Position)},
}
_BOOKKEEPING = {
    discovery.OFFERING.name,
    signals.DUTY.name,
    stop_conditions.TERMINATION_AT_ANSWER.name,
    outcome.DUTY.name,
}
