import pytest

from tests.support.api import task
from tests.support.workflows import governed


@pytest.mark.parametrize(
    ("policy", "waits"),
    [
        ({}, [5, 5, 5]),
        ({"retryLogic": "LINEAR_BACKOFF", "backoffScaleFactor": 2}, [10, 20, 30]),
        ({"retryLogic": "EXPONENTIAL_BACKOFF"}, [5, 10, 20]),
        ({"retryLogic": "EXPONENTIAL_BACKOFF", "maxRetryDelaySeconds": 8}, [5, 8, 8]),
    ],
)
def test_retries_wait_and_then_run_out(start, policy, waits):
    flow, now = start(governed("a", retryDelaySeconds=5, **policy)), 0
    for wait in waits:
        now += wait
        assert flow.report("a", "FAILED", {"partial": 1}).due == now
        assert not flow.at(now - 0.001).poll("a")
        assert flow.at(now).poll("a").output == {}
    assert flow.report("a", "FAILED").status == "FAILED"
    assert [task.retried for task in flow.run.tasks.values()] == [True, True, True, False]


def test_jitter_spreads_retries_within_its_bound(start):
    spec = governed("a", retryDelaySeconds=5, backoffJitterMs=1000)
    waits = {start(spec).report("a", "FAILED").due for _ in range(20)}
    assert len(waits) > 1
    assert all(5 <= wait <= 6 for wait in waits)


def test_a_worker_task_is_retried_after_a_minute_unless_it_says_otherwise(start):
    assert start(task("a")).report("a", "FAILED").due == 60
    assert start(task("a", retryCount=0)).report("a", "FAILED").status == "FAILED"
    assert start(task("a")).report("a", "FAILED_WITH_TERMINAL_ERROR").status == "FAILED"


@pytest.mark.parametrize("setting", ["timeoutSeconds", "pollTimeoutSeconds"])
@pytest.mark.parametrize(
    ("policy", "attempts", "status"),
    [
        ("RETRY", ["TIMED_OUT", "SCHEDULED"], "RUNNING"),
        ("TIME_OUT_WF", ["TIMED_OUT"], "TIMED_OUT"),
        ("ALERT_ONLY", [], "RUNNING"),
    ],
)
def test_a_timeout_follows_its_policy(start, setting, policy, attempts, status):
    flow = start(governed("a", timeoutPolicy=policy, **{setting: 10}) | {"optional": True})
    if setting == "timeoutSeconds":
        flow.poll("a")
    assert not flow.at(9.999)["a"].ended
    assert flow.at(10).status == status
    assert [
        task.status for task in flow.run.tasks.values() if task.ended or task.retry_of
    ] == attempts


def test_a_poll_timeout_counts_from_the_end_of_the_start_delay(start):
    flow = start(governed("a", pollTimeoutSeconds=10) | {"startDelay": 5})
    assert (flow.due, flow.at(5).due) == (5, 15)


def test_a_poll_timeout_runs_again_after_a_callback(start):
    flow = start(governed("a", pollTimeoutSeconds=10))
    flow.poll("a")
    flow.at(20).report("a", "IN_PROGRESS", callback_after_seconds=30)
    assert flow.at(50).due == 60
    assert flow.at(60).status == "TIMED_OUT"


def test_a_response_timeout_retries_whatever_the_policy_and_a_lease_puts_it_off(start):
    flow = start(governed("a", responseTimeoutSeconds=3, retryCount=1, retryDelaySeconds=0))
    flow.poll("a")
    assert flow.at(2).report("a", extend_lease=True).due == 5
    assert flow.at(5).poll("a").retry_count == 1
    assert flow.at(8).status == "TIMED_OUT"


def test_a_callback_is_not_a_silence(start):
    flow = start(governed("a", responseTimeoutSeconds=3))
    flow.poll("a")
    flow.report("a", "IN_PROGRESS", callback_after_seconds=10)
    assert flow.at(10).poll("a").poll_count == 2
    assert flow.due == 13


def test_the_total_timeout_spans_all_attempts(start):
    flow = start(governed("a", totalTimeoutSeconds=10, retryDelaySeconds=6, timeoutPolicy="RETRY"))
    flow.report("a", "FAILED").at(6).report("a", "FAILED")
    assert flow.at(10).status == "TIMED_OUT"
    assert "totalTimeoutSeconds" in flow["a"].reason


@pytest.mark.parametrize(("policy", "status"), [("TIME_OUT_WF", "TIMED_OUT"), (None, "RUNNING")])
def test_a_workflow_times_out_even_while_it_waits_for_a_person(start, policy, status):
    flow = start(task("ask", "HUMAN"), timeoutSeconds=10, timeoutPolicy=policy)
    assert flow.at(10).status == status


@pytest.mark.parametrize(("inputs", "due"), [({"duration": "3s"}, 34), ({}, 36)])
def test_a_retried_wait_counts_its_time_from_the_end_of_the_delay(start, inputs, due):
    policy = {"retryDelaySeconds": 30, "timeoutSeconds": 5, "timeoutPolicy": "RETRY"}
    flow = start(task("w", "WAIT", inputs, taskDefinition=policy))
    assert flow.at(1).report("w", "FAILED").due == due
    assert flow.at(due - 0.001)["w"].retry_count == 1
    assert flow.report("w").status == "COMPLETED"
