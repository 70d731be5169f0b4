"""SWITCH, and its forerunner DECISION: run the branch that an input or a script names."""

from typing import Any

from tenuto.model.codec import Json, as_text
from tenuto.model.records import TaskRecord
from tenuto.model.scripts import JAVASCRIPT_EVALUATORS, VALUE_PARAM
from tenuto.model.tasks import TaskStatus
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.workflows.inputs import ask, control_task, refuse, take_answer
from tenuto.rules.workflows.plan import DECISION, PlanNode
from tenuto.rules.workflows.run import WorkflowRun


def start(run: WorkflowRun, node: PlanNode) -> list[PlanNode]:
    spec = node.task
    task = control_task(run, node, spec.type)
    if spec.type == DECISION:
        evaluator = "javascript" if spec.case_expression else VALUE_PARAM
    else:
        evaluator = spec.evaluator_type
    if evaluator == VALUE_PARAM:
        key = spec.case_value_param if spec.type == DECISION else spec.expression
        return _choose(run, node, task, task.input.get(key))
    if evaluator in JAVASCRIPT_EVALUATORS:
        ask(run, task)
    else:
        reason = (
            f"The evaluator '{evaluator}' is not supported: use '{VALUE_PARAM}' or 'javascript'"
        )
        refuse(run, task, reason)
    return []


def question(run: WorkflowRun, node: PlanNode, task: TaskRecord) -> Json:
    source = node.task.case_expression if node.task.type == DECISION else node.task.expression
    return {"source": source, "bindings": task.input}


def answered(run: WorkflowRun, node: PlanNode, task: TaskRecord) -> list[PlanNode]:
    answer = take_answer(run, task)
    if "error" not in answer:
        return _choose(run, node, task, answer.get("result"))
    finish(run, task, TaskStatus.FAILED, reason=answer["error"])
    return []


def took_branch(task: TaskRecord) -> bool:
    """If so, it is the branch's last task that leads on."""
    return bool(task.output) and "hasChildren" in task.input


def _choose(run: WorkflowRun, node: PlanNode, task: TaskRecord, value: Any) -> list[PlanNode]:
    case = as_text(value)
    output: Json
    if node.task.type == DECISION:
        branch, output = node.cases.get(case) or node.default, {"caseOutput": [case]}
    else:
        branch = node.cases.get(case, node.default)
        output = {"evaluationResult": [case], "selectedCase": case}
    given = {key: item for key, item in task.input.items() if key != "hasChildren"}
    task.input = given | {"case": case} | ({"hasChildren": "true"} if branch else {})
    task.secrets = [slot for slot in task.secrets if slot.path[0] not in ("case", "hasChildren")]
    finish(run, task, TaskStatus.COMPLETED, output)
    return [branch] if branch else []
