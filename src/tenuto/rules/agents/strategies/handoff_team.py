"""`handoff`: the team's own model picks who acts.

Without tools it works as a `router` does. With tools, or `directHandoff`, it keeps its own loop,
and may end that by transferring the prompt to one member.
"""

from tenuto.model.chat import Message
from tenuto.model.errors import InvalidError
from tenuto.model.records import BetweenTurns, TaskRecord
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Goto, Result, Step
from tenuto.rules.agents.strategies.base import Strategy, propose_reply, start_member, when_replied
from tenuto.rules.agents.strategies.router import ROUTER, check_names
from tenuto.rules.agents.tool_types.agent_tool import reply_of
from tenuto.rules.agents.turn.tool_calls import decline, start_call, waiting_calls
from tenuto.rules.agents.turn.tool_results import report_results

_DIRECT = "direct"


def _transfer(run: AgentRun) -> None:
    calls = waiting_calls(run)
    if (chosen := next((call for call in calls if call.name in run.agent.transfers), None)) is None:
        return
    name = run.agent.transfers[chosen.name]
    start_call(run, chosen)
    for call in calls:
        if call is not chosen:
            decline(run, call, f"The request was transferred to {name}.")
    report_results(run)
    start_member(run, TRANSFER.name, f"{run.agent.config.name}_transfer_{name}", name, run.prompt)


def _member_ended(run: AgentRun, task: TaskRecord) -> Result:
    return when_replied(run, task, _member_replied) or Goto(BetweenTurns())


def _member_replied(run: AgentRun, task: TaskRecord) -> Result:
    if reply := reply_of(task):
        run.say(Message("assistant", reply))  # for the model, should this be retried
    return propose_reply(run, task)


def _attribute(run: AgentRun) -> None:
    """The result says who gave the answer. `text` is the answer itself."""
    if (answer := run.draft.answer) is not None:
        turns = (turn.name for turn in run.member_turns() if turn.iteration == run.state.turn)
        result = dict.fromkeys([_DIRECT, *run.agent.members]) | {next(turns, _DIRECT): answer}
        run.draft.details = {"result": result, "text": answer}


def _is_attributed(agent: Agent) -> bool:
    return bool(agent.transfers) and not (agent.config.output_type or agent.extras.direct_handoff)


def _check(agent: Agent) -> None:
    if not agent.transfers:
        check_names(agent)
    elif _DIRECT in agent.members:
        raise InvalidError(f"No member can be named '{_DIRECT}': that is the team's own answer")


TRANSFER = Step("handoff_transfer", _transfer, _member_ended, lambda agent: agent.transfers)
ATTRIBUTION = Step("attribution", _attribute, None, _is_attributed, True)
HANDOFF_TEAM = Strategy(ROUTER.steps, ("tools",), lambda _: True, _check, synthesizes=True)
