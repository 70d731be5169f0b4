"""Forks, dynamic forks and loops."""

from tests.compat.workflows.case import (
    FAILS,
    A,
    B,
    C,
    Case,
    child,
    done,
    echo,
    fork,
    greeter,
    inline,
    loop,
    scripted,
    switch,
    terminate,
)
from tests.support.api import task

JOIN = task("join", "JOIN")
PASS = echo("step", n="${loop.output.iteration}")
PASSES = {"all": "${loop.output}"}
TWICE = "$.loop.iteration < 2"


def fan_out(items, **inputs):
    return [task("fan", "FORK_JOIN_DYNAMIC", {"forkTaskInputs": items, **inputs}), JOIN]


FORKS = [
    Case(
        "fork",
        fork([A, B], [C]),
        {"all": {"b": {"v": 2}, "c": {"v": 3}}},
        returns={"all": "${join.output}"},
    ),
    Case(
        "fork_nested",
        fork(fork([A], [B], ref="inner", join="both"), [C]),
        {"both": {"a": {"v": 1}, "b": {"v": 2}}, "c": {"v": 3}},
    ),
    Case("fork_empty_output", fork([A], [task("nothing", "NOOP")]), {"a": {"v": 1}}),
    Case("fork_member_fails", fork([task("ask", "HUMAN")], [FAILS]), {}, "FAILED"),
    Case("fork_optional_member", fork([A], [FAILS | {"optional": True}]), {"a": {"v": 1}}),
    Case(
        "fork_permissive_member",
        fork([A], [FAILS | {"permissive": True}]),
        {"a": {"v": 1}},
        "FAILED",
    ),
    Case(
        "fork_terminated_by_branch",
        fork([task("ask", "HUMAN")], [A, terminate("COMPLETED", workflowOutput={"early": True})]),
        {"early": True},
    ),
    Case(
        "fan_out",
        fan_out([{"v": 1}, 2], forkTaskName="echo"),
        {"_echo_0": {"v": 1, "__index": 0}, "_echo_1": {"input": 2, "__index": 1}},
    ),
    Case("fan_out_of_nothing", [*fan_out([], forkTaskName="echo"), A], {"v": 1}),
    Case(
        "fan_out_system_tasks",
        fan_out(
            [{"evaluatorType": "javascript", "expression": "$.__index + 5"}], forkTaskType="INLINE"
        ),
        {"_INLINE_0": {"result": 5}},
    ),
    Case(
        "fan_out_workflows",
        fan_out([{"who": "Ada"}], forkTaskWorkflow="fanned", forkTaskWorkflowVersion="1"),
        {"texts": ["Hello Ada"]},
        returns={"texts": "${join.output.*.text}"},
        needs=(greeter("fanned"),),
    ),
    Case(
        "fan_out_listed_tasks",
        [
            task(
                "fan",
                "FORK_JOIN_DYNAMIC",
                {"tasks": [A, B], "inputs": {"a": {"v": 7}, "b": {"w": 8}}},
                dynamicForkTasksParam="tasks",
                dynamicForkTasksInputParamName="inputs",
            ),
            JOIN,
        ],
        {"a": {"v": 7}, "b": {"v": 2, "w": 8}},
    ),
    Case(
        "fan_out_old_form",
        [
            task(
                "fan",
                "FORK_JOIN_DYNAMIC",
                {
                    "plan": {
                        "dynamicTasks": [
                            {"taskName": "echo", "referenceName": "a", "input": {"v": 1}}
                        ]
                    }
                },
                dynamicForkJoinTasksParam="plan",
            ),
            JOIN,
        ],
        {"a": {"v": 1}},
    ),
    Case(
        "fan_out_named_workflows",
        fan_out(
            [{"who": "Ada"}],
            forkTaskWorkflow="named",
            forkTaskWorkflowVersion="1",
            forkTaskName="hi",
        ),
        {"text": "Hello Ada"},
        returns={"text": "${_hi_0.output.text}"},
        needs=(greeter("named"),),
    ),
    Case(
        "fan_out_twice",
        [
            *fan_out([1], forkTaskName="echo"),
            task("again", "FORK_JOIN_DYNAMIC", {"forkTaskInputs": [2], "forkTaskName": "echo"}),
            task("rejoin", "JOIN"),
        ],
        {"_again_echo_0": {"input": 2, "__index": 0}},
    ),
]

