"""The four texts that guardrails check, and how each is corrected or retried."""

import json
from abc import ABC, abstractmethod

from msgspec.structs import replace

from tenuto.model.chat import Message, ToolCall
from tenuto.model.guardrails import Guardrail
from tenuto.model.records import BetweenTurns, GuardrailCheck, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Fail, Goto, Result
from tenuto.rules.agents.tool_types import tool_result
from tenuto.rules.agents.turn import tool_results
from tenuto.rules.agents.turn.tool_calls import Call, decline, state_of, waiting_calls
from tenuto.rules.agents.turn.tool_results import guardrails_of


class Stage(ABC):
    step: str
    takes_retry = True
    takes_fix = True

    @abstractmethod
    def wanted(self, agent: Agent) -> object: ...

    @abstractmethod
    def checks(self, run: AgentRun) -> list[GuardrailCheck]: ...

    @abstractmethod
    def text(self, run: AgentRun, check: GuardrailCheck) -> str: ...

    def fix(self, run: AgentRun, check: GuardrailCheck, text: str) -> None:
        raise NotImplementedError

    @abstractmethod
    def send_back(self, run: AgentRun, check: GuardrailCheck, message: str) -> Result: ...

    def known_objection(self, run: AgentRun, check: GuardrailCheck) -> str | None:
        """The guardrail's message, if there is no need to ask for it."""
        return None

    def passed(self, run: AgentRun) -> None:
        """Called when no check is left."""
        return


class PromptStage(Stage):
    step = "input_guardrail"
    takes_retry = False  # the model did not write it

    def wanted(self, agent: Agent) -> object:
        return _checks(agent.config.guardrails, "input")

    def checks(self, run: AgentRun) -> list[GuardrailCheck]:
        return _checks(run.agent.config.guardrails, "input")

    def text(self, run: AgentRun, check: GuardrailCheck) -> str:
        return run.prompt

    def fix(self, run: AgentRun, check: GuardrailCheck, text: str) -> None:
        *earlier, opening = run.messages  # the last ends with the prompt
        context = opening.message.rstrip().removesuffix(run.prompt.rstrip())
        run.forget_messages()
        for message in (*earlier, replace(opening, message=context + text)):
            run.say(message)
        run.carryover.fixed_prompt = text

    def send_back(self, run: AgentRun, check: GuardrailCheck, message: str) -> Result:
        return Fail(f"Guardrail '{guardrail_of(run, check).name}' failed: {message}", self.step)


class AnswerStage(Stage):
    step = "output_guardrail"

    def wanted(self, agent: Agent) -> object:
        return _checks(agent.config.guardrails, "output")

    def checks(self, run: AgentRun) -> list[GuardrailCheck]:
        return _checks(run.agent.config.guardrails, "output")

    def text(self, run: AgentRun, check: GuardrailCheck) -> str:
        return run.draft.answer or ""

    def fix(self, run: AgentRun, check: GuardrailCheck, text: str) -> None:
        run.draft.answer, run.draft.details = text, {}

    def send_back(self, run: AgentRun, check: GuardrailCheck, message: str) -> Result:
        run.say(Message("user", f"Your answer was not accepted: {message}\nAnswer again."))
        return Goto(BetweenTurns())


class ArgumentStage(Stage):
    step = "tool_guardrail"
    takes_fix = False  # as in the SDK, where `fix` blocks the call

    def wanted(self, agent: Agent) -> object:
        tools = agent.config.tools if agent.has_tool_guardrails else ()
        return any(_checks(tool.guardrails, "input") for tool in tools)

    def checks(self, run: AgentRun) -> list[GuardrailCheck]:
        calls = waiting_calls(run)
        edited = [call for call in calls if state_of(run, call.id).edited is not None]
        return [
            check
            for call in edited or calls  # after an edit, the others have been checked
            for check in _checks(guardrails_of(run, call.name), "input", call.for_history)
        ]

    def text(self, run: AgentRun, check: GuardrailCheck) -> str:
        return _as_the_sdk_writes(_call(run, check).arguments)

    def send_back(self, run: AgentRun, check: GuardrailCheck, message: str) -> Result:
        name = guardrail_of(run, check).name
        decline(run, _call(run, check), f"The guardrail '{name}' blocked it: {message}")
        return None


class ResultStage(Stage):
    step = "result_guardrail"

    def wanted(self, agent: Agent) -> object:
        return agent.has_tool_guardrails

    def checks(self, run: AgentRun) -> list[GuardrailCheck]:
        checks: list[GuardrailCheck] = []
        for call, task in _guarded_calls(run):
            guardrails = guardrails_of(run, call.name)
            blocked = [
                i
                for i, g in enumerate(guardrails)
                if tool_results.worker_objection(task, g) is not None
            ]
            if blocked:
                checks.append(GuardrailCheck(blocked[0], call.name, call.task_reference_name))
            elif task.status is TaskStatus.COMPLETED:
                checks += _checks(guardrails, "output", call)
        return checks

    def known_objection(self, run: AgentRun, check: GuardrailCheck) -> str | None:
        return tool_results.worker_objection(run.latest[check.call], guardrail_of(run, check))

    def text(self, run: AgentRun, check: GuardrailCheck) -> str:
        result = tool_result(run.latest[check.call])
        return _as_the_sdk_writes(result["result"] if list(result) == ["result"] else result)

    def fix(self, run: AgentRun, check: GuardrailCheck, text: str) -> None:
        tool_results.replace_result(run, run.latest[check.call], {"result": text})

    def send_back(self, run: AgentRun, check: GuardrailCheck, message: str) -> Result:
        blocked = tool_results.blocked_output(guardrail_of(run, check), message)
        tool_results.replace_result(run, run.latest[check.call], blocked)
        return None

    def passed(self, run: AgentRun) -> None:
        for _, task in _guarded_calls(run):
            tool_results.announce_result(run, task)


def guardrail_of(run: AgentRun, check: GuardrailCheck) -> Guardrail:
    among = guardrails_of(run, check.tool) if check.tool else run.agent.config.guardrails
    return among[check.guardrail]


def _checks(
    guardrails: list[Guardrail], position: str, call: ToolCall | None = None
) -> list[GuardrailCheck]:
    tool, call_id = (call.name, call.task_reference_name) if call else ("", "")
    return [
        GuardrailCheck(i, tool, call_id) for i, g in enumerate(guardrails) if g.position == position
    ]


def _call(run: AgentRun, check: GuardrailCheck) -> Call:
    return next(call for call in waiting_calls(run) if call.id == check.call)


def _guarded_calls(run: AgentRun) -> list[tuple[ToolCall, TaskRecord]]:
    """The calls of this round that were made, to tools that have guardrails."""
    return [
        (call, task)
        for call in tool_results.unreported_calls(run)
        if (task := run.latest.get(call.task_reference_name))
        and task.status is not TaskStatus.CANCELED
        and guardrails_of(run, call.name)
    ]


def _as_the_sdk_writes(value: object) -> str:
    """Users write their patterns against this spacing."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
