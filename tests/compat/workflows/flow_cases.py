"""Branches, state and other workflows."""

from tests.compat.workflows.case import (
    FAILS,
    A,
    B,
    C,
    Case,
    child,
    echo,
    greeter,
    switch,
    terminate,
    workflow,
)
from tests.support.api import task

CHOICE = {"case": "${pick.output.selectedCase}", "a": "${a.output.v}", "b": "${b.output.v}"}


def script_switch(expression, evaluator="javascript"):
    spec = switch("pick", "${workflow.input.n}", [B], big=[A])
    return spec | {"evaluatorType": evaluator, "expression": expression}


def decision(**fields):
    return task("pick", "DECISION", {"on": "x"}, defaultCase=[B], **fields)


def dynamic(name, **inputs):
    return task("chosen", "DYNAMIC", {"run": name, **inputs}, dynamicTaskNameParam="run")


def merge(*refs, **fields):
    return task("merge", "EXCLUSIVE_JOIN", joinOn=refs, **fields)


BRANCHES = [
    Case(
        "switch_matches",
        [switch("pick", "x", [B], x=[A])],
        {"case": "x", "a": 1, "b": None},
        returns=CHOICE,
    ),
    Case("switch_default", [switch("pick", "y", [B], x=[A])], {"v": 2}),
    Case(
        "switch_empty_case",
        [switch("pick", "x", [B], x=[], y=[A])],
        {"case": "x", "a": None, "b": None},
        returns=CHOICE,
    ),
    Case("switch_on_boolean", [switch("pick", True, [B], true=[A])], {"v": 1}),
    Case("switch_on_null", [switch("pick", "${workflow.input.absent}", [B], null=[A])], {"v": 1}),
    Case(
        "switch_nested", [switch("outer", "x", x=[switch("inner", "y", [B], y=[A]), C])], {"v": 3}
    ),
    Case(
        "switch_javascript", [script_switch("$.on > 5 ? 'big' : 'small'")], {"v": 1}, input={"n": 9}
    ),
    Case(
        "switch_graaljs",
        [script_switch("$.on + 1", "graaljs")],
        {"case": "3", "a": None, "b": 2},
        input={"n": 2},
        returns=CHOICE,
    ),
    Case(
        "switch_script_throws",
        [script_switch("$.on.deep.er")],
        {"a": None},
        "FAILED",
        returns={"a": "${a.output.v}"},
    ),
    Case("decision_by_value", [decision(caseValueParam="on", decisionCases={"x": [A]})], {"v": 1}),
    Case(
        "decision_by_script",
        [decision(caseExpression="$.on + '!'", decisionCases={"x!": [A]})],
        {"v": 1},
    ),
    Case(
        "decision_empty_case",
        [decision(caseValueParam="on", decisionCases={"x": [], "y": [A]})],
        {"v": 2},
    ),
    Case("exclusive_join", [switch("pick", "y", x=[A], y=[B]), merge("a", "b")], {"v": 2}),
    Case(
        "exclusive_join_default",
        [C, switch("pick", "y", x=[A]), merge("a", defaultExclusiveJoinTask=["c"])],
        {"v": 3},
    ),
    Case("dynamic_worker", [dynamic("echo", v=1)], {"run": "echo", "v": 1}),
    Case(
        "dynamic_system_task",
        [dynamic("INLINE", evaluatorType="javascript", expression="6 * 7")],
        {"result": 42},
    ),
    Case(
        "dynamic_without_name",
        [A, dynamic("${a.output.absent}")],
        {},
        "FAILED",
        differs={"A DYNAMIC task with no name to run": "tasks/chosen output/v"},
    ),
]

STATE = [
    Case("noop", [task("nothing", "NOOP", {"ignored": 1})], {}),
    Case(
        "set_variable",
        [task("set", "SET_VARIABLE", {"a": {"y": 2}})],
        {"all": {"a": {"y": 2}, "b": 0}},
        returns={"all": "${workflow.variables}"},
        definition={"variables": {"a": {"x": 1}, "b": 0}},
    ),
    Case("terminate_completed", [terminate("COMPLETED", workflowOutput={"v": 9}), A], {"v": 9}),
    Case(
        "terminate_failed",
        [A, terminate("FAILED", terminationReason="no")],
        {},
        "FAILED",
        returns={"v": "${a.output.v}"},
    ),
    Case(
        "terminate_with_text",
        [terminate("TERMINATED", workflowOutput="bye")],
        {"output": "bye"},
        "TERMINATED",
    ),
    Case("wait_a_second", [task("pause", "WAIT", {"duration": "1s"}), A], {"v": 1}),
    Case(
        "wait_until_the_past",
        [task("pause", "WAIT", {"until": "2020-01-01 10:00 UTC"}), A],
        {"v": 1},
    ),
    Case(
        "wait_until_nonsense",
        [task("pause", "WAIT", {"until": "${workflow.input.day}"})],
        {},
        "FAILED",
        input={"day": "soon"},
    ),
]

CHILDREN = [
    Case(
        "sub_workflow",
        [child("sub", "greeter", {"who": "Ada"})],
        {"subWorkflowId": "<id>", "text": "Hello Ada"},
        needs=(greeter("greeter"),),
    ),
    Case(
        "sub_workflow_inline",
        [
            child(
                "sub",
                "",
                {"who": "Bo"},
                subWorkflowParam={
                    "name": "given",
                    "version": 1,
                    "workflowDefinition": greeter("given"),
                },
            )
        ],
        {"subWorkflowId": "<id>", "text": "Hello Bo"},
    ),
    Case(
        "sub_workflow_fails",
        [child("sub", "failing", {"v": 1})],
        {"subWorkflowId": "<id>"},
        "FAILED",
        needs=(workflow("failing", FAILS),),
    ),
    Case(
        "sub_workflow_optional",
        [child("sub", "dispensable", {"v": 1}, optional=True), A],
        {"v": 1},
        needs=(workflow("dispensable", FAILS),),
    ),
    Case(
        "sub_workflow_terminated",
        [child("sub", "quitter", {"v": 1})],
        {"subWorkflowId": "<id>"},
        "TERMINATED",
        needs=(workflow("quitter", A, terminate("TERMINATED")),),
    ),
    Case(
        "sub_workflow_knows_parent",
        [child("sub", "heir", {"v": 1})],
        {"subWorkflowId": "<id>", "parent": "<id>", "order": "A-1"},
        request={"correlationId": "A-1"},
        needs=(
            workflow(
                "heir",
                echo(
                    "tell", parent="${workflow.parentWorkflowId}", order="${workflow.correlationId}"
                ),
            ),
        ),
    ),
    Case(
        "start_workflow",
        [
            task(
                "go",
                "START_WORKFLOW",
                {"startWorkflow": {"name": "started", "input": {"who": "Cy"}}},
            )
        ],
        {"workflowId": "<id>"},
        needs=(greeter("started"),),
    ),
    Case(
        "failure_workflow",
        [FAILS],
        {"conductor.failure_workflow": "<id>"},
        "FAILED",
        definition={"failureWorkflow": "mourner"},
        needs=(greeter("mourner"),),
        steps=lambda run: run.until(lambda workflow: workflow["output"]),
    ),
]

CASES = [*BRANCHES, *STATE, *CHILDREN]
