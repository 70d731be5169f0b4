import asyncio
import json
import os
import pty
import signal
from contextlib import asynccontextmanager
from subprocess import PIPE

import pytest

from tests.support.api import agent_task, task
from tests.support.commands import tenuto
from tests.support.mock import calls, failure
from tests.support.servers import TENUTO, clean_environment

QUESTION = task("ask", "HUMAN", {"question": "Which colour?"})


@pytest.fixture
def workflow(tmp_path):
    def write(*tasks, **fields):
        path = tmp_path / "workflow.json"
        path.write_text(json.dumps({"name": "test", "tasks": tasks, **fields}))
        return path

    return write


def inline_agent(**config):
    return agent_task(agentConfig={"name": "helper", "model": "openai/a", **config}, prompt="Hi")


@asynccontextmanager
async def at_the_prompt(path):
    keyboard, terminal = pty.openpty()
    command = [*TENUTO, "run", path, "--answer", "unused"]
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=terminal,
        stdout=PIPE,
        stderr=PIPE,
        env=clean_environment(),
        # A background job ignores SIGINT, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        await process.stderr.readuntil(b"? Which colour?\n> ")
        yield process, lambda keys: os.write(keyboard, keys)
    finally:
        os.close(keyboard)
        os.close(terminal)
        await process.wait()


async def test_stdout_is_only_the_output_and_inputs_keep_their_kind(workflow, tmp_path):
    (tmp_path / "loud.py").write_text(
        "import os, tenuto\nprint('importing')\n"
        "@tenuto.worker\ndef echo(given: dict):\n"
        "    print('working'); os.system('echo child')\n    return given\n"
    )
    path = workflow(task("echo", inputs={"given": "${workflow.input}"}))
    inputs = ["--input=a=007", "--input=b:=[7]", "--input=c=x:=é", "--input=d="]
    done = await tenuto("run", path, "--workers", "loud", *inputs, cwd=tmp_path)
    assert done.output == {"a": "007", "b": [7], "c": "x:=é", "d": ""}
    assert all(word in done.stderr for word in ("importing", "working", "child"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--input", "colour"], "key=text or key:=JSON, not 'colour'"),
        (["--input", "n:=seven"], "--input n: Malformed JSON"),
        (["--agent", "missing.json"], "missing.json: No such file"),
        (["--workers", "missing"], "Cannot import 'missing'"),
        ([], "The HUMAN task 'ask' needs an answer"),
    ],
)
async def test_a_mistake_is_named(workflow, arguments, cause):
    done = await tenuto("run", workflow(QUESTION), *arguments)
    assert cause in done.error and done.stdout == ""


async def test_a_task_that_nothing_serves_is_named(workflow):
    assert "'resize'" in (await tenuto("run", workflow(task("resize")))).error


async def test_a_tool_that_nothing_serves_is_named(workflow):
    agent = inline_agent(model="scripted/demo", tools=[{"name": "lookup"}])
    assert "'lookup'" in (await tenuto("run", workflow(agent))).error


async def test_a_failed_workflow_exits_1_with_its_reason(workflow):
    inputs = {"terminationStatus": "FAILED", "terminationReason": "Out of clay"}
    done = await tenuto("run", workflow(task("stop", "TERMINATE", inputs)))
    assert done.error == "test FAILED: Out of clay"


async def test_an_older_run_in_the_database_is_left_alone(workflow, db):
    assert "'resize'" in (await tenuto("run", workflow(task("resize")), "--db", db)).error
    done = await tenuto("run", workflow(QUESTION), "--db", db, "--answer", '{"colour": "red"}')
    assert done.output == {"colour": "red"}


async def test_model_overrides_an_inline_agent_and_back_off_is_shown(workflow, mock):
    mock.script(failure(429, "Slow down"), "Hello")
    done = await tenuto("run", workflow(inline_agent()), "--model", "openai/b", env=mock.env)
    assert done.output["text"] == "Hello"
    assert [request["model"] for request in mock.requests] == ["b", "b"]
    assert "Slow down" in done.stderr and "tries turn 1 again in 1." in done.stderr


async def test_a_model_cannot_drive_the_terminal(workflow, mock):
    text = "\x1b[2J\x9b0m\r\u202e[bold]hi[/nothing]"
    mock.script(calls((text, {})), text)
    done = await tenuto("run", workflow(inline_agent()), env=mock.env)
    assert done.output["text"] == text
    assert not set("\x1b\x9b\r\u202e") & set(done.stdout + done.stderr)
    assert "[bold]hi[/nothing]" in done.stderr


async def test_a_terminal_is_asked_until_it_answers(workflow):
    async with at_the_prompt(workflow(QUESTION)) as (process, press):
        press("\ngrün\n".encode())
        stdout, _ = await process.communicate()
    assert (process.returncode, json.loads(stdout)) == (0, {"response": "grün"})


async def test_ctrl_c_at_the_prompt_is_clean(workflow):
    async with at_the_prompt(workflow(QUESTION)) as (process, _):
        process.send_signal(signal.SIGINT)
        stdout, stderr = await process.communicate()
    assert (process.returncode, stdout, stderr.strip()) == (130, b"", b"")


async def test_ctrl_d_at_the_prompt_is_no_answer(workflow):
    async with at_the_prompt(workflow(QUESTION)) as (process, press):
        press(b"\x04")
        _, stderr = await process.communicate()
    assert process.returncode == 1 and b"'ask' got no answer" in stderr


async def test_a_workflow_that_times_out_does_not_wait_for_its_prompt(workflow):
    path = workflow(QUESTION, timeoutSeconds=1, timeoutPolicy="TIME_OUT_WF")
    async with at_the_prompt(path) as (process, _):
        _, stderr = await process.communicate()
    assert process.returncode == 1 and b"test TIMED_OUT" in stderr
