"""Skills: inline, nested, and from the registry."""

from hashlib import sha256
from zipfile import ZIP_BZIP2

import pytest

from tenuto.handlers.agent.conductor import ConductorAgentRequest
from tenuto.model.limits import MAX_SKILL_TEXT_BYTES, MAX_SKILL_UNPACKED_BYTES
from tests.support import agents
from tests.support.api import agent_task
from tests.support.mock import calls
from tests.support.servers import Server
from tests.support.skills import REVIEW, register, skill_md, upload, zipped

MODEL = "openai/test"


def system(request):
    return request["messages"][0]["content"]


def tools(request):
    return {tool["function"]["name"]: tool["function"] for tool in request["tools"]}


async def start(server, **source):
    return await server.send(
        "POST", "/agent/start", {"framework": "skill", "prompt": "Go"} | source
    )


async def run(server, **source):
    started = await start(server, **source)
    assert started.status == 200, started
    status = await agents.ended(server, started.body["executionId"])
    assert status["status"] == "COMPLETED", status


@pytest.fixture
async def any_server(any_db):
    async with Server(any_db) as server:
        yield server


async def test_the_registry_keeps_versions(any_server):
    server = any_server
    package = zipped({f"review/{path}": text for path, text in REVIEW.items()})
    first = (await upload(server, package)).body
    assert first["version"] == sha256(package).hexdigest()[:12]
    assert [file["path"] for file in first["files"]] == sorted(REVIEW)
    second = await register(server, REVIEW | {"assets/logo.png": b"\xff"}, version="2")
    assert (await upload(server, package)).body == first
    clash = await upload(server, package, version="2")
    assert (clash.status, "already has a version 2" in clash.body["message"]) == (400, True)

    await server.restart()
    assert [skill["version"] for skill in await server.get("/skills")] == ["2"]
    assert len(await server.get("/skills", allVersions="true")) == 2
    assert await server.get("/skills/review") == second
    files = "/skills/review/versions/latest/files?path="
    assert (await server.call("GET", files + "references/style.md"))["content"] == "Short lines."
    assert (await server.call("GET", files + "assets/logo.png"))["binary"]
    assert (await server.send("GET", files + "absent")).status == 404
    address = f"{server.url}/api/skills/review/versions/{first['version']}/package"
    async with server.http.get(address) as response:
        assert await response.read() == package
    assert (await server.send("DELETE", "/skills/review/versions/2")).status == 204
    assert (await server.send("DELETE", "/skills/review/versions/2")).status == 404
    assert await server.get("/skills/review") == first


async def test_an_agent_task_runs_a_registered_skill_that_is_deleted_meanwhile(server, mock):
    await register(server, REVIEW, version="1", model=MODEL)
    await register(server, {"SKILL.md": skill_md(body="Newer.")}, version="2")
    mock.script(
        calls(("review__count", {"command": "a b"})),
        calls(("review__read_skill_file", {"path": "references/style.md"})),
        calls(("review__critic", {"request": "Look"})),
        "Too long.",
        "Rejected.",
    )
    ref = {"name": "review", "version": 1, "params": {"rounds": 1}}
    ref["agentModels"] = {"critic": "openai/harsh"}
    id = await server.start([agent_task(framework="skill", skillRef=ref, prompt="Go")])
    script = await server.poll("review__count")
    assert script["inputData"]["command"] == "a b"
    await server.call("DELETE", "/skills/review/versions/1")
    await server.restart()
    await server.report(script, output={"result": "2 words"})
    assert (await server.ended(id))["output"]["text"] == "Rejected."
    first, *_, critic, last = mock.requests
    assert system(first) == "Review the code.\n\n[Skill Parameters]\nrounds: 1\ntone: dry"
    assert (critic["model"], system(critic)) == ("harsh", "Find faults.")
    assert [r["result"] for r in agents.results(last)] == ["2 words", "Short lines.", "Too long."]


async def test_a_registered_skill_deploys_with_those_that_it_mentions(server, mock):
    await register(server, {"SKILL.md": skill_md("ship", "First use the review skill.")})
    await register(server, REVIEW)
    deployed = await server.post("/skills/ship/versions/latest/deploy", {"model": MODEL})
    assert (deployed["agentName"], deployed["requiredWorkers"]) == ("ship", ["review__count"])
    await register(server, {"SKILL.md": skill_md(body="Invoke the ship skill.")})
    cycle = await start(server, skillRef={"name": "ship", "model": MODEL})
    assert (cycle.status, "cycle: ship, review, ship" in cycle.body["message"]) == (400, True)

    mock.script(calls(("review", {"request": "Look"})), "Fine.", "Shipped.")
    await run(server, framework="", name="ship")
    assert "rounds: 3" in system(mock.requests[1])


