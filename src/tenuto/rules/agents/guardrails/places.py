"""The four texts that guardrails check, and how each is corrected or turned down."""

import json
from abc import ABC, abstractmethod

from msgspec.structs import replace

from tenuto.model.chat import Message, ToolCall
from tenuto.model.codec import parse
from tenuto.model.guardrails import Guardrail
from tenuto.model.records import Check, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.agenda import replan
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.calling.payloads import tool_result
from tenuto.rules.agents.guardrails import in_worker
from tenuto.rules.agents.people import pauses
from tenuto.rules.agents.run import AgentRun


class Place(ABC):
    duty: str
    takes_retry = True
    takes_fix = True

    @abstractmethod
    def wanted(self, agent: Agent) -> bool: ...

    @abstractmethod
    def checks(self, run: AgentRun) -> list[Check]: ...

    @abstractmethod
    def text(self, run: AgentRun, check: Check) -> str: ...

    def fix(self, run: AgentRun, check: Check, text: str) -> None:
        raise NotImplementedError

    def send_back(self, run: AgentRun, check: Check, message: str) -> None:
        raise NotImplementedError

    def known_complaint(self, run: AgentRun, check: Check) -> str | None:
        """The guardrail's message, if there is no need to ask for it."""
        return None

    def cleared(self, run: AgentRun) -> None:
        """Called when no check is left."""
        return


class Prompt(Place):
    duty = "input_guardrail"
    takes_retry = False  # the model did not write it

    def wanted(self, agent: Agent) -> bool:
        return bool(_checks(agent.config.guardrails, "input"))

    def checks(self, run: AgentRun) -> list[Check]:
        return _checks(run.agent.config.guardrails, "input")

    def text(self, run: AgentRun, check: Check) -> str:
        fixed = run.progress.fixed_prompt
        return str(run.input["prompt"]) if fixed is None else fixed

    def fix(self, run: AgentRun, check: Check, text: str) -> None:
        *earlier, opening = run.messages  # the last ends with the prompt
        context = opening.message.rstrip().removesuffix(self.text(run, check).rstrip())
        run.forget_messages()
        for message in (*earlier, replace(opening, message=context + text)):
            run.say(message)
        run.progress.fixed_prompt = text


class Answer(Place):
    duty = "output_guardrail"

    def wanted(self, agent: Agent) -> bool:
        return bool(_checks(agent.config.guardrails, "output"))

    def checks(self, run: AgentRun) -> list[Check]:
        return _checks(run.agent.config.guardrails, "output")

    def text(self, run: AgentRun, check: Check) -> str:
        assert run.progress.draft is not None
        return run.progress.draft.answer or ""

    def fix(self, run: AgentRun, check: Check, text: str) -> None:
        assert run.progress.draft is not None
        run.progress.draft = replace(run.progress.draft, answer=text, details={})

    def send_back(self, run: AgentRun, check: Check, message: str) -> None:
        run.say(Message("user", f"Your answer was not accepted: {message}\nAnswer again."))
        run.progress.draft = None
        replan(run)


class Arguments(Place):
    duty = "tool_guardrail"
    takes_fix = False  # as in the SDK, where `fix` blocks the call

    def wanted(self, agent: Agent) -> bool:
        return any(_checks(tool.guardrails, "input") for tool in agent.config.tools)

    def checks(self, run: AgentRun) -> list[Check]:
        calls, approved = tools.pending_calls(run), pauses.approved_calls(run)
        if any(call.id in approved for call in calls):  # all but the edits were checked before
            calls = [c for c in calls if c.id in approved and approved[c.id].edited is not None]
        return [
            check
            for call in calls
            for check in _checks(tools.guardrails_of(run, call.name), "input", call.for_history)
        ]

    def text(self, run: AgentRun, check: Check) -> str:
        return _as_the_sdk_writes(parse(_call(run, check).arguments))

    def send_back(self, run: AgentRun, check: Check, message: str) -> None:
        name = guardrail_of(run, check).name
        tools.decline(run, _call(run, check), f"The guardrail '{name}' blocked it: {message}")


class Result(Place):
    duty = "result_guardrail"

    def wanted(self, agent: Agent) -> bool:
        return any(tool.guardrails for tool in agent.config.tools)

    def checks(self, run: AgentRun) -> list[Check]:
        checks: list[Check] = []
        for call, task in _guarded_calls(run):
            guardrails = tools.guardrails_of(run, call.name)
            complaints = [
                Check(index, call.name, call.task_reference_name)
                for index, guardrail in enumerate(guardrails)
                if in_worker.complaint(task, guardrail) is not None
            ]
            if complaints:
                checks.append(complaints[0])
            elif task.status is TaskStatus.COMPLETED:
                checks += _checks(guardrails, "output", call)
        return checks

    def known_complaint(self, run: AgentRun, check: Check) -> str | None:
        return in_worker.complaint(run.latest[check.call], guardrail_of(run, check))

    def text(self, run: AgentRun, check: Check) -> str:
        result = tool_result(run.latest[check.call])
        return _as_the_sdk_writes(result["result"] if list(result) == ["result"] else result)

    def fix(self, run: AgentRun, check: Check, text: str) -> None:
        tools.overrule(run, run.latest[check.call], {"result": text})

    def send_back(self, run: AgentRun, check: Check, message: str) -> None:
        blocked = in_worker.blocked_output(guardrail_of(run, check), message)
        tools.overrule(run, run.latest[check.call], blocked)

    def cleared(self, run: AgentRun) -> None:
        for _, task in _guarded_calls(run):
            tools.announce_result(run, task)


def guardrail_of(run: AgentRun, check: Check) -> Guardrail:
    among = tools.guardrails_of(run, check.tool) if check.tool else run.agent.config.guardrails
    return among[check.guardrail]


def _checks(
    guardrails: list[Guardrail], position: str, call: ToolCall | None = None
) -> list[Check]:
    tool, call_id = (call.name, call.task_reference_name) if call else ("", "")
    return [Check(i, tool, call_id) for i, g in enumerate(guardrails) if g.position == position]


def _call(run: AgentRun, check: Check) -> ToolCall:
    return next(call for call in tools.open_calls(run) if call.task_reference_name == check.call)


def _guarded_calls(run: AgentRun) -> list[tuple[ToolCall, TaskRecord]]:
    """The calls of this round that were made, to tools that have guardrails."""
    return [
        (call, task)
        for call in tools.open_calls(run)
        if (task := run.latest.get(call.task_reference_name))
        and task.status is not TaskStatus.CANCELED
        and tools.guardrails_of(run, call.name)
    ]


def _as_the_sdk_writes(value: object) -> str:
    """Users write their patterns against this spacing."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
