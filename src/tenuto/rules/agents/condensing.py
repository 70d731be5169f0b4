"""When a conversation is condensed: past `contextWindowBudget`, or once a provider refuses it."""

from tenuto.model.codec import encode
from tenuto.rules.agents.abridging import Conversation, size_of
from tenuto.rules.agents.run import AgentRun

BYTES_PER_TOKEN = 4


def keep_to_budget(run: AgentRun, tokens: int) -> None:
    conversation = run.conversation(len(run.messages))
    tools = len(encode(run.agent.model_input["tools"]))
    budget = tokens * BYTES_PER_TOKEN
    if tools + size_of(conversation.under(run.progress.cut)) > budget:
        # Long instructions must not leave the model blind to its tools' results.
        room = max(budget - tools - conversation.fixed_size(), budget // 4)
        _condense(run, conversation, room // 2, "Over contextWindowBudget")


def after_refusal(run: AgentRun) -> bool:
    """False if the request cannot be made any smaller."""
    conversation = run.conversation(len(run.messages))
    refused = size_of(conversation.under(run.progress.cut)) - conversation.fixed_size()
    return _condense(run, conversation, refused // 2, "Too long for the model's context")


def _condense(run: AgentRun, conversation: Conversation, room: int, cause: str) -> bool:
    old, new = run.progress.cut, conversation.cut_to(room)
    before, after = conversation.under(old), conversation.under(new)
    if size_of(after) >= size_of(before):
        return False
    run.progress.cut, run.changes.execution = new, True
    run.emit(
        "context_condensed",
        content=cause,
        messagesBefore=len(before),
        messagesAfter=len(after),
        exchangesCondensed=sum(m.role == "assistant" for m in conversation.folded(new)),
    )
    return True
