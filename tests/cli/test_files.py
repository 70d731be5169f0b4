"""init, validate, deploy and start, and what makes the command pleasant to type."""

import json
import shlex
import sys
from functools import partial
from importlib.resources import files

import pytest
import yaml

from tests.support.agents import start
from tests.support.commands import execute, tenuto

ECHO = """
name: echo
tasks:
  - name: check
    taskReferenceName: check
    type: SWITCH
    evaluatorType: value-param
    expression: status
    inputParameters:
      status: ${workflow.input.status}
    decisionCases:
      500:
        - name: end
          taskReferenceName: end
          type: TERMINATE
          inputParameters: {terminationStatus: FAILED}
outputParameters:
  got: ${workflow.input}
"""


@pytest.fixture
def command(server, tmp_path):
    (tmp_path / "echo.yaml").write_text(ECHO)
    (tmp_path / "poet.json").write_text('{"name": "poet", "model": "scripted/demo"}')
    (tmp_path / "broken.yaml").write_text("name: broken\ntasks: [{name: lonely}]")
    return partial(tenuto, env={"CONDUCTOR_SERVER_URL": f"{server.url}/api"}, cwd=tmp_path)


async def test_the_starter_project_runs_and_is_never_overwritten(tmp_path):
    made = await tenuto("init", "shop", cwd=tmp_path)
    _, *advised = shlex.split(made.stdout.splitlines()[-1])
    ran = await tenuto(*advised, cwd=tmp_path / "shop")
    assert "order: A-1042, status: shipped" in ran.output["answer"]

    (tmp_path / "shop/tools.py").write_text("mine")
    assert "nothing was written" in (await tenuto("init", cwd=tmp_path / "shop")).error
    assert (tmp_path / "shop/tools.py").read_text() == "mine"


async def test_the_starters_tool_gets_its_arguments_before_any_worker_has_polled(server):
    agent = yaml.safe_load((files("tenuto.cli") / "starter/agent.yaml").read_text())
    await start(server, agent, prompt="A-1042")
    assert (await server.poll("look_up_order"))["inputData"]["order_id"] == "A-1042"


async def test_validate_judges_every_file(command, tmp_path):
    (tmp_path / "typo.yaml").write_text("name: typo\nmodel: scripted/demo\nmaxTurn: 3")
    done = await command("validate", "gone.json", "broken.yaml", "echo.yaml", "typo.yaml", "--json")
    gone, broken, echo, typo = json.loads(done.stdout)
    assert done.code == 1
    assert gone["error"] == "No such file or directory" and "taskReferenceName" in broken["error"]
    assert (echo["definition"], echo["error"]) == ("workflow echo", None)
    assert "maxTurn" in typo["warnings"][0]
    assert "maxTurn" in (await command("validate", "typo.yaml", "--strict")).error


@pytest.mark.full
async def test_one_bad_file_stops_a_whole_deploy(command, tmp_path):
    refused = await command("deploy", "poet.json", "broken.yaml")
    assert "Nothing was deployed. broken.yaml" in refused.error
    assert "Deploy it first" in (await command("start", "poet", "Hello")).error
    (tmp_path / "copy.yaml").write_text(ECHO)
    assert "both define workflow echo" in (await command("deploy", "echo.yaml", "copy.yaml")).error


@pytest.mark.full
async def test_a_workflow_is_deployed_started_and_waited_for(command, tmp_path):
    (tmp_path / "echo.yaml").write_text(ECHO + "colour: red")
    deployed = await command("deploy", "echo.yaml")
    assert deployed.stdout == "Deployed workflow echo, version 1\n" and "colour" in deployed.stderr

    (tmp_path / "in.yaml").write_text("status: 500\ncountry: NO")
    start = partial(command, "start", "echo", "--input-file=in.yaml")
    completed = await start("--input=status:=200", "--wait")
    assert completed.output == {"got": {"status": 200, "country": "NO"}}
    assert "echo FAILED" in (await start("--wait")).error
    first, again = await start("--key=k"), await start("--key=k", "--json")
    assert again.output == {"id": first.stdout.strip()}


@pytest.mark.full
async def test_an_agent_is_started_with_a_prompt(command):
    [deployed] = (await command("deploy", "poet.json", "--json")).output
    assert (deployed["kind"], deployed["name"], deployed["version"]) == ("agent", "poet", 1)
    assert "give it a prompt" in (await command("start", "poet")).error
    assert "Hello" in (await command("start", "poet", "Hello", "--wait")).output["result"]


async def test_the_shell_completes_a_command():
    asked = {"_TENUTO_COMPLETE": "complete_bash", "COMP_WORDS": "tenuto dep", "COMP_CWORD": "1"}
    assert (await tenuto(env=asked)).stdout == "deploy\n"


async def test_help_imports_nothing_heavy():
    done = await execute(sys.executable, "-X", "importtime", "-m", "tenuto", "--help")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"aiohttp", "yaml", "rich", "jinja2", "tenuto.app"})
