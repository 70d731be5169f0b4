import pytest

from tenuto.model.errors import InvalidError
from tenuto.rules.workflows.waiting import moment_ms
from tests.support.api import task
from tests.support.workflows import dynamic_fork, fork, governed, loop, switch

TRAP = "${workflow.secrets.KEY} $${x} ${workflow.workflowId} ${}"
GIVEN = "${workflow.input.given}"


def test_each_pass_has_its_own_tasks_and_retries(start):
    body = governed("a", retryDelaySeconds=0) | {"inputParameters": {"x": "${l.output.loopItem}"}}
    flow = start(loop("l", "", body, items=GIVEN), task("z"), input={"given": ["p", "q"]})
    flow.report("a__1", output={"n": 1}).report("a__2", "FAILED")
    assert (flow["a__2"].input, flow["a__2"].retry_count) == ({"x": "q"}, 1)
    assert flow.report("a__2", output={"n": 2}).open == {"z"}
    passes = {"1": {"a": {"n": 1}}, "2": {"a": {"n": 2}}}
    place = {"iteration": 2, "loopItem": "q", "loopIndex": 1}
    assert flow.run.task_output(flow["l"]) == passes | place


def test_what_a_task_read_of_a_loop_does_not_change_afterwards(start):
    body = task("a", inputs={"seen": "${l.output}"})
    flow = start(loop("l", "true", body, inputParameters={"keepLastN": 2}))
    flow.report("a__1").report("a__2").report("a__3")
    assert flow["a__2"].input == {"seen": {"iteration": 2, "1": {"a": {}}}}
    assert flow.run.task_output(flow["l"]).keys() == {"iteration", "2", "3"}
    assert [task.ref for task in flow.run.tasks.values()] == ["l", "a__2", "a__3", "a__4"]


def test_a_join_in_a_loop_waits_for_the_tasks_of_its_own_pass(start):
    flow = start(loop("l", "true", *fork("f", [task("a")], [task("b0"), task("b")])))
    flow.report("a__1").report("b0__1").report("b__1").report("a__2", output={"n": 2})
    assert flow.open == {"l", "f_join__2", "b0__2"}
    assert flow.report("b0__2").report("b__2")["f_join__2"].output == {"a__2": {"n": 2}}


def test_a_dynamic_fork_in_a_loop_has_new_members_each_pass(start):
    body = dynamic_fork("f", forkTaskName="w", forkTaskInputs="${l.output.loopItem}")
    flow = start(loop("l", "", *body, items=GIVEN), input={"given": [[1], [], [2, 3]]})
    assert flow.report("_w_0__1").open == {"l", "f_join__3", "_f_w_0__3", "_f_w_1__3"}
    assert flow["_f_w_1__3"].input == {"input": 3, "__index": 1}
    assert flow.report("_f_w_0__3").report("_f_w_1__3").status == "COMPLETED"


def test_an_empty_list_ends_a_loop_and_a_failure_cancels_one(start):
    assert start(loop("l", "", task("a"), items=GIVEN))["l"].output == {"iteration": 0}
    flow = start(loop("l", "true", task("a"))).report("a__1", "FAILED_WITH_TERMINAL_ERROR")
    assert (flow.status, flow["l"].status) == ("FAILED", "CANCELED")


@pytest.mark.parametrize("body", [[task("a", "NOOP")], []])
def test_an_endless_loop_gives_up_its_turn_and_is_due_at_once(start, body):
    flow = start(loop("l", "true", *body))
    passes = flow["l"].iteration
    assert flow.due == 0
    assert flow.at(1)["l"].iteration > passes


def test_forked_data_is_never_evaluated_even_on_a_retry(start):
    listed = governed("a", retryDelaySeconds=0, inputTemplate={"default": TRAP})
    tasks = [listed | {"inputParameters": {"own": TRAP}}]
    inputs = {"a": {"data": "${workflow.input.trap}", "key": "${workflow.secrets.KEY}"}}
    flow = start(
        *dynamic_fork("f", tasks=GIVEN, inputs=inputs), input={"given": tasks, "trap": TRAP}
    )
    flow.report("a", "FAILED")
    handed = flow.run.task_input(flow["a"], {"KEY": "hush"}.get)
    assert handed == {"own": TRAP, "default": TRAP, "data": TRAP, "key": "hush"}
    assert flow.report("a", output={"n": 1})["f_join"].output == {"a": {"n": 1}}


def test_the_deprecated_form_of_a_dynamic_fork(start):
    entry = {"taskName": "w", "referenceName": "a", "input": {"x": TRAP}}
    old = task("f", "FORK_JOIN_DYNAMIC", {"all": GIVEN}, dynamicForkJoinTasksParam="all")
    flow = start(old, task("j", "JOIN"), input={"given": {"dynamicTasks": [entry]}})
    assert (flow["a"].type, flow["a"].input) == ("w", {"x": TRAP})


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [(None, "`tasks`"), ([{}], "`tasks[0]`"), ([task("f")], "once"), ([task("a")] * 2, "once")],
)
def test_a_bad_list_fails_its_fork_before_any_branch_starts(start, tasks, cause):
    flow = start(*dynamic_fork("f", tasks=GIVEN), input={"given": tasks})
    assert (flow.status, len(flow.run.tasks)) == ("FAILED", 1)
    assert cause in flow["f"].reason


