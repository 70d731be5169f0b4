from conductor.client.http.models import StartWorkflowRequest, TaskResult

from .common import ended, registered, same, tasks, workflows


def check_polling_and_updating():
    name = registered("a")
    same(tasks.batch_poll_tasks(name, timeout_in_millisecond=1), [])
    id = workflows.start_workflow_by_name(name, {"n": 1})
    same(tasks.get_queue_size_for_task(name), 1)
    task = tasks.poll_task(name, worker_id="first")
    same((task.input_data, task.status), ({"n": 1}, "IN_PROGRESS"))
    same(tasks.get_task(task.task_id).worker_id, "first")
    result = TaskResult(id, task.task_id, status="COMPLETED", output_data={"n": 2})
    same(tasks.update_task(result), task.task_id)
    same(ended(id).output, {"n": 2})


def check_batches_and_domains():
    name = registered("a")
    request = StartWorkflowRequest(name=name, task_to_domain={name: "blue"})
    ids = {workflows.start_workflow(request) for _ in range(3)}
    same(tasks.batch_poll_tasks(name, count=5, timeout_in_millisecond=1), [])
    polled = tasks.batch_poll_tasks(name, "first", count=5, domain="blue")
    same({task.workflow_instance_id for task in polled}, ids)
    polls = tasks.get_task_poll_data(name)
    same([poll.worker_id for poll in polls if poll.domain == "blue"], ["first"])


def check_updating_by_reference():
    id = workflows.start_workflow_by_name(registered("a", "b"), {})
    task_id = tasks.update_task_by_ref_name(id, "a", "COMPLETED", 7)
    same(tasks.get_task(task_id).output_data, {"result": 7})
    run = tasks.update_task_sync(id, "b", "COMPLETED", {"n": 8})
    same((run.status, run.output), ("COMPLETED", {"n": 8}))


def check_logs():
    name = registered("a")
    workflows.start_workflow_by_name(name, {})
    task_id = tasks.poll_task(name).task_id
    tasks.add_task_log(task_id, "half way")
    same([entry.log for entry in tasks.get_task_logs(task_id)], ["half way"])
