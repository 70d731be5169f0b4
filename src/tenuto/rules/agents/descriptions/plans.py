"""A plan, described as a workflow definition."""

from collections.abc import Sequence

from tenuto.model.codec import Json, from_python
from tenuto.model.errors import InvalidError
from tenuto.model.plans import PLAN_EXECUTE, Operation, ToolPlan
from tenuto.model.tasks import LLM_CHAT_COMPLETE
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.descriptions import describe_call
from tenuto.rules.agents.descriptions.step_tasks import task
from tenuto.rules.agents.strategies.plans.reading import operations_of, read_plan
from tenuto.rules.agents.strategies.plans.rounds import rounds_of


def inspect_plan(agent: Agent, source: Json) -> Json:
    if agent.strategy != PLAN_EXECUTE:
        raise InvalidError(f"Only an agent with the `strategy` '{PLAN_EXECUTE}' has plans")
    try:
        plan, warnings = read_plan(source, agent.tools)
    except InvalidError as error:
        return {"workflowDef": None, "error": str(error), "warnings": [], "stats": {}}
    operations = operations_of(plan)
    return {
        "workflowDef": {"name": f"{agent.config.name}_plan", "tasks": _tasks(agent, plan)},
        "error": None,
        "warnings": warnings,
        "stats": {
            "stepCount": len(plan.steps),
            "operationCount": len(operations),
            "generateCount": sum(each.generate is not None for each in operations),
        },
    }


def _tasks(agent: Agent, plan: ToolPlan) -> list[Json]:
    def in_turn(rounds: Sequence[Sequence[Operation]], first: int) -> list[Json]:
        return [t for turn, each in enumerate(rounds, first) for t in _round(agent, turn, each)]

    rounds = [each.operations for each in rounds_of(plan)]
    if not plan.validation:
        return in_turn(rounds, 1)
    verdict = task("verdict", "SWITCH") | {
        "decisionCases": {"passed": in_turn([[a] for a in plan.on_success], len(rounds) + 2)},
        "defaultCase": in_turn([[a] for a in plan.on_failure], len(rounds) + 2),
    }
    return [*in_turn([*rounds, plan.validation], 1), verdict]


def _round(agent: Agent, turn: int, operations: Sequence[Operation]) -> list[Json]:
    branches = [_operation(agent, f"{turn}_{index}", each) for index, each in enumerate(operations)]
    if len(branches) == 1:
        return branches[0]
    return [
        task(f"fork_{turn}", "FORK_JOIN") | {"forkTasks": branches},
        task(f"join_{turn}", "JOIN") | {"joinOn": [b[-1]["taskReferenceName"] for b in branches]},
    ]


def _operation(agent: Agent, index: str, operation: Operation) -> list[Json]:
    call = describe_call(agent, agent.tools[operation.tool])
    call |= {"taskReferenceName": f"call_{index}", "inputParameters": operation.args}
    if operation.generate is None:
        return [call]
    return [task(f"generate_{index}", LLM_CHAT_COMPLETE, from_python(operation.generate)), call]
