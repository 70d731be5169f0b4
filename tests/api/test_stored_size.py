"""What repeats within a run is stored once, and reads back whole."""

import json
import sqlite3
from contextlib import closing

import pytest
from aiohttp import web

from tenuto.handlers import list_api_tools
from tenuto.model.codec import encode
from tenuto.model.records import Executor, TaskRecord
from tenuto.store.packing import TaskPacker, unpack_tasks
from tenuto.store.rows import decode_task
from tests.support.agents import config, run
from tests.support.api import task
from tests.support.mock import failure, texts
from tests.support.recordings import replays_alike


@pytest.fixture
def db(sqlite_db):
    return sqlite_db


def stored(db, table):
    with closing(sqlite3.connect(db)) as file:
        return b"".join(body for (body,) in file.execute(f"SELECT body FROM {table}"))


async def reads_back_whole(server, id):
    before = await server.get(f"/workflow/{id}")
    await server.restart()
    assert await server.get(f"/workflow/{id}") == before
    found = await server.get("/tasks/search", query=f"workflowId = {id}")
    assert {
        hit["taskId"]: (json.loads(hit["input"]), json.loads(hit["output"]))
        for hit in found["results"]
        if hit["taskType"] in ("SUB_WORKFLOW", "LIST_API_TOOLS")
    }.items() <= {t["taskId"]: (t["inputData"], t["outputData"]) for t in before["tasks"]}.items()
    return before


async def test_a_chat_in_a_loop_stores_its_history_once(server, mock, db):
    mock.brain = lambda: f"reply-{len(mock.requests)}-" + "é" * 1000
    asked = {
        "llmProvider": "openai",
        "model": "test",
        "messages": [{"role": "user", "message": "Go"}],
    }
    body = [task("chat", "LLM_CHAT_COMPLETE", asked)]
    loop = task("loop", "DO_WHILE", loopCondition="$.loop.iteration < 8", loopOver=body)
    id = (await server.ended(await server.start([loop])))["workflowId"]

    assert stored(db, "tasks").count(b"reply-1-") == 2  # as an output, and in the next history
    assert len((await reads_back_whole(server, id))["tasks"][-1]["inputData"]["history"]) == 7


async def test_a_team_stores_its_transcript_once_and_each_member_its_prompt(server, mock, db):
    mock.brain = lambda: f"reply-{len(mock.requests)}-" + "é" * 1000
    team = config(agents=[config(name="a"), config(name="b")], strategy="round_robin", maxTurns=6)
    id = (await run(server, team))["executionId"]

    assert stored(db, "tasks").count(b"reply-1-") == 2
    assert stored(db, "messages").count(b"reply-1-") == 1
    last = (await reads_back_whole(server, id))["tasks"][-1]
    member = await server.get(f"/workflow/{last['subWorkflowId']}")
    assert member["variables"]["messages"][0]["message"] == texts(mock.requests[-1])[0]


@pytest.mark.parametrize("edit", ["drop", "replace", "clear"])
def test_a_task_outlasts_an_edit_of_its_base(edit):
    def chat(seq):
        given = {"history": ["x" * 1000, *range(seq), True if seq == 2 else 1]}
        return TaskRecord(seq, "", "chat", "LLM_CHAT_COMPLETE", "", Executor.WORKER, 0, input=given)

    def commit(packer, changed, dropped):
        for seq, each in packer.to_write(changed, dropped, tasks).items():
            rows[seq] = encode(packer.pack(each)[0])
        loaded = [decode_task(rows[seq]) for seq in tasks]
        bases, _ = unpack_tasks(loaded)
        assert encode(loaded) == encode(list(tasks.values()))
        return bases

    tasks, rows = {seq: chat(seq) for seq in (1, 2, 3, 4)}, {}
    bases = commit(TaskPacker([], {}), tasks, [])
    assert bases == {2: 1, 3: 2, 4: 3}
    packer = TaskPacker(tasks.values(), bases)
    if edit == "drop":
        del tasks[2]
        commit(packer, {}, [2])
    else:
        tasks[2].input = {"history": ["other"]} if edit == "replace" else {}
        commit(packer, {2: tasks[2]}, [])


async def test_an_api_is_read_again_only_when_it_changes(server, mock, db, monkeypatch):
    paths = {f"/p{n}": {"get": {"operationId": f"o{n}", "summary": "w " * 5000}} for n in range(20)}

    async def description(_):
        return web.json_response({"openapi": "3.0.0", "paths": paths})

    reads, read = [], list_api_tools.read_description
    monkeypatch.setattr(list_api_tools, "read_description", lambda *a: reads.append(1) or read(*a))
    mock.tools["spec"], mock.brain = description, lambda: "Done"
    agent = config({"name": "api", "toolType": "api", "config": {"url": f"{mock.url}/tool/spec"}})
    await run(server, agent)
    await run(server, agent)
    assert len(reads) == 1
    del paths["/p0"]
    id = (await run(server, agent))["executionId"]

    assert [len(request["tools"]) for request in mock.requests] == [20, 20, 19]
    assert len(stored(db, "tasks")) < 30_000
    assert len((await reads_back_whole(server, id))["tasks"][0]["outputData"]["tools"]) == 19


async def test_a_session_remembers_what_its_model_refused(server, mock):
    def brain(request):
        too_long = len("".join(texts(request))) > 4000
        return failure(400, "context_length_exceeded") if too_long else "x" * 1000

    mock.brain = brain
    for _ in range(10):
        status = await run(server, config(), sessionId="ann")
        assert status["status"] == "COMPLETED"
    assert len(mock.requests) == 11
    await replays_alike(server, status["executionId"])
