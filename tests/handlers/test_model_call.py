import pytest

from tenuto.clients.http import open_session
from tenuto.clients.models import Models
from tenuto.handlers.model_call import ModelCall
from tenuto.model.chat import ChatReply, Message
from tenuto.model.handlers import TaskContext
from tenuto.model.tasks import Task, TaskStatus
from tests.support.mock import Mock, failure


async def run(step, **changes):
    data = {"llmProvider": "openai", "model": "m", "messages": [Message("user", "Hi")], **changes}
    async with Mock() as mock, open_session() as session:
        mock.script(step)
        task = Task("task", "LLM_CHAT_COMPLETE", "run", input_data=data)
        context = TaskContext("key", {}.get)
        models = Models(session, mock.env, session)
        return await ModelCall(models, read_file=None).run(task, context)


async def test_a_reply_completes_the_task():
    result = await run("Hello")
    assert result.status == TaskStatus.COMPLETED
    assert result.output_data == {"reply": ChatReply(Message("assistant", "Hello"), "STOP", 10, 5)}


async def test_a_rate_limit_asks_for_a_wait():
    result = await run(failure(429, "Slow down", headers={"Retry-After": "5"}))
    assert (result.status, result.callback_after_seconds) == (TaskStatus.FAILED, 5)
    assert "Slow down" in result.reason_for_incompletion


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, "401"),
        ({"llmProvider": "acme"}, "'acme'. The known ones are: anthropic, azure_openai"),
        ({"temperature": "hot"}, "temperature"),
    ],
)
async def test_a_lasting_fault_is_terminal(changes, cause):
    result = await run(failure(401), **changes)
    assert result.status == TaskStatus.FAILED_WITH_TERMINAL_ERROR
    assert cause in result.reason_for_incompletion
