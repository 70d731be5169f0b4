import asyncio
import subprocess
import sys
import threading
from dataclasses import dataclass
from datetime import date
from types import SimpleNamespace
from typing import Annotated

import msgspec
import pytest

from tenuto.handlers.functions import Function, TerminalError, worker
from tenuto.loader import load_workers
from tenuto.model.errors import InvalidError
from tenuto.model.handlers import Context
from tenuto.model.tasks import Task, TaskStatus


@dataclass
class Guest:
    name: str


@worker(name="book")
def book_table(
    guest: Guest,
    day: "date",
    /,
    context: Context,
    seats: Annotated[int, msgspec.Meta(ge=1, description="How many")] = 2,
):
    """Book a table."""
    return [guest.name, day.year, seats, context.idempotency_key]


BOOKING = {"guest": {"name": "Ann"}, "day": "2030-01-02"}
CONTEXT = SimpleNamespace(idempotency_key="key")


async def run(function, **data):
    return await Function(function).run(Task("task", "SIMPLE", "run", input_data=data), CONTEXT)


@pytest.fixture(params=["sync", "async", "async behind a sync wrapper"])
def styled(request):
    def style(body):
        async def coroutine():
            return body()

        return {"sync": body, "async": coroutine}.get(request.param, lambda: coroutine())

    return style


def test_a_marked_function_describes_itself_and_stays_callable():
    function = Function(book_table)
    assert (function.name, function.description) == ("book", "Book a table.")
    assert function.input_schema.pop("$defs")["Guest"]["required"] == ["name"]
    assert function.input_schema == {
        "type": "object",
        "properties": {
            "guest": {"$ref": "#/$defs/Guest"},
            "day": {"type": "string", "format": "date"},
            "seats": {"type": "integer", "minimum": 1, "description": "How many", "default": 2},
        },
        "required": ["guest", "day"],
    }
    assert book_table(Guest("Ann"), date(2030, 1, 2), CONTEXT) == ["Ann", 2030, 2, "key"]


async def test_arguments_are_converted_and_strangers_ignored():
    result = await run(book_table, **BOOKING, seats="3", context="forged", other=1)
    assert result.output_data == {"result": ["Ann", 2030, 3, "key"]}


@pytest.mark.parametrize(
    ("data", "name"), [({"day": "2030-01-02"}, "guest"), (BOOKING | {"seats": 0}, "seats")]
)
async def test_a_bad_argument_is_terminal_and_named(data, name):
    result = await run(book_table, **data)
    assert result.status == TaskStatus.FAILED_WITH_TERMINAL_ERROR
    assert name in result.reason_for_incompletion


async def test_kwargs_gets_a_copy_of_all_but_the_agents_state():
    def meddle(first, **rest):
        first["items"].append(1)
        rest["second"].append(2)
        return rest

    first, second = {"items": []}, []
    result = await run(meddle, first=first, second=second, _agent_state={})
    assert result.output_data == {"second": [2]}
    assert (first, second) == ({"items": []}, [])


@pytest.mark.parametrize(
    ("value", "output"),
    [(None, {}), (Guest("Ann"), {"name": "Ann"}), ({1: "\ud83d"}, {"1": "�"}), (0, {"result": 0})],
)
async def test_what_is_returned_becomes_the_output(styled, value, output):
    result = await run(styled(lambda: value))
    assert (result.status, result.output_data) == (TaskStatus.COMPLETED, output)


async def test_a_value_that_is_not_json_is_terminal(styled):
    result = await run(styled(lambda: object()))
    assert result.status == TaskStatus.FAILED_WITH_TERMINAL_ERROR
    assert "Not a JSON value" in result.reason_for_incompletion


@pytest.mark.parametrize(
    ("error", "status", "reason"),
    [
        (ValueError("no \ud83d"), "FAILED", "ValueError: no �"),
        (SystemExit(3), "FAILED", "SystemExit: 3"),
        (asyncio.CancelledError(), "FAILED", "CancelledError"),
        (TerminalError("Sold out"), "FAILED_WITH_TERMINAL_ERROR", "TerminalError: Sold out"),
    ],
)
async def test_an_exception_fails_the_task(styled, error, status, reason):
    def fail():
        raise error

    result = await run(styled(fail))
    assert (result.status, result.reason_for_incompletion) == (status, reason)


async def test_blocking_functions_all_run_at_once():
    everyone = threading.Barrier(100, timeout=30)
    results = await asyncio.gather(*(run(lambda: everyone.wait()) for _ in range(100)))
    assert {result.output_data["result"] for result in results} == set(range(100))


async def test_an_async_function_cannot_block_the_host_and_can_be_cancelled():
    started, released, cancelled = (threading.Event() for _ in range(3))

    async def careless():
        started.set()
        assert released.wait(30)
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    running = asyncio.create_task(run(careless))
    assert await asyncio.to_thread(started.wait, 30)
    released.set()
    running.cancel()
    assert await asyncio.to_thread(cancelled.wait, 30)
    with pytest.raises(asyncio.CancelledError):
        await running


def test_stuck_functions_do_not_delay_exit():
    program = """
import asyncio, threading
from tenuto.handlers.functions import Function
from tenuto.model.tasks import Task

all_stuck = threading.Barrier(3)
def stuck():
    all_stuck.wait()
    threading.Event().wait()
async def stuck_in_a_thread():
    await asyncio.to_thread(stuck)
async def main():
    calls = [Function(f).run(Task("t", "SIMPLE", "r"), None) for f in (stuck, stuck_in_a_thread)]
    running = [asyncio.create_task(call) for call in calls]
    await asyncio.to_thread(all_stuck.wait)
asyncio.run(main())
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, b"")


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def write(name, code):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"from tenuto.handlers.functions import worker\n{code}")

    yield write
    for name, module in sys.modules.copy().items():
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def test_every_kind_of_source_loads(write):
    write("shop.py", "@worker\ndef buy(): ...\ndef unmarked(): ...")
    write("a/tools.py", "from shop import buy\n@worker\ndef first(): ...")
    write("b/tools.py", "@worker\ndef second(): ...")
    write("b/json.py", "import json\n@worker(name=json.dumps(3))\ndef third(): ...")
    sources = ["shop", "shop.py", "a/tools.py", "b/tools.py", "b/json.py", book_table]
    assert list(load_workers(sources)) == ["buy", "first", "second", "3", "book"]
    assert list(load_workers([sys.modules["shop"]])) == ["buy"]


@pytest.mark.parametrize(
    ("source", "code", "cause"),
    [
        ("absent", "", "No module named 'absent'"),
        ("absent.py", "", "No such file"),
        ("shop", "1 / 0", "ZeroDivisionError"),
        ("shop.py", "raise SystemExit(2)", "SystemExit: 2"),
        ("shop", "def buy(): ...", "no function marked"),
        ("shop", "@worker\ndef book(): ...", "Two workers are named 'book'.*shop.book"),
        ("shop", "@worker\ndef buy(what: 'Thing'): ...", "buy.*Thing"),
        ("shop", "class Odd: ...\n@worker\ndef buy(what: Odd): ...", "buy.*Odd"),
        ("shop", "@worker('buy')\ndef buy(): ...", "keyword"),
    ],
)
def test_a_source_that_cannot_be_used_is_explained(write, source, code, cause):
    write("shop.py", code)
    with pytest.raises(InvalidError, match=cause):
        load_workers([book_table, source])
