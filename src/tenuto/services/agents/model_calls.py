"""What the model was sent in each call of a run, and of the runs below it."""

from operator import itemgetter

import msgspec

from tenuto.engine.engine import Engine
from tenuto.model.chat import ChatRequest
from tenuto.model.tasks import LLM_CHAT_COMPLETE
from tenuto.model.transcripts import ModelRequest
from tenuto.rules.agents import AgentRun
from tenuto.services.agents import tree


async def model_calls(engine: Engine, execution_id: str) -> list[ModelRequest]:
    """Oldest first. Of a call that was tried again, only the last attempt."""
    runs = await tree.survey(engine, execution_id, _calls_of, ended_too=True)
    return [call for _, call in sorted((each for run in runs for each in run), key=itemgetter(0))]


def _calls_of(run: AgentRun) -> list[tuple[int, ModelRequest]]:
    calls = []
    for task in run.tasks.values():
        if task.type == LLM_CHAT_COMPLETE and task.started and not task.retried:
            sent = msgspec.convert(run.task_input(task), ChatRequest)
            model = f"{sent.llm_provider}/{sent.model}"
            call = ModelRequest(run.id, run.execution.name, model, sent.messages, sent.tools)
            calls.append((task.scheduled, call))
    return calls