def test_a_forked_terminate_with_no_status_fails_by_name(start):
    flow = start(*dynamic_fork("f", forkTaskType="TERMINATE", forkTaskInputs=[{}]))
    assert "`terminationStatus`" in flow.run.execution.reason


def test_a_dynamic_task_takes_its_type_from_an_input(start):
    dynamic = task("d", "DYNAMIC", {"run": GIVEN}, dynamicTaskNameParam="run")
    assert start(dynamic, input={"given": "ship"})["d"].type == "ship"
    assert start(dynamic, input={"given": "NOOP"}).status == "COMPLETED"
    assert "`run`" in start(dynamic).run.execution.reason


def test_an_exclusive_join_copies_the_branch_that_ran(start):
    join = task("j", "EXCLUSIVE_JOIN", joinOn=["a", "b"])
    flow = start(switch("s", "y", x=[task("a")], y=[task("b")]), join)
    assert flow.report("b", output={"n": 1})["j"].output == {"n": 1}
    assert "never ran: a, b" in start(switch("s", "z", x=[task("a")]), join)["j"].reason


def test_only_a_decision_falls_from_an_empty_case_to_the_default(start):
    cases = {"decisionCases": {"x": []}, "defaultCase": [task("a")]}
    flow = start(task("d", "DECISION", {"on": "x"}, caseValueParam="on", **cases))
    assert (flow.open, flow["d"].output) == ({"a"}, {"caseOutput": ["x"]})


def test_variables_that_grow_too_large_are_left_as_they_were(start):
    flow = start(task("a", "SET_VARIABLE", {"n": 1}), task("b", "SET_VARIABLE", {"n": "x" * 2**18}))
    assert (flow.status, flow.run.execution.variables) == ("FAILED", {"n": 1})


def test_a_wait_ends_on_time_or_when_it_is_updated(start):
    flow = start(task("a", "WAIT", {"duration": "1m 5 secs"}), task("b", "WAIT"))
    assert (flow.due, flow.at(64).open, flow.at(65).open) == (65, {"a"}, {"b"})
    assert flow.report("b").status == "COMPLETED"
    assert "`duration` is 'soon'" in start(task("a", "WAIT", {"duration": "soon"}))["a"].reason


@pytest.mark.parametrize("inputs", [{}, {"duration": "1h"}])
def test_a_wait_keeps_to_its_task_definitions_timeout(start, inputs):
    policy = {"timeoutSeconds": 10, "timeoutPolicy": "RETRY", "retryCount": 1}
    flow = start(task("a", "WAIT", inputs, taskDefinition=policy | {"retryDelaySeconds": 0}))
    assert (flow.due, flow.at(10)["a"].retry_count, flow.at(20).status) == (10, 1, "TIMED_OUT")


def test_a_report_of_progress_does_not_move_the_end_of_a_wait(start):
    flow = start(task("a", "WAIT", {"duration": "1m"}))
    assert (flow.at(10).report("a", "IN_PROGRESS").due, flow.at(60).status) == (60, "COMPLETED")


def test_dates_and_their_zones():
    dates = ["2030-07-01", "2030-06-30 16:00 PST", "2030-07-01 05:30 GMT+05:30"]
    dates.append("2030-07-01 02:00 Europe/Paris")
    assert {moment_ms(date) for date in dates} == {1909094400000}
    with pytest.raises(InvalidError, match="yyyy-MM-dd"):
        moment_ms("2030-07-01 02:00 Nowhere")


def test_a_list_given_as_an_input_is_not_written_again_on_each_pass(start):
    body = task("a", inputs={"x": "${l.output.loopItem}", "n": "${l.input.n}"})
    spec = loop("l", "", body, inputParameters={"_items": GIVEN, "n": 1})
    flow = start(spec, input={"given": ["p", "q", "r"]})
    assert flow.report("a__1")["l"].input == {"n": 1}
    assert flow.report("a__2")["a__3"].input == {"x": "r", "n": 1}
    assert flow.report("a__3").status == "COMPLETED"
    assert flow["l"].input == {"_items": ["p", "q", "r"], "n": 1}


@pytest.mark.parametrize("path", ["l.input._items", "l.input", "l['input']", "l"])
def test_a_list_given_as_an_input_stays_there_for_a_task_that_reads_it(start, path):
    body = task("a", inputs={"all": f"${{{path}}}"})
    flow = start(loop("l", "", body, inputParameters={"_items": ["p", "q", "r"]}))
    assert "['p', 'q', 'r']" in str(flow.report("a__1")["a__2"].input)
