import pytest

from tenuto.model import codec
from tenuto.model.limits import Limits
from tests.support.api import task
from tests.support.workflows import fork, nested, switch, terminate

FATAL = "FAILED_WITH_TERMINAL_ERROR"


@pytest.mark.parametrize(
    ("value", "first"),
    [("a", "a"), (True, "yes"), (1, "one"), (None, "none"), ("?", "other"), ("empty", "after")],
)
def test_a_switch_runs_one_branch_and_then_what_follows(start, value, first):
    cases = {"a": [task("a")], "true": [task("yes")], "1": [task("one")], "null": [task("none")]}
    choice = switch("s", "${workflow.input.x}", [task("other")], empty=[], **cases)
    flow = start(choice, task("after"), input={"x": value})
    assert flow.open == {first}
    assert flow["s"].output["selectedCase"] == codec.as_text(value)
    assert flow.report(first).open == {"after"} - {first}


def test_forks_nest_inside_switches_and_forks(start):
    inner = switch("s", "go", go=fork("inner", [task("a")], [task("b1"), task("b2")]))
    flow = start(*fork("outer", [inner, task("c")], [task("d")]), task("after"))
    assert flow.open == {"a", "b1", "d", "inner_join", "outer_join"}
    flow.report("d", output={"n": 4}).report("b1").report("a", output={"n": 1})
    assert flow.open == {"b2", "inner_join", "outer_join"}
    assert flow.report("b2").open == {"c", "outer_join"}
    assert flow["inner_join"].output == {"a": {"n": 1}}
    assert flow.report("c").open == {"after"}
    assert flow.report("after").status == "COMPLETED"
    assert len(flow.run.tasks) == len(flow.plan.nodes)


def test_a_join_waits_for_a_members_retry(start):
    flow = start(*fork("f", [task("a")], [task("b")])).report("a", "FAILED").report("b")
    assert flow.open == {"a", "f_join"}
    assert flow.report("a").status == "COMPLETED"


def test_a_workflow_outlasts_a_branch_that_is_not_joined(start):
    flow = start(fork("f", [task("a")])[0], task("join", "JOIN"), task("b")).report("b")
    assert flow.status == "RUNNING"
    assert flow.report("a").status == "COMPLETED"


@pytest.mark.parametrize(
    ("flags", "member", "join", "workflow"),
    [
        ({}, FATAL, "CANCELED", "FAILED"),
        ({"optional": True}, "COMPLETED_WITH_ERRORS", "COMPLETED_WITH_ERRORS", "COMPLETED"),
        ({"permissive": True}, FATAL, "FAILED", "FAILED"),
    ],
)
def test_a_member_fails(start, flags, member, join, workflow):
    flow = start(*fork("f", [task("a", **flags)], [task("b")])).report("a", FATAL).report("b")
    assert (flow["a"].status, flow["f_join"].status, flow.status) == (member, join, workflow)
    assert flow["b"].status == ("COMPLETED" if flags else "CANCELED")


def test_a_permissive_failure_counts_at_the_end(start):
    flow = start(task("a", permissive=True), task("b")).report("a", FATAL)
    assert flow.open == {"b"}
    assert flow.report("b").status == "FAILED"


def test_a_join_on_a_branch_not_taken_fails_and_says_so(start):
    branch = [switch("s", "no", yes=[task("a")])]
    flow = start(fork("f", branch)[0], task("join", "JOIN", joinOn=["a"]))
    assert flow.status == "FAILED"
    assert flow["join"].reason == "joinOn names tasks that never ran: a"


def test_a_fork_needs_its_join(start):
    lone = fork("f", [task("a")])[0]
    assert "followed by a JOIN" in start(lone, task("b")).run.execution.reason
    assert start(lone | {"optional": True}, task("b")).open == {"b"}


@pytest.mark.parametrize("status", ["COMPLETED", "FAILED", "TERMINATED"])
def test_terminate_ends_the_workflow_from_a_branch(start, status):
    stop = terminate("stop", status, terminationReason="enough", workflowOutput=7)
    flow = start(*fork("f", [task("a"), stop], [task("b")]), outputParameters={"x": 1}).report("a")
    execution = flow.run.execution
    assert (flow.status, execution.reason, execution.output) == (status, "enough", {"output": 7})
    assert flow["b"].status == "CANCELED"


def test_a_canceled_result_terminates_the_workflow(start):
    assert start(task("a")).report("a", "CANCELED").status == "TERMINATED"


def test_a_built_in_type_that_we_lack_is_left_to_a_worker(start):
    assert start(task("a", "KAFKA_PUBLISH")).poll("a").type == "KAFKA_PUBLISH"


def test_an_input_that_expressions_nest_too_deeply_fails_its_task(start):
    flow = start(task("a"), task("b", inputs={"x": nested(60, "${a.output.x}")}))
    flow.report("a", output={"x": nested(60)})
    assert (flow["a"].status, flow["b"].status, flow.status) == ("COMPLETED", FATAL, "FAILED")
    assert "more than 100 levels" in flow["b"].reason


@pytest.mark.parametrize(
    ("tasks", "output", "cause"),
    [
        ([task("a"), task("b", inputs={"x": ["${a.output}"] * 2})], {}, "input of task 'b'"),
        ([task("a", inputs={"x": ["${a.output}"] * 2})], {}, "input of task 'a'"),
        (fork("f", [task("a")], [switch("s", "x" * 200, y=[])]), {}, "output of task 'f_join'"),
        ([task("a")], {"x": ["${a.output}"] * 2}, "outputParameters"),
    ],
)
def test_a_payload_that_grows_too_large_fails_the_run(start, monkeypatch, tasks, output, cause):
    monkeypatch.setattr(Limits, "payload_bytes", 1000)
    flow = start(*tasks, outputParameters=output)
    flow.report("a", "FAILED" if "'a'" in cause else "COMPLETED", {"x": "x" * 700})
    assert flow.status == "FAILED"
    assert cause in flow.run.execution.reason
    assert "the limit is 1000" in flow.run.execution.reason