async def test_a_long_body_is_read_by_sections(server, mock):
    body = (
        f"Begin here.\n## Part One!\n{'x' * 50_000}\n## The end\nStop.\n\n[Skill Parameters]\nn: 1"
    )
    raw = {"skillMd": skill_md(body=body), "params": {"n": 1}, "agentFiles": {"critic": "Judge."}}
    mock.script(calls(("review__read_skill_file", {"path": "skill_section:the-end"})), "Done.")
    await run(server, rawConfig=raw, model=MODEL)
    first, second = mock.requests
    assert "xxx" not in system(first)
    assert system(first).endswith("the-end: The end\n\n[Skill Parameters]\nn: 1")
    path = tools(first)["review__read_skill_file"]["parameters"]["properties"]["path"]
    assert path["enum"] == ["skill_section:part-one", "skill_section:the-end"]
    assert agents.results(second) == [{"result": "## The end\nStop."}]


async def test_a_skill_that_is_a_tool_has_its_workers_in_the_runs_domain(server, mock):
    raw = {"skillMd": skill_md(front="allowed-tools: Bash\n"), "resourceFiles": ["a.md"]}
    deployed = await server.post(
        "/agent/deploy", {"framework": "skill", "rawConfig": raw, "model": MODEL}
    )
    assert "skillMd.allowed-tools" in deployed["warnings"][0]
    settings = {"workflowName": "review", "workerNames": deployed["requiredWorkers"]}
    tool = {"name": "review", "toolType": "agent_tool", "config": settings}
    mock.script(
        calls(("review", {"request": "Look"})),
        calls(("review__read_skill_file", {"path": "a.md"})),
        "Fine.",
        "Done.",
    )
    id = await agents.start(server, agents.config(tool), runId="mine")
    await server.report(await server.poll("review__read_skill_file", domain="mine"))
    assert (await agents.ended(server, id))["status"] == "COMPLETED"


def test_a_cancel_that_overtakes_its_start_knows_the_skills_name():
    inline = ConductorAgentRequest(framework="skill", raw_config={"skillMd": skill_md()})
    registered = ConductorAgentRequest(skill_ref={"name": "review"})
    assert inline.agent_name == registered.agent_name == "review"


async def test_a_bad_package_is_refused(server):
    def only(front):
        return zipped({"SKILL.md": f"---\n{front}\n---\nBody"})

    for package, cause in [
        (b"text", "not a readable zip"),
        (zipped({"a.md": ""}), "no SKILL.md"),
        (zipped({"SKILL.md": "Body"}), "front matter"),
        (zipped({"SKILL.md": b"\xff"}), "UTF-8"),
        (zipped(REVIEW | {"../a": ""}), "not a plain relative one"),
        (zipped(REVIEW, ZIP_BZIP2), "stored or deflated"),
        (zipped(REVIEW | {"big": bytes(MAX_SKILL_UNPACKED_BYTES)}), "unpacks to over"),
        (zipped(REVIEW | {"big": "x" * MAX_SKILL_TEXT_BYTES}), "bytes of text"),
        (zipped(REVIEW | {"scripts/critic.py": ""}), "Two tools are named 'review__critic'"),
        (only("description: nameless"), "`name`"),
        (only("name: [a"), "not valid YAML"),
        (only("name: &a x\ndescription: *a"), "aliases"),
    ]:
        reply = await upload(server, package)
        assert (reply.status, cause in reply.body["message"]) == (400, True), reply
    assert "names 'other'" in (await upload(server, zipped(REVIEW), name="other")).body["message"]
    assert (await server.send("POST", "/skills/register", {})).status == 400
    assert await server.get("/skills") == []


async def test_a_bad_reference_is_refused(server):
    await register(server, REVIEW)
    for source, status, cause in [
        ({}, 400, "either `rawConfig` or `skillRef`"),
        ({"skillRef": {"name": "review", "version": "9"}}, 404, "Skill not found: review 9"),
        ({"skillRef": {"name": "review"}}, 400, "`model`"),
        ({"skillRef": {"name": "review", "workspace": {"a": 1}}}, 400, "supported: workspace"),
    ]:
        reply = await start(server, **source)
        assert (reply.status, cause in reply.body["message"]) == (status, True), reply


async def test_a_skill_may_have_any_layout(server, mock):
    files = REVIEW | {
        "scripts/parts.tar.gz": b"\x1f\x8b",
        "scripts/requirements.txt": "lxml",
        "scripts/lib/big.xsd": "x" * MAX_SKILL_TEXT_BYTES,
        "reference/api.md": "The API.",
        "v1.2-agent.md": "Be old.",
        ".git/config": "private",
    }
    await register(server, files, model=MODEL)
    mock.script(calls(("review__read_skill_file", {"path": "reference/api.md"})), "Done")
    await run(server, skillRef={"name": "review"})

    offered = tools(mock.requests[0])
    assert set(offered) == {f"review__{n}" for n in ("critic", "v1_2", "count", "read_skill_file")}
    paths = offered["review__read_skill_file"]["parameters"]["properties"]["path"]["enum"]
    scripts = {"scripts/count.sh", "scripts/requirements.txt"}
    assert set(paths) == {"references/style.md", "reference/api.md"} | scripts
    assert agents.results(mock.requests[1]) == [{"result": "The API."}]
