"""A line on stderr for each task of a workflow and of its agents."""

from tenuto.app import TaskUpdate
from tenuto.cli.terminal import say
from tenuto.model.codec import Json, as_text
from tenuto.model.fallbacks import HAS_FALLBACK
from tenuto.model.records import Kind
from tenuto.model.tasks import AGENT, HUMAN, LLM_CHAT_COMPLETE, UNFINISHED, TaskStatus

_LONGEST_VALUE = 400


class Progress:
    def __init__(self) -> None:
        self._begun: set[str] = set()
        self._ended: set[str] = set()
        self._told_of_script = False

    def show(self, update: TaskUpdate) -> None:
        """A task is committed many times. Only its start and its end are printed."""
        task = update.task
        if task.id not in self._begun and task.status in UNFINISHED:
            self._begun.add(task.id)
            self._beginning(update)
        if task.id not in self._ended and task.status not in UNFINISHED:
            self._ended.add(task.id)
            _end(update)

    def _beginning(self, update: TaskUpdate) -> None:
        task, who = update.task, _who(update)
        if task.retry_count and task.input.get(HAS_FALLBACK) and not task.start_delay_ms:
            say(f"{who} turn {task.iteration}: asks {task.model}", "yellow")
        elif task.retry_count:
            delay = f"{task.start_delay_ms / 1000:.1f} s"
            say(f"{who} tries {_what(update)} again in {delay}", "yellow")
        elif update.execution.kind is Kind.WORKFLOW:
            say(f"{who} {'waits for a person' if task.type == HUMAN else 'started'}")
        elif task.type == LLM_CHAT_COMPLETE:
            model = f"{update.input['llmProvider']}/{update.input['model']}"
            if model.lower().startswith("scripted/") and not self._told_of_script:
                self._told_of_script = True
                say(f"Note: {model} is a built-in scripted model, not a real one.", "yellow")
            say(f"{who} turn {task.iteration}: asks {model}")
        elif task.type == HUMAN:
            say(f"{who} pauses for a person", "yellow")
        else:
            say(f"{who} calls {task.name}({_brief(update.input)})", "cyan")


def _end(update: TaskUpdate) -> None:
    task, who = update.task, _who(update)
    in_agent = update.execution.kind is Kind.AGENT
    if task.status is not TaskStatus.COMPLETED:
        subject = f"{who} {_what(update)}" if in_agent else who
        say(f"{subject} {task.status}: {task.reason}".removesuffix(": "), "red")
    elif task.type == AGENT:
        state = "is waiting" if task.output.get("waiting") else "completed"
        say(f"{who} {state}: {_brief(task.output.get('text', ''))}".removesuffix(": "), "green")
    elif not in_agent:
        chosen = f": case {task.output.get('selectedCase')}" if task.type == "SWITCH" else ""
        say(f"{who} completed{chosen}", "green")
    elif task.type == HUMAN:
        say(f"{who} is answered: {_brief(task.output)}", "cyan")
    elif task.type != LLM_CHAT_COMPLETE:
        say(f"{who} {task.name} returned {_brief(task.output)}", "cyan")


def _who(update: TaskUpdate) -> str:
    if update.execution.kind is Kind.AGENT:
        return f"  {update.execution.name}:"
    return f"{update.task.ref} ({update.task.type})"


def _what(update: TaskUpdate) -> str:
    task = update.task
    return f"turn {task.iteration}" if task.type == LLM_CHAT_COMPLETE else task.name


def _brief(value: Json | str) -> str:
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if key != "_agent_state"}
    text = as_text(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
