"""Cron schedules. The tests move the store's clock, so none waits for a real firing."""

from datetime import datetime

import pytest

from tenuto.model.errors import UnavailableError
from tests.support.agents import config
from tests.support.api import eventually, task
from tests.support.servers import Server

PATH = "/scheduler/schedules"
HOUR = 3_600_000
INLINE = {"workflowDef": {"name": "job", "tasks": [task("work")]}, "input": {"a": 1}}


def schedule(**fields):
    return {"name": "s", "cronExpression": "0 0 * * * ?", "startWorkflowRequest": INLINE} | fields


def ms(moment):
    return int(datetime.fromisoformat(moment).timestamp()) * 1000


def set_clock(time, *servers):
    for server in servers:
        server.app.engine.store.now = lambda: time
        server.app.services.schedules.look_again()


async def firings_up_to(server, time):
    async def moved_on():
        return (await server.get(f"{PATH}/s"))["nextRunTime"] > time

    await eventually(moved_on)
    query = {"query": "scheduleName = 's' AND scheduledTime > 0", "sort": "scheduledTime:ASC"}
    return (await server.get("/scheduler/search/executions", **query))["results"]


@pytest.mark.parametrize(("catch_up", "runs"), [(True, 4), (False, 1)])
async def test_missed_firings_are_all_made_up_or_count_as_one(any_db, catch_up, runs):
    async with Server(any_db) as server:
        due = (await server.post(PATH, schedule(runCatchupScheduleInstances=catch_up)))[
            "nextRunTime"
        ]
        await server.restart()
        set_clock(now := due + 3 * HOUR + 60_000, server)
        firings = await firings_up_to(server, now)
        assert [f["scheduledTime"] for f in firings] == [due + n * HOUR for n in range(runs)]
        given = (await server.get(f"/workflow/{firings[0]['workflowId']}"))["input"]
        assert (given["a"], given["_startedByScheduler"], given["_scheduledTime"]) == (1, "s", due)


@pytest.mark.parametrize("lost", ["INSERT INTO firings", "UPDATE schedules"])
async def test_a_firing_that_is_cut_short_starts_no_second_run(server, lost):
    due = (await server.post(PATH, schedule()))["nextRunTime"]
    store, failures = server.app.engine.store, []
    modify = store.modify

    async def failing(statement, *values):
        if statement.startswith(lost):
            failures.append(statement)
            raise UnavailableError("The disk is away")
        return await modify(statement, *values)

    store.modify = failing
    set_clock(due, server)
    await eventually(lambda: failures)
    await server.restart()
    set_clock(due, server)
    assert len(await firings_up_to(server, due)) == 1
    assert await server.get("/tasks/queue/all") == {"work": 1}


@pytest.mark.full
async def test_two_nodes_start_one_run_for_each_firing(postgres_db):
    async with Server(postgres_db) as one, Server(postgres_db) as other:
        due = (await one.post(PATH, schedule(runCatchupScheduleInstances=True)))["nextRunTime"]
        set_clock(now := due + 29 * HOUR, one, other)
        assert len(await firings_up_to(other, now)) == 30
        assert await one.get("/tasks/queue/all") == {"work": 30}


@pytest.mark.parametrize(("method", "path"), [("PUT", f"{PATH}/s"), ("GET", "/scheduler/admin")])
async def test_what_falls_due_during_a_pause_is_skipped(server, method, path):
    due = (await server.post(PATH, schedule()))["nextRunTime"]
    await server.call(method, f"{path}/pause")
    set_clock(due + 60_000, server)
    await server.call(method, f"{path}/resume")
    set_clock(due + HOUR, server)
    assert [f["scheduledTime"] for f in await firings_up_to(server, due + HOUR)] == [due + HOUR]


async def test_a_schedule_starts_an_agent_once_it_is_deployed(server, mock):
    mock.script("Morning")
    agent = config()
    request = {"name": agent["name"], "input": {"prompt": "Good morning"}}
    reply = await server.send("POST", PATH, schedule(startWorkflowRequest=request))
    assert "no workflow or agent" in reply.headers["Tenuto-Warning"]
    set_clock(due := reply.body["nextRunTime"], server)
    await firings_up_to(server, due)
    await server.post("/agent/deploy", {"agentConfig": agent})
    set_clock(due + HOUR, server)
    failed, fired = await firings_up_to(server, due + HOUR)
    assert (failed["state"], fired["state"]) == ("FAILED", "EXECUTED")
    assert (await server.ended(fired["workflowId"]))["input"]["prompt"] == "Good morning"


async def test_times_follow_the_zone_and_the_number_of_fields(server):
    async def times(cron, zone="UTC"):
        query = {"zoneId": zone, "scheduleStartTime": ms("2099-03-28T00:00Z"), "limit": 2}
        return await server.get("/scheduler/nextFewSchedules", cronExpression=cron, **query)

    across_the_change = [ms("2099-03-28T08:00Z"), ms("2099-03-29T07:00Z")]
    assert await times("0 9 * * *", "Europe/Paris") == across_the_change
    assert await times("0 0 9 ? * *", "Europe/Paris") == across_the_change
    assert await times("0 0 0 1-7 * MON") == [ms("2099-04-06T00:00Z"), ms("2099-05-04T00:00Z")]


async def test_bad_schedules_and_searches_are_refused_by_name(server):
    for field, value in [
        ("cronExpression", "61 * * * *"),
        ("cronExpression", "* * *"),
        ("cronExpression", "0 0 30 2 *"),
        ("zoneId", "Mars/Olympus"),
        ("zoneId", "Europe"),
        ("startWorkflowRequest", {}),
        ("startWorkflowRequest", INLINE | {"idempotencyKey": "k"}),
    ]:
        reply = await server.send("POST", PATH, schedule(**{field: value}))
        assert (reply.status, field in reply.body["message"]) == (400, True)
    assert await server.get(PATH) == []
    reply = await server.send("GET", "/scheduler/search/executions?query=colour=red")
    assert (reply.status, "colour" in reply.body["message"]) == (400, True)


async def test_tags_bulk_pause_and_deletion(server):
    await server.post(PATH, schedule())
    red, blue = ({"key": "colour", "value": value} for value in ("red", "blue"))
    await server.call("PUT", f"{PATH}/s/tags", [red, blue])
    await server.call("DELETE", f"{PATH}/s/tags", [red])
    await server.post(PATH, schedule(description="saved again"))
    assert await server.get(f"{PATH}/s/tags") == [blue]
    bulk = await server.call("PUT", "/scheduler/bulk/pause", ["s", "none"])
    assert (bulk["bulkSuccessfulResults"], list(bulk["bulkErrorResults"])) == (["s"], ["none"])
    assert (await server.get(f"{PATH}/search", paused="true"))["totalHits"] == 1
    await server.call("DELETE", f"{PATH}/s")
    assert (await server.send("GET", f"{PATH}/s")).status == 404
