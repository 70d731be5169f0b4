"""What every operator needs: beginning a task, working out its input, and running its script."""

from tenuto.model.codec import Json, as_text, storable, within_limits
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import AGENT, START_WORKFLOW, SUB_WORKFLOW, TaskStatus
from tenuto.rules.expressions import Template
from tenuto.rules.tasks.lifecycle import finish, new_task, schedule
from tenuto.rules.workflows import data_secrets, sub_workflow
from tenuto.rules.workflows.plan import DO_WHILE, PlanNode
from tenuto.rules.workflows.run import WorkflowRun, left_waiting
from tenuto.rules.workflows.scope import RunScope


def fill_input(
    run: WorkflowRun, node: PlanNode, task: TaskRecord, instead: Template | None = None
) -> None:
    """Raises `InvalidError`, and leaves the task as it was, if the input is beyond the limits."""
    scope = RunScope(run, task)
    given, slots = (instead or node.input).evaluate(scope)
    slots += node.secrets
    if task.policy and task.policy.input_template:
        # A value that holds a secret is never null, so no default displaces a slot.
        template = task.policy.input_template
        missing = {key: value for key, value in template.items() if given.get(key) is None}
        defaults, default_slots = Template(missing).evaluate(scope)
        if default_slots:
            data_secrets.check_template_secrets(run, node, given)
        given, slots = given | defaults, slots + default_slots
    if task.correction is not None and task.type == DO_WHILE and task.iteration:
        fixed = {k: v for k, v in task.correction.items() if not _follows_the_passes(node, k)}
        given, slots = given | fixed, [slot for slot in slots if slot.path[0] not in fixed]
    elif task.correction is not None:
        given, slots = task.correction, []
    if scope.read_a_loop:
        given = storable(given)  # a copy
    task.input, task.secrets = within_limits(given), slots
    if task.type in (SUB_WORKFLOW, START_WORKFLOW):
        sub_workflow.address(task, node.task.sub_workflow_param, scope)
    data_secrets.check_child_definition(run, node, task)
    if task.type == AGENT:
        _aim_at_pause(run, task)


def _follows_the_passes(loop: PlanNode, key: str) -> bool:
    """Such an input of a loop cannot stay corrected, or the loop might never end."""
    if key == "_items":
        return False
    source = loop.task.input_parameters.get(key)
    reads_loop = not Template(source).roots.isdisjoint((loop.ref, *loop.body_refs))
    return reads_loop or "workflow.variables" in as_text(source)


def begin(run: WorkflowRun, node: PlanNode, task_type: str, executor: Executor) -> TaskRecord:
    """A node's task, named for the pass that its loop is in."""
    ref, iteration = run.ref_and_iteration(node)
    task = new_task(run, ref, task_type, node.task.name, executor, iteration)
    task.correction = run.correction_for(node)
    return task


def refuse(run: WorkflowRun, task: TaskRecord, reason: str) -> None:
    finish(run, task, TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=reason)


def control_task(run: WorkflowRun, node: PlanNode, task_type: str) -> TaskRecord:
    """Begin a task that the interpreter itself will finish."""
    task = begin(run, node, task_type, Executor.RULES)
    fill_input(run, node, task)
    schedule(run, task)
    return task


def _aim_at_pause(run: WorkflowRun, task: TaskRecord) -> None:
    """Tie a resume to the pause that this workflow last saw.

    If someone else answers that pause first, the resume must not land on the next, unseen one.
    """
    resumed = task.input.get("executionId")
    if not resumed or task.input.get("pauseId"):
        return
    for earlier in reversed(run.tasks.values()):
        if left_waiting(earlier) and earlier.output.get("executionId") == resumed:
            pending = earlier.output.get("pendingTool")
            if isinstance(pending, dict) and "pauseId" in pending:
                task.input = task.input | {"pauseId": pending["pauseId"]}
            return


def ask(run: WorkflowRun, task: TaskRecord) -> None:
    """Have a handler run the operator's script. After a crash it is simply run again."""
    task.asking, task.executor, task.status = True, Executor.HANDLER, TaskStatus.SCHEDULED
    run.undispatched.append(task)
    run.touch(task)


def take_answer(run: WorkflowRun, task: TaskRecord) -> Json:
    """Either a `result` or an `error`."""
    answer, task.answer = task.answer, None
    assert answer is not None
    run.touch(task)
    return answer
