"""The agent loop: call the model, run the tools that it asks for, and go round until it answers.

Begin with `loop`, which has the table of phases and the only code that changes one. Each call is a
task, so each is committed before the next begins. The layers, each importing only those below it:

    commands, descriptions    what reaches a run from outside; an agent as a workflow definition
    views, sessions, settlements    what others read off a run
    loop                      phases, their steps and their transitions
    strategies                teams, graphs and plans, whose steps replace the model call
    hooks                     steps that settings add: guardrails, callbacks, budgets, stand-ins
    turn                      the model call, tool calls and approval
    core                      a run in memory, and what every step uses
    config                    the compiled agent
    tool_types                one file for each type of tool

Other packages use only the names below.
"""

from tenuto.rules.agents.commands import answers, control, fork, reports, start
from tenuto.rules.agents.commands import retry as agent_retry
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.config.graph import GraphIndex, graph_config
from tenuto.rules.agents.config.prompt import placeholders_in
from tenuto.rules.agents.config.teams import unused_in_router
from tenuto.rules.agents.config.workers import domains, required_workers
from tenuto.rules.agents.core import children, pauses
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.stopping import stop as stop_run
from tenuto.rules.agents.core.stopping import tasks_ended
from tenuto.rules.agents.core.world import APPROVAL_NAME, call_of, without_session
from tenuto.rules.agents.descriptions import capabilities, describe
from tenuto.rules.agents.descriptions.plans import inspect_plan
from tenuto.rules.agents.hooks import budgets
from tenuto.rules.agents.hooks.guardrails import ON_ANSWER
from tenuto.rules.agents.loop import decide as decide_agent
from tenuto.rules.agents.sessions import (
    as_messages,
    session_turn_of,
    shown_variables,
    without_resent_history,
)
from tenuto.rules.agents.settlements import note_reported, queue_reports, settlement_of
from tenuto.rules.agents.strategies import STRATEGIES
from tenuto.rules.agents.strategies.base import TEAM_SETTINGS
from tenuto.rules.agents.strategies.graph.state import ADDING, REDUCERS
from tenuto.rules.agents.tool_types import TOOL_TYPES, tool_arguments, tool_result, type_of
from tenuto.rules.agents.tool_types.agent_tool import CHILD_ARGUMENTS, reply_of
from tenuto.rules.agents.tool_types.transfer import TRANSFER_TO
from tenuto.rules.agents.turn.approval import decision_on
from tenuto.rules.agents.turn.output import answer_as_json
from tenuto.rules.agents.turn.tool_results import task_of
from tenuto.rules.agents.turn.unknown_outcomes import was_in_doubt
from tenuto.rules.agents.views import current_text, hides_child, missing_workers

__all__ = [
    "ADDING",
    "APPROVAL_NAME",
    "CHILD_ARGUMENTS",
    "ON_ANSWER",
    "REDUCERS",
    "STRATEGIES",
    "TEAM_SETTINGS",
    "TOOL_TYPES",
    "TRANSFER_TO",
    "Agent",
    "AgentRun",
    "GraphIndex",
    "agent_retry",
    "answer_as_json",
    "answers",
    "as_messages",
    "budgets",
    "call_of",
    "capabilities",
    "children",
    "control",
    "current_text",
    "decide_agent",
    "decision_on",
    "describe",
    "domains",
    "fork",
    "graph_config",
    "hides_child",
    "inspect_plan",
    "missing_workers",
    "note_reported",
    "pauses",
    "placeholders_in",
    "queue_reports",
    "reply_of",
    "reports",
    "required_workers",
    "session_turn_of",
    "settlement_of",
    "shown_variables",
    "start",
    "stop_run",
    "task_of",
    "tasks_ended",
    "tool_arguments",
    "tool_result",
    "type_of",
    "unused_in_router",
    "was_in_doubt",
    "without_resent_history",
    "without_session",
]  # fmt: skip
