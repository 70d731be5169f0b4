"""The tasks that each of an agent's steps may schedule, as a definition would list them."""

from collections.abc import Callable
from functools import partial
from typing import get_args

from tenuto.model.agent_controls import Position
from tenuto.model.chat import Message
from tenuto.model.codec import Json, from_python
from tenuto.model.guardrails import REGEX_SEARCH, Guardrail
from tenuto.model.records import APPROVAL_STEP, MODEL_STEP
from tenuto.model.tasks import HUMAN, LLM_CHAT_COMPLETE
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.config.discovered import sources_of
from tenuto.rules.agents.config.workers import termination_worker
from tenuto.rules.agents.core.step import Step
from tenuto.rules.agents.hooks.answer_checks import OUTPUT_TYPE, REQUIRED_TOOLS
from tenuto.rules.agents.hooks.callbacks import callback_ref
from tenuto.rules.agents.hooks.discovery import LIST_TOOLS, PICK_TOOLS
from tenuto.rules.agents.hooks.guardrails import ON_ANSWER, ON_ARGUMENTS, ON_PROMPT, ON_RESULTS
from tenuto.rules.agents.hooks.handoff import HANDOFF
from tenuto.rules.agents.hooks.setup import INSTRUCTIONS, PLACEHOLDERS, PREFILL
from tenuto.rules.agents.hooks.stop_conditions import STOP_WHEN, TERMINATION
from tenuto.rules.agents.strategies.plans.execution import ROUND

SIMPLE = "SIMPLE"


def task(ref: str, task_type: str, inputs: Json | None = None, name: str = "") -> Json:
    return {
        "name": name or ref,
        "taskReferenceName": ref,
        "type": task_type,
        "inputParameters": inputs or {},
    }


def _model(agent: Agent) -> list[Json]:
    prefix = agent.prefix.messages(lambda ref: {"result": f"${{{ref}.output.result}}"})
    sources = {source.tool.name for source in agent.sources.values()}
    given = agent.model_input | {
        "messages": [*prefix, Message("user", "${workflow.input.prompt}")],
        "tools": [spec for spec in agent.model_input["tools"] if spec.name not in sources],
    }
    ref = f"{agent.config.name}_llm"
    return [task(ref, LLM_CHAT_COMPLETE, from_python(given), LLM_CHAT_COMPLETE)]


def _instructions(agent: Agent) -> list[Json]:
    prefix = agent.prefix
    return [task(prefix.instructions_ref, SIMPLE, name=prefix.instructions_worker or "")]


def _prefills(agent: Agent) -> list[Json]:
    calls = agent.prefix.prefills.items()
    return [task(ref, SIMPLE, call.arguments, call.tool_name) for ref, call in calls]


def _listings(agent: Agent) -> list[Json]:
    sources = sources_of(agent)
    return [task(s.listing_ref, s.type.listing_type, s.type.listing_input()) for s in sources]


def _picks(agent: Agent) -> list[Json]:
    return [
        task(source.picking_ref, LLM_CHAT_COMPLETE)
        | {"description": f"Only if there are over {source.settings.max_tools} tools"}
        for source in sources_of(agent)
    ]


def _callbacks(position: str, agent: Agent) -> list[Json]:
    workers = enumerate(agent.callbacks[position])
    return [task(callback_ref(agent, position, at), SIMPLE, name=worker) for at, worker in workers]


def _approval(agent: Agent) -> list[Json]:
    gated = [tool.name for tool in agent.config.tools if tool.approval_required]
    return [task(f"{agent.config.name}_approval_human", HUMAN, {"tools": gated})]


def _server_check(step: str, agent: Agent) -> list[Json]:
    """For a check that the server makes with no task."""
    return [task(f"{agent.config.name}_{step}", "NOOP")]


def _agent_guardrails(step: Step, position: str, agent: Agent) -> list[Json]:
    name = agent.config.name
    return [
        each
        for index, guardrail in enumerate(agent.config.guardrails)
        if guardrail.position == position
        for each in _check(agent, f"{name}_{step.name}_{index}", guardrail)
    ]


def _tool_guardrails(step: Step, position: str, agent: Agent) -> list[Json]:
    """In a run, the call's id stands where the tool's name does here."""
    name = agent.config.name
    return [
        each
        for tool in agent.config.tools
        for index, guardrail in enumerate(tool.guardrails)
        if guardrail.position == position
        for each in _check(agent, f"{name}_{step.name}_{index}_{tool.name}", guardrail)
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


STEP_TASKS: dict[str, Callable[[Agent], list[Json]]] = {
    MODEL_STEP: _model,
    APPROVAL_STEP: _approval,
    INSTRUCTIONS.name: _instructions,
    PREFILL.name: _prefills,
    LIST_TOOLS.name: _listings,
    PICK_TOOLS.name: _picks,
    ON_PROMPT.name: partial(_agent_guardrails, ON_PROMPT, "input"),
    ON_ANSWER.name: partial(_agent_guardrails, ON_ANSWER, "output"),
    ON_ARGUMENTS.name: partial(_tool_guardrails, ON_ARGUMENTS, "input"),
    ON_RESULTS.name: partial(_tool_guardrails, ON_RESULTS, "output"),
    STOP_WHEN.name: _stop_when,
    TERMINATION.name: _termination,
    **{position: partial(_callbacks, position) for position in get_args(Position)},
    **{
        step.name: partial(_server_check, step.name)
        for step in (PLACEHOLDERS, OUTPUT_TYPE, REQUIRED_TOOLS, HANDOFF, ROUND)
    },
}
