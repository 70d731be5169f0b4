"""How `handoff`, `router` and `swarm` end: the team's own model answers from the transcript."""

from msgspec import convert

from tenuto.model.chat import Message
from tenuto.model.records import TaskRecord
from tenuto.rules.agents.agenda import Duty, replan
from tenuto.rules.agents.conversation import condensing
from tenuto.rules.agents.ending.outcome import MAX_TURNS, propose
from tenuto.rules.agents.errands import answer_of, ask_model
from tenuto.rules.agents.model_turn import GO_ON, MOST_CONTINUATIONS
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.strategy import give_up
from tenuto.rules.agents.strategies.transcript import blocks, paragraphs, transcript

_REQUEST = (
    "Above are a request and your team's replies. Answer the request from those replies, "
    "keeping every detail that matters. Do not mention the team."
)


def _sum_up(run: AgentRun) -> None:
    """Propose the team's answer. Without `synthesize` that is the transcript itself."""
    if run.progress.stopping:
        replan(run)
    elif run.agent.config.synthesize:
        _ask(run)
    else:
        propose(run, _finish_reason(run, "STOP"), transcript(run))


def out_of_turns(run: AgentRun) -> None:
    """What has been said is paid for, so summing it up gets one turn more."""
    if run.progress.turn > run.agent.max_turns:
        give_up(run)
    else:
        run.progress.turn += 1
        replan(run, SUMMING_UP.name)


def _ask(run: AgentRun) -> None:
    opening, *later = run.messages
    replies = blocks(run.member_turns())
    remarks = [message.message for message in later if message.role == "user"]
    text = paragraphs(opening.message, replies, replies and _REQUEST, *remarks)
    _call(run, "final", [Message("user", text, media=opening.media)])


def _call(run: AgentRun, label: str, messages: list[Message]) -> None:
    ref = f"{run.agent.config.name}_{label}__{run.progress.turn}"
    task = ask_model(run, SUMMING_UP.name, ref, messages)
    settings = {key: value for key, value in run.agent.model_input.items() if key != "tools"}
    task.input = settings | task.input
    condensing.fit(run, task)
    run.emit("thinking", content=ref)


def _answered(run: AgentRun, task: TaskRecord) -> None:
    if not run.progress.stopping and condensing.retry_shorter(run, task):
        return
    if (answer := answer_of(run, task)) is None:
        return
    sent, text = convert(task.input["messages"], list[Message]), answer["result"]
    parts = [*(message.message for message in sent if message.role == "assistant"), text]
    may_go_on = text.strip() and len(parts) <= MOST_CONTINUATIONS and not run.progress.stopping
    if may_go_on and answer["finishReason"] == "LENGTH":
        go_on = [Message("assistant", text), Message("user", GO_ON)]
        _call(run, f"final_{len(parts) + 1}", sent + go_on)
    else:
        propose(run, _finish_reason(run, answer["finishReason"]), "".join(parts))


def _finish_reason(run: AgentRun, own: str) -> str:
    return MAX_TURNS if run.progress.turn > run.agent.max_turns else own


SUMMING_UP = Duty("summing_up", _sum_up, _answered)
