"""What Conductor registers is registered, and what it refuses is refused with the place."""

from urllib.parse import unquote

import pytest

from tests.support.api import by_ref, task
from tests.support.children import named

LOOK_AHEAD = "${workflow.input.names[?(@ =~ /(?!a).*/)]}"


def nested(spec):
    fields = {"evaluatorType": "value-param", "expression": "x", "decisionCases": {"1": [spec]}}
    return task("choice", "SWITCH", {"x": 1}, **fields)


def script_switch(expression):
    cases = {"a": [task("a")]}
    return task(
        "t", "SWITCH", evaluatorType="javascript", expression=expression, decisionCases=cases
    )


WARNED_OF = {
    "Task 't': the type KAFKA_PUBLISH": task("t", "KAFKA_PUBLISH", {"kafka_request": {}}),
    "Task 't': the evaluator 'python'": task("t", "INLINE", {"evaluatorType": "python"}),
    "Task 't': inputParameters: Invalid expression ${a b} at x": nested(
        task("t", inputs={"x": "${a b}"})
    ),
    "no function concat()": task("t", inputs={"x": "${workflow.input.a.concat('b')}"}),
    "more than RE2": task("t", inputs={"x": r"${workflow.input.a[?(@ =~ /\p{Alpha}+/)]}"}),
    "look-around": task("t", inputs={"x": LOOK_AHEAD}),
    "${workflow.env.HOME}": task("t", inputs={"x": "${HOME}"}),
    "tasks[0].cacheConfig": task("t", cacheConfig={"key": "k", "ttlInSecond": 5}),
    "asyncComplete has no effect on a SIMPLE": task("t", asyncComplete=True),
    "subWorkflowParam.idempotencyKey has no effect": named("t", "child", idempotencyKey="k"),
}
REFUSED = {
    "Task 't': `expression` must be JavaScript: SyntaxError": nested(script_switch("if (")),
    "Task 't': a DECISION needs `caseValueParam` or `caseExpression`": task("t", "DECISION"),
    "Task 't': a DYNAMIC needs `dynamicTaskNameParam`": nested(task("t", "DYNAMIC")),
    "Task 't': a SUB_WORKFLOW needs `subWorkflowParam`": task("t", "SUB_WORKFLOW"),
    "Task 't': a DO_WHILE needs `loopCondition`": task("t", "DO_WHILE", loopOver=[task("a")]),
    "Task 't': inputParameters: Invalid expression ${} at x": task("t", inputs={"x": "${}"}),
    "Task 't': `duration` is 'soon': expected": task("t", "WAIT", {"duration": "soon"}),
    "Task 't' refers to 'typo'": task("t", inputs={"x": "${typo.output}"}),
    "Expected `bool`, got `array` - at `$.tasks[0].optional`": task("t", optional=[]),
}


async def test_a_definition_with_a_warning_reads_back_whole(server):
    for warning, spec in WARNED_OF.items():
        definition = {"name": "w", "tasks": [spec], "timeoutSeconds": 2**40}
        reply = await server.send("PUT", "/metadata/workflow", [definition])
        assert reply.status == 200, reply
        assert warning in unquote(reply.headers["Tenuto-Warning"])
        assert (await server.get("/metadata/workflow/w")).items() >= definition.items()


async def test_a_built_in_type_gets_no_warning(server):
    kinds = ("WAIT", "HUMAN", "NOOP", "SET_VARIABLE", "HTTP", "INLINE", "PULL_WORKFLOW_MESSAGES")
    definition = {"name": "w", "tasks": [task(kind.lower(), kind) for kind in kinds]}
    reply = await server.send("POST", "/metadata/workflow", definition)
    assert (reply.status, reply.headers.get("Tenuto-Warning")) == (200, None)


async def test_a_refusal_says_where_and_what_was_expected(server):
    for message, spec in REFUSED.items():
        reply = await server.send("POST", "/metadata/workflow", {"name": "w", "tasks": [spec]})
        assert reply.status == 400, message
        assert message in reply.body["message"]
    assert await server.get("/metadata/workflow") == []


async def test_a_type_that_is_not_built_in_goes_to_a_worker(server):
    id = await server.start([task("publish", "EVENT", sink="conductor")])
    await server.report(await server.poll("EVENT"))
    assert (await server.ended(id))["status"] == "COMPLETED"


async def test_a_malformed_expression_in_a_branch_is_null(server):
    await server.start([nested(task("t", inputs={"bad": "${a b}", "empty": "${}"}))])
    assert (await server.poll("t"))["inputData"] == {"bad": None, "empty": ""}


async def test_an_expression_that_we_lack_fails_its_task_by_name(server):
    workflow = await server.ended(await server.start([task("t", inputs={"x": LOOK_AHEAD})]))
    assert LOOK_AHEAD in by_ref(workflow)["t"]["reasonForIncompletion"]


@pytest.mark.parametrize("pattern", ["(a+)+b", "(a|aa)*b"])
async def test_a_pattern_that_would_backtrack_for_ever_is_answered(server, pattern):
    inputs = {"x": f"${{workflow.input.names[?(@ =~ /{pattern}/)]}}"}
    await server.start([task("t", inputs=inputs)], {"names": ["a" * 10_000, "aab"]})
    assert (await server.poll("t"))["inputData"] == {"x": ["aab"]}
