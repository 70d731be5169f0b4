"""`handoff`: the team's own model picks who acts.

Without tools it works as a `router` does. With tools, or `directHandoff`, it keeps its own loop,
and may end that by transferring the prompt to one member.
"""

from msgspec.structs import replace

from tenuto.model.chat import Message
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.rules.agents.agenda import Duty, replan
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.calling.payloads import reply_of
from tenuto.rules.agents.ending.outcome import propose
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies import router, summing_up
from tenuto.rules.agents.strategies.members import start_member, take_reply
from tenuto.rules.agents.strategies.strategy import Strategy, give_up
from tenuto.rules.agents.strategies.transcript import prompt_of
from tenuto.rules.agents.tool_types import transfer

_DIRECT = "direct"


def _transfer(run: AgentRun) -> None:
    calls = tools.pending_calls(run)
    chosen = next((call for call in calls if call.name in run.agent.transfers), None)
    if chosen is None or run.progress.stopping:
        return
    name = run.agent.transfers[chosen.name]
    transfer.start(run, chosen)
    for call in calls:
        if call is not chosen:
            tools.decline(run, call.for_history, f"The request was transferred to {name}.")
    tools.report_results(run)
    replan(run)
    ref = f"{run.agent.config.name}_transfer_{name}"
    start_member(run, TRANSFER.name, ref, name, prompt_of(run))


def _member_ended(run: AgentRun, task: TaskRecord) -> None:
    if take_reply(run, task):
        if reply := reply_of(task):
            run.say(Message("assistant", reply))  # for the model, should this be sent back
        propose(run, task.output.get("finishReason", "STOP"), reply)


def _attribute(run: AgentRun) -> None:
    """The result says who gave the answer. `text` is the answer itself."""
    draft = run.progress.draft
    assert draft is not None
    if draft.answer is None:
        return
    turns = (turn.name for turn in run.member_turns() if turn.iteration == run.progress.turn)
    result = dict.fromkeys([_DIRECT, *run.agent.members]) | {next(turns, _DIRECT): draft.answer}
    run.progress.draft = replace(draft, details={"result": result, "text": draft.answer})


def _is_attributed(agent: Agent) -> bool:
    return bool(agent.transfers) and not (agent.config.output_type or agent.extras.direct_handoff)


def _out_of_turns(run: AgentRun) -> None:
    (give_up if run.agent.transfers else summing_up.out_of_turns)(run)


def _check(agent: Agent) -> None:
    if not agent.transfers:
        router.check_names(agent)
    elif _DIRECT in agent.members:
        raise InvalidError(f"No member can be named '{_DIRECT}': that is the team's own answer")


TRANSFER = Duty("handoff_transfer", _transfer, _member_ended, lambda agent: agent.transfers)
ATTRIBUTION = Duty("attribution", _attribute, wanted=_is_attributed)
STRATEGY = Strategy(
    router.CHOOSE,
    router.STRATEGY.duties,
    _out_of_turns,
    settings=("tools",),
    needs_model=lambda _: True,
    check=_check,
)