LOOPS = [
    Case(
        "loop",
        [loop(TWICE, A)],
        {"all": {"iteration": 2, "1": {"a": {"v": 1}}, "2": {"a": {"v": 1}}}},
        returns=PASSES,
    ),
    Case(
        "loop_runs_once",
        [loop("false", A, B)],
        {"v": 2},
    ),
    Case(
        "loop_reads_body_and_input",
        [
            loop("$.step.n < $.most", PASS, inputs={"most": 3}),
            echo("after", last="${step.output.n}"),
        ],
        {"last": 3},
    ),
    Case(
        "loop_keeps_last",
        [loop("$.loop.iteration < 4", A, inputs={"keepLastN": 2})],
        {"all": {"iteration": 4, "3": {"a": {"v": 1}}, "4": {"a": {"v": 1}}}},
        returns=PASSES,
    ),
    Case(
        "loop_over_items",
        [
            loop(
                "true",
                echo("step", item="${loop.output.loopItem}", at="${loop.output.loopIndex}"),
                items="${workflow.input.items}",
            )
        ],
        {"item": "y", "at": 1},
        input={"items": ["x", "y"]},
        returns={"item": "${step.output.item}", "at": "${step.output.at}"},
    ),
    Case(
        "loop_over_no_items",
        [loop("true", A, items="${workflow.input.items}")],
        {"iteration": 0},
        input={"items": []},
        returns={"iteration": "${loop.output.iteration}"},
    ),
    Case(
        "loop_with_switch",
        [loop(TWICE, switch("pick", "n${loop.output.iteration}", [B], n1=[A])), C],
        {"v": 3},
    ),
    Case(
        "loop_with_fork",
        [loop(TWICE, *fork([A], [B]))],
        {"last": {"a__2": {"v": 1}, "b__2": {"v": 2}}},
        returns={"last": "${join.output}"},
    ),
    Case(
        "loop_body_fails",
        [loop(TWICE, FAILS)],
        {},
        "FAILED",
        differs={"The output of a loop whose body failed": "tasks/loop/output/1"},
    ),
    Case(
        "loop_condition_throws",
        [loop("$.absent.deep", A)],
        {"v": 1},
        "FAILED",
        returns={"v": "${a.output.v}"},
    ),
    Case(
        "loop_sums_a_variable",
        [
            loop(
                TWICE,
                inline("add", "$.sum + 5", sum="${workflow.variables.sum}"),
                task("keep", "SET_VARIABLE", {"sum": "${add.output.result}"}),
            )
        ],
        {"sum": 11},
        returns={"sum": "${workflow.variables.sum}"},
        definition={"variables": {"sum": 1}},
    ),
    Case("loop_with_fan_out", [loop(TWICE, *fan_out([1], forkTaskName="echo")), A], {"v": 1}),
    Case(
        "loop_with_child",
        [loop(TWICE, child("sub", "looped", {"who": "${loop.output.iteration}"}))],
        {"subWorkflowId": "<id>", "text": "Hello 2"},
        needs=(greeter("looped"),),
    ),
    Case(
        "loop_with_retry",
        [loop(TWICE, scripted("it", "FAILED", done(v=2), policy={"retryCount": 1}))],
        {"v": 2},
    ),
    Case("loop_with_optional", [loop(TWICE, FAILS | {"optional": True}), A], {"v": 1}),
]

CASES = [*FORKS, *LOOPS]
