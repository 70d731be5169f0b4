"""An operator's pause of an agent holds the workflows that it has called as tools."""

from tests.support.agents import config, ended, start
from tests.support.api import by_ref, task
from tests.support.children import register, sub
from tests.support.mock import calls

JOB = {"name": "job", "toolType": "agent_tool", "config": {"workflowName": "job"}}


async def test_a_pause_and_its_resume_reach_a_workflow_and_its_child(server, mock):
    await register(server, "job", sub("inner", task("quote"), task("pay")))
    mock.script(calls(("job", {})), "Done")
    id = await start(server, config(JOB))
    quote = await server.poll("quote")
    await server.call("PUT", f"/workflow/{id}/pause")
    await server.report(quote)
    inner = await server.workflow(quote["workflowInstanceId"])
    assert (inner["status"], list(by_ref(inner))) == ("PAUSED", ["quote"])

    await server.restart()
    await server.call("PUT", f"/workflow/{id}/resume")
    await server.report(await server.poll("pay"))
    assert (await ended(server, id))["output"]["result"] == "Done"


async def test_a_workflow_that_was_paused_by_itself_stays_paused(server, mock):
    await register(server, "job", task("quote"))
    mock.script(calls(("job", {})))
    id = await start(server, config(JOB))
    job = (await server.poll("quote"))["workflowInstanceId"]
    await server.call("PUT", f"/workflow/{job}/pause")
    await server.post(f"/agent/{id}/signal", {"message": "Hurry"})  # which passes orders down
    assert (await server.workflow(job))["status"] == "PAUSED"
