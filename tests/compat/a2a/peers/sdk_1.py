"""An agent and a client made with a2a-sdk 1.x. The agent speaks 1.0 alone."""

from uuid import uuid4

import httpx
from a2a import types
from a2a.client import ClientConfig, ClientFactory
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_part
from a2a.server import routes, tasks
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from google.protobuf.json_format import MessageToDict
from harness import CARD, URL, act, serve


class Forecaster(AgentExecutor):
    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        updater = tasks.TaskUpdater(event_queue, context.task_id, context.context_id)
        await act(context.get_user_input(), updater, new_text_part)

    async def cancel(self, context, event_queue):
        await tasks.TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def client(action, url, text=None, data=None, task=None, context=None, wait=True):
    async with httpx.AsyncClient(timeout=60) as http:
        streaming = action in ("stream", "resubscribe")
        config = ClientConfig(streaming=streaming, polling=not wait, httpx_client=http)
        agent = await ClientFactory(config).create_from_url(url)
        match action:
            case "send" | "stream":
                message = types.Message(
                    role=types.Role.ROLE_USER,
                    message_id=str(uuid4()),
                    parts=[new_text_part(text), *([new_data_part(data)] if data else [])],
                    task_id=task,
                    context_id=context,
                )
                async for event in agent.send_message(types.SendMessageRequest(message=message)):
                    yield summary(getattr(event, event.WhichOneof("payload")))
            case "resubscribe":
                async for event in agent.subscribe(types.SubscribeToTaskRequest(id=task)):
                    yield summary(getattr(event, event.WhichOneof("payload")))
            case "get":
                yield summary(await agent.get_task(types.GetTaskRequest(id=task)))
            case "cancel":
                yield summary(await agent.cancel_task(types.CancelTaskRequest(id=task)))
            case "list":
                request = types.ListTasksRequest(context_id=context, page_size=2)
                while True:
                    page = await agent.list_tasks(request)
                    for found in page.tasks:
                        yield summary(found)
                    if not page.next_page_token:
                        break
                    request.page_token = page.next_page_token
            case "push":
                hook = types.TaskPushNotificationConfig(task_id=task, url=URL)
                yield MessageToDict(await agent.create_task_push_notification_config(hook))


def summary(event):
    event = MessageToDict(event)
    status = event.get("status", {})
    artifacts = [event["artifact"]] if "artifact" in event else event.get("artifacts", [])
    return {
        "task": event.get("id") or event["taskId"],
        "context": event["contextId"],
        "state": status.get("state", "").removeprefix("TASK_STATE_").lower().replace("_", "-"),
        "says": [content(part) for part in status.get("message", {}).get("parts", [])],
        "results": [content(part) for artifact in artifacts for part in artifact["parts"]],
    }


def content(part):
    return part["text"] if "text" in part else part["data"]


card = types.AgentCard(
    **CARD,
    capabilities=types.AgentCapabilities(streaming=True, push_notifications=True),
    supported_interfaces=[
        types.AgentInterface(url=URL, protocol_binding="JSONRPC", protocol_version="1.0")
    ],
)
hooks = tasks.InMemoryPushNotificationConfigStore()
handler = DefaultRequestHandler(
    Forecaster(),
    tasks.InMemoryTaskStore(),
    card,
    push_config_store=hooks,
    push_sender=tasks.BasePushNotificationSender(httpx.AsyncClient(), hooks),
)
serve([*routes.create_agent_card_routes(card), *routes.create_jsonrpc_routes(handler, "/")], client)
