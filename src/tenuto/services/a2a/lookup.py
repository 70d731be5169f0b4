"""Another agent's card, fetched by the handler of GET_AGENT_CARD and so under its egress rules."""

from tenuto.engine.node import Node
from tenuto.model.codec import Json
from tenuto.model.errors import ConflictError, InvalidError, UnavailableError
from tenuto.model.handlers import TaskContext
from tenuto.model.tasks import GET_AGENT_CARD, Task, TaskStatus


async def look_up_card(node: Node, agent_url: str, headers: dict[str, str]) -> Json:
    if not node.has_handler(GET_AGENT_CARD):
        raise ConflictError(f"This server fetches no cards: it leaves {GET_AGENT_CARD} to workers")
    given = {"agentUrl": agent_url, "headers": headers}
    task = Task(node.new_id(), GET_AGENT_CARD, "", input_data=given)
    result = await node.handlers[GET_AGENT_CARD].run(
        task, TaskContext(task.task_id, lambda _: None)
    )
    if result.status is TaskStatus.COMPLETED:
        card: Json = result.output_data["agentCard"]
        return card
    error = UnavailableError if result.status is TaskStatus.FAILED else InvalidError
    raise error(result.reason_for_incompletion)
