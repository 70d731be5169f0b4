import json

from prometheus_client.parser import text_string_to_metric_families

from tenuto.model.errors import UnavailableError
from tests.support import agents
from tests.support.api import task
from tests.support.servers import ServerProcess


async def test_health_answers_on_both_paths(server):
    assert await server.get("/health") == {"healthy": True}
    async with server.http.get(f"{server.url}/health") as response:
        assert await response.json() == {"healthy": True}


async def test_an_open_server_has_no_token_route(server):
    assert (await server.send("POST", "/token", {})).status == 404


async def test_a_node_whose_database_is_away_is_alive_but_not_ready(server, monkeypatch):
    async def away(*_):
        raise UnavailableError("No route to db.internal")

    async def status(path):
        async with server.http.get(f"{server.url}/health/{path}") as response:
            assert "db.internal" not in await response.text()
            return response.status

    with monkeypatch.context() as patch:
        patch.setattr(server.app.engine.store, "select", away)
        assert [await status("live"), await status("ready")] == [200, 503]
        assert (await scrape(server))["tenuto_database_up"] == 0
    assert await status("ready") == 200
    with monkeypatch.context() as patch:
        patch.setattr(server.app.engine.store, "commit", away)
        start = {"workflowDef": {"name": "test", "tasks": [task("work")]}}
        assert (await server.send("POST", "/workflow", start)).status == 503
        assert [await status("live"), await status("ready")] == [200, 503]


async def scrape(server):
    async with server.http.get(f"{server.url}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    samples = [sample for family in families for sample in family.samples]
    return {" ".join([s.name, *s.labels.values()]): s.value for s in samples}


async def test_metrics_count_what_has_ended_and_what_waits(server, mock):
    mock.script("Done.")
    await agents.run(server, agents.config())
    await server.start([task('odd "queue"')])
    await server.start([task("ask", "HUMAN")])

    found = await scrape(server)

    assert all(name.startswith("tenuto_") for name in found)
    assert found["tenuto_run_duration_seconds_count agent COMPLETED"] == 1
    assert found["tenuto_task_duration_seconds_count model COMPLETED"] == 1
    assert found["tenuto_model_tokens_total input"] > 0
    assert found["tenuto_live_runs workflow RUNNING"] == 2
    assert found['tenuto_queued_tasks odd "queue"'] == found["tenuto_open_pauses"] == 1
    assert found["tenuto_database_up"] == 1


async def test_json_logs_name_the_run_and_the_task(sqlite_db, tmp_path, capfd):
    (tmp_path / "chatty.py").write_text(
        "import logging, tenuto\n"
        "@tenuto.worker\n"
        "def chat():\n"
        "    logging.getLogger('mine').warning('two\\nlines')\n"
    )
    flags = ["--json-logs", "--workers", "chatty.py"]
    async with ServerProcess(sqlite_db, flags=flags, cwd=tmp_path) as server:
        id = await server.start([task("chat")])
        [done] = (await server.ended(id))["tasks"]

    lines = {line["message"]: line for line in map(json.loads, capfd.readouterr().err.splitlines())}
    assert lines["two\nlines"].items() >= {"executionId": id, "taskId": done["taskId"]}.items()
    assert lines["The workflow test is COMPLETED"]["executionId"] == id
