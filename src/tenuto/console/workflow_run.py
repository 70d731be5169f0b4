"""A workflow's run: its graph, timeline and tasks, and an operator's commands."""

from collections import Counter

from aiohttp import web

from tenuto.console.graph.layout import draw
from tenuto.console.page import Page, url
from tenuto.console.routing import Form, Routes, Visit, see_other
from tenuto.console.timeline import timeline
from tenuto.model.causes import Cause, CauseKind
from tenuto.model.codec import Json, encode, parse
from tenuto.model.errors import InvalidError, located
from tenuto.model.roles import Need
from tenuto.model.tasks import Task
from tenuto.model.workflows import LIVE, RerunRequest
from tenuto.services.access.scopes import check_fields
from tenuto.services.views import WorkflowDetail

route = Routes("/runs/{id}")

_MOST_LOG_LINES = 500


async def workflow_page(
    visit: Visit, run: WorkflowDetail, task_id: str, status: str, page: int
) -> Page:
    """`status` and `page` are the timeline's."""
    is_live = run.execution.status in LIVE
    chosen = next((task for task in run.tasks if task.task_id == task_id), None)
    listed = [task for task in run.tasks if not status or task.status == status]
    context = {
        "run": run,
        "is_live": is_live,
        "blockers": await _blockers(visit, run.execution.id) if is_live else [],
        "drawing": draw(run.definition, run.tasks, chosen),
        "timeline": timeline(listed, run.now, page, chosen),
        "counts": Counter(task.status for task in run.tasks),
        "status": status,
        "chosen": chosen,
        "is_gone": bool(task_id) and chosen is None,
    }
    if chosen:
        logs = await visit.services.task_logs.read(chosen.task_id)
        context |= {"logs": logs[-_MOST_LOG_LINES:], "log_count": len(logs)}
        context |= _relatives(chosen, run.tasks)
    return Page("workflow_run.html", context, live=True)  # an ended run may be retried


async def _blockers(visit: Visit, execution_id: str) -> list[list[Cause]]:
    """Causes with the same text are grouped, since a wide fork has many."""
    alike: dict[str, list[Cause]] = {}
    for cause in (await visit.services.why(execution_id)).causes:
        if cause.kind not in (CauseKind.WORKING, CauseKind.ENDED):
            alike.setdefault(cause.message, []).append(cause)
    return list(alike.values())


def _relatives(chosen: Task, tasks: list[Task]) -> Json:
    """Its other attempts, and the same task in a loop's passes before and after."""
    ref, number = chosen.reference_task_name, chosen.iteration
    latest = {task.reference_task_name: task for task in tasks}
    plain = ref.removesuffix(f"__{number}")
    before, after = (latest.get(f"{plain}__{number + step}") for step in (-1, 1))
    return {
        "attempts": [task for task in tasks if task.reference_task_name == ref],
        "passes": (before, after) if plain != ref else (None, None),
    }


@route("POST", "/pause", needs=Need.OPERATE)
async def pause(visit: Visit, id: str) -> web.Response:
    await visit.services.commands.pause(id)
    return see_other(url("runs", id))


@route("POST", "/resume", needs=Need.OPERATE)
async def resume(visit: Visit, id: str) -> web.Response:
    await visit.services.commands.resume(id)
    return see_other(url("runs", id))


@route("POST", "/retry", needs=Need.OPERATE)
async def retry(visit: Visit, id: str) -> web.Response:
    """A sub-workflow goes on from where it failed, so that nothing is paid for twice."""
    await visit.services.commands.retry(id, inside_children=True)
    return see_other(url("runs", id))


@route("POST", "/rerun", needs=Need.OPERATE)
async def rerun(visit: Visit, id: str, form: Form) -> web.Response:
    """From the start, or from `task`. `input` replaces the run's, or that task's."""
    task_id, given = form.get("task", ""), _object(form.get("input", ""))
    if given is not None and await _is_present_input(visit, id, task_id, given):
        given = None  # as a correction, it would displace the task's expressions and secrets
    if task_id:
        request = RerunRequest(re_run_from_task_id=task_id, task_input=given)
    else:
        request = RerunRequest(workflow_input=given)
    check_fields(request)
    await visit.services.commands.rerun(id, request)
    return see_other(url("runs", id))


@route("POST", "/terminate", needs=Need.OPERATE)
async def terminate(visit: Visit, id: str) -> web.Response:
    await visit.services.workflows.terminate(id, "Terminated from the console", visit.actor)
    return see_other(url("runs", id))


async def _is_present_input(visit: Visit, id: str, task_id: str, given: Json) -> bool:
    if (run := await visit.services.workflow_detail(id)) is None:
        return False
    inputs = {"": run.input} | {task.task_id: task.input_data for task in run.tasks}
    return encode(given) == encode(inputs.get(task_id))  # in Python, 1 equals true


def _object(text: str) -> Json | None:
    if not text.strip():
        return None
    with located("The new input"):
        if not isinstance(value := parse(text), dict):
            raise InvalidError('this must be a JSON object, such as {"name": "value"}')
    return value
