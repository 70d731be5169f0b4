"""What a run adds to its session's conversation, and how the SDK's copy of that is known again.

The SDK reads a session's history from the latest run's `variables.messages`, and sends it back as
`memory`. Those messages carry their session's id, so they can give way to the server's own record,
which is stored once and also has the runs that failed or ran side by side.
"""

from msgspec import to_builtins

from tenuto.model.chat import Message, ToolCall
from tenuto.model.codec import Json, as_text
from tenuto.model.prompts import Memory, RememberedCall, RememberedMessage
from tenuto.rules.agents.config.memory import recall
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.tool_types import tool_result
from tenuto.rules.tasks.run import Run

_MARK = "sessionId"


def session_turn_of(run: Run) -> list[RememberedMessage]:
    """The prompt, the tool calls and the answer. Answers that a check refused are left out."""
    if not isinstance(run, AgentRun) or run.is_live or not run.messages:
        return []
    output = run.execution.output
    answer = output.get("text", output.get("result"))
    guarded = any(guardrail.position == "input" for guardrail in run.agent.config.guardrails)
    if guarded and answer is None and not run.state.turn:
        return []  # the prompt never got past its guardrails
    # A file that a provider refuses would fail every later run too.
    was_read = answer is not None or any(message.role == "assistant" for message in run.messages)
    media = run.input["media"] if was_read else []
    if answer is None or not as_text(answer).strip():
        answer = f"(No answer was given: {output.get('finishReason', run.execution.status)})"
    return [
        RememberedMessage("user", run.messages[0].message, media=media),
        *_rounds(run),
        RememberedMessage("assistant", as_text(answer)),
    ]


def _rounds(run: AgentRun) -> list[RememberedMessage]:
    if run.agent.source.get("agents"):  # its members read this too, and have other tools
        return []
    told = {message.tool_call_id: message.message for message in run.messages}

    def remembered(call: ToolCall) -> RememberedCall:
        result = told.get(call.task_reference_name) or _untold_result(run, call)
        return RememberedCall(call.name, arguments=call.arguments, output=result, extra=call.extra)

    return [
        RememberedMessage("assistant", m.message, [*map(remembered, m.tool_calls)], extra=m.extra)
        for m in run.messages
        if m.tool_calls
    ]


def _untold_result(run: AgentRun, call: ToolCall) -> Json | None:
    """The run ended in this round. A later one should know what was done, or it may do it again."""
    task, tool = run.latest.get(call.task_reference_name), run.agent.tools.get(call.name)
    return tool_result(task) if task and tool and not tool.guardrails else None


def as_messages(remembered: list[RememberedMessage]) -> list[Message]:
    return recall(Memory(remembered), "", "call")


def shown_variables(run: Run) -> Json:
    """An agent's run that has ended shows the conversation so far among its variables."""
    execution = run.execution
    if not (isinstance(run, AgentRun) and (own := session_turn_of(run))):
        return execution.variables
    messages = to_builtins(run.before_prompt() + as_messages(own))
    if not execution.session_id:  # nothing depends on them, so a context key of that name wins
        return {"messages": messages} | execution.variables
    marked = [message | {_MARK: execution.session_id} for message in messages]
    return execution.variables | {"messages": marked}


def without_resent_history(config: Json, session_id: str) -> Json:
    memory = config.get("memory")
    if not (session_id and isinstance(memory, dict) and isinstance(memory.get("messages"), list)):
        return config
    own = [m for m in memory["messages"] if not isinstance(m, dict) or m.get(_MARK) != session_id]
    if len(own) == len(memory["messages"]):
        return config
    return config | {"memory": memory | {"messages": own, "withSession": True}}
