from datetime import UTC, datetime

from conductor.client.http.models import SaveScheduleRequest, StartWorkflowRequest
from conductor.client.orkes.models.metadata_tag import MetadataTag

from .common import ended, eventually, refused, registered, same, scheduler

LEAP_DAY = "0 0 0 29 2 ?"


def saved(cron, **fields):
    name = registered("a", type="NOOP")
    start = StartWorkflowRequest(name=name, input={"n": 1})
    scheduler.save_schedule(SaveScheduleRequest(name, cron, start_workflow_request=start, **fields))
    return name


def check_saving_and_deleting():
    name = saved(LEAP_DAY, zone_id="Europe/Vienna")
    [schedule] = scheduler.get_all_schedules(workflow_name=name)
    same((schedule.cron_expression, schedule.zone_id), (LEAP_DAY, "Europe/Vienna"))
    scheduler.delete_schedule(name)
    same(scheduler.get_all_schedules(workflow_name=name), [])
    with refused(404):
        scheduler.get_schedule(name)
    with refused(400):
        saved("every day")


def check_pausing():
    name = saved(LEAP_DAY)
    scheduler.pause_schedule(name, reason="holiday")
    schedule = scheduler.get_schedule(name)
    same((schedule.paused, schedule.paused_reason), (True, "holiday"))
    scheduler.resume_schedule(name)
    same(scheduler.get_schedule(name).paused, False)


def check_tags():
    name = saved(LEAP_DAY)
    team, tier = MetadataTag("team", "billing"), MetadataTag("tier", "gold")
    scheduler.set_scheduler_tags([team, tier], name)
    scheduler.delete_scheduler_tags([tier], name)
    same([(t.key, t.value) for t in scheduler.get_scheduler_tags(name)], [("team", "billing")])


def check_previewing():
    times = scheduler.get_next_few_schedule_execution_times(LEAP_DAY, limit=2)
    days = [datetime.fromtimestamp(time / 1000, UTC).strftime("%d %b") for time in times]
    same(days, ["29 Feb", "29 Feb"])


def check_firing():
    scheduler.pause_all_schedules()
    name = saved("* * * * * ?")
    scheduler.resume_all_schedules()
    scheduler.requeue_all_execution_records()

    def started():
        found = scheduler.search_schedule_executions(query=f"scheduleName='{name}'")
        return [firing for firing in found.results if firing.state == "EXECUTED"]

    run = ended(eventually(started)[0].workflow_id)
    scheduler.delete_schedule(name)
    same((run.workflow_name, run.status, run.input["n"]), (name, "COMPLETED", 1))
