"""An agent and a client made with a2a-sdk 0.3.x."""

from uuid import uuid4

import httpx
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.server import tasks
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.utils import new_task
from harness import CARD, URL, act, serve


def text_part(text):
    return types.Part(types.TextPart(text=text))


class Forecaster(AgentExecutor):
    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task(context.message))
        updater = tasks.TaskUpdater(event_queue, context.task_id, context.context_id)
        await act(context.get_user_input(), updater, text_part)

    async def cancel(self, context, event_queue):
        await tasks.TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def client(action, url, text=None, data=None, task=None, context=None, wait=True):
    async with httpx.AsyncClient(timeout=60) as http:
        streaming = action in ("stream", "resubscribe")
        config = ClientConfig(streaming=streaming, polling=not wait, httpx_client=http)
        agent = ClientFactory(config).create(await A2ACardResolver(http, url).get_agent_card())
        match action:
            case "send" | "stream":
                message = types.Message(
                    role=types.Role.user,
                    message_id=str(uuid4()),
                    parts=[text_part(text), *([types.DataPart(data=data)] if data else [])],
                    task_id=task,
                    context_id=context,
                )
                async for whole, update in agent.send_message(message):
                    yield summary(update or whole)
            case "resubscribe":
                async for whole, update in agent.resubscribe(types.TaskIdParams(id=task)):
                    yield summary(update or whole)
            case "get":
                yield summary(await agent.get_task(types.TaskQueryParams(id=task)))
            case "cancel":
                yield summary(await agent.cancel_task(types.TaskIdParams(id=task)))
            case "push":
                hook = types.TaskPushNotificationConfig(
                    task_id=task, push_notification_config=types.PushNotificationConfig(url=URL)
                )
                yield (await agent.set_task_callback(hook)).model_dump(mode="json")


def summary(event):
    event = event.model_dump(mode="json", exclude_none=True)
    status = event.get("status", {})
    artifacts = [event["artifact"]] if "artifact" in event else event.get("artifacts", [])
    return {
        "task": event.get("id") or event["taskId"],
        "context": event["contextId"],
        "state": status.get("state", ""),
        "says": [part[part["kind"]] for part in status.get("message", {}).get("parts", [])],
        "results": [part[part["kind"]] for artifact in artifacts for part in artifact["parts"]],
    }


capabilities = types.AgentCapabilities(streaming=True, push_notifications=True)
card = types.AgentCard(**CARD, url=URL, capabilities=capabilities)
hooks = tasks.InMemoryPushNotificationConfigStore()
handler = DefaultRequestHandler(
    Forecaster(),
    tasks.InMemoryTaskStore(),
    push_config_store=hooks,
    push_sender=tasks.BasePushNotificationSender(httpx.AsyncClient(), hooks),
)
serve(A2AStarletteApplication(card, handler).routes(), client)
