"""Agents written in Python: their configs, their mistakes, and runs with scripted models."""

import datetime
import re
import uuid
from decimal import Decimal
from typing import Annotated, Literal

import msgspec
import pytest
from pydantic import BaseModel, Field

from tenuto.loader import load_workers
from tenuto.model.agent_controls import PauseDeadline, Termination
from tenuto.model.agents import AgentConfig, Extras, ToolConfig
from tenuto.model.budgets import Budget
from tenuto.model.errors import InvalidError
from tenuto.model.guardrails import Guardrail as GuardrailConfig
from tenuto.model.handlers import Context
from tenuto.python import tools
from tenuto.python.agent import _EXTRAS, _FIELDS, Agent
from tenuto.python.hooks import Guardrail, Handoff
from tenuto.python.options import Functions
from tenuto.python.tools import tool
from tenuto.rules.agents import TOOL_TYPES
from tenuto.testing import Script, call
from tests.support.servers import Server

DEMO = "scripted/demo"


def fields(kind):
    return {field.encode_name for field in msgspec.structs.fields(kind)}


def look_up(order: str) -> str:
    """Find an order."""
    return f"{order} is lost"


@tool(approval=True)
async def refund(amount: Annotated[Decimal, Field(gt=0)]) -> str:
    return f"paid {amount}"


class Answer(BaseModel):
    text: Annotated[str, Field(max_length=5)]
    code: Annotated[str, Field(pattern=r"^[A-Z]{2}-\d{4}$")]
    amount: Annotated[Decimal, Field(gt=10)]
    share: Annotated[float, Field(gt=0, lt=1)]
    debt: Annotated[int, Field(lt=0, multiple_of=5)]
    tags: Annotated[set[str], Field(min_length=2)]
    pair: tuple[int, Literal["a"]]
    day: datetime.date
    id: uuid.UUID


def test_every_field_of_a_config_has_a_python_form():
    extras = {_FIELDS[name] for name in _EXTRAS}
    # `script` is a Script, and `external` a member's name. Only the server writes a `graph`.
    # `fallbackModels` is the rest of a list given as `model`.
    special = {"fallbackModels", "name", "script", "external", "graph"}
    assert fields(AgentConfig) == set(_FIELDS.values()) - extras | special
    # The others repeat fields of the config, for the official SDK.
    assert fields(Extras) == extras | {
        "fallbackModels",
        "pauseDeadline",
        "budget",
        "prices",
        "tools",
    }


def test_every_field_of_a_tool_or_guardrail_has_a_python_form():
    url, found = "http://127.0.0.1:1", {"headers": {}, "tool_names": [], "max_tools": 1}
    shared = {"description": "", "approval": True, "guardrails": [], "max_calls": 1, "timeout": 1}
    shared |= {"pause_deadline": PauseDeadline(1), "on_unknown_outcome": "ask", "credentials": []}
    http = {"method": "GET", "path_template": "", "query_params": [], "body_param": ""}
    http |= {"accept": "", "content_type": "", "argument_styles": {}, "field_styles": {}}
    child = {"retry_count": 1, "retry_delay_seconds": 1, "optional": True, "worker_names": []}
    forms = [
        tools.HTTP("a", url, headers={}, **http, **shared),
        tools.MCP(url, **found, **shared),
        tools.MCP(server="notes"),
        tools.API(url, allowed_origins=[], **found, **shared),
        tools.Human(**shared),
        tools.Files({}),
        tools.Messages(),
        tools.WorkerTool("a", task_name="b", allowed_commands=[], **shared),
        tools.AgentTool("a", **child),
        tools.AgentTool(Agent("a", model=DEMO)),
        tool(look_up, **shared),
    ]
    functions = Functions("a", DEMO)
    configs = [form.config(functions) for form in forms]
    assert set().union(*configs) == fields(ToolConfig)
    for kind in TOOL_TYPES.keys() - {"transfer"}:  # a team writes its own transfers
        written = set().union(*(each["config"] for each in configs if each["toolType"] == kind))
        # The server writes `fromFunction`, for a config that leaves a schema to a function.
        assert written == fields(TOOL_TYPES[kind].settings_type) - {"fromFunction"}, kind
    common = {"position": "input", "on_fail": "raise", "max_retries": 1}
    checks = [Guardrail(look_up, **common), Guardrail.regex("a"), Guardrail.llm("a")]
    assert set().union(*(c.config(functions, "a") for c in checks)) == fields(GuardrailConfig)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"model": "gpt"}, "`model` must be written provider/name"),
        ({"tool": []}, "no argument `tool`. Did you mean `tools`?"),
        ({"tools": look_up}, "`tools`: expected a list"),
        ({"tools": [3]}, "`tools`: expected a function or a tool, not 3"),
        ({"tools": [lambda: 1]}, "needs a name"),
        ({"tools": [look_up, look_up]}, "Two tools are named 'look_up'"),
        ({"tools": [tool(look_up, max_calls=-1)]}, "`tools[0].max_calls`"),
        ({"max_turns": "many"}, "`max_turns`"),
        ({"budget": Budget(max_cost=-1)}, "`budget."),
        ({"passes": 2}, "no effect: passes"),
        ({"required_tools": ["pay"]}, "`required_tools` names no tool"),
        ({"guardrails": [lambda: True]}, "`guardrails`: its function must take (text)"),
        ({"output": Server}, "`output`: "),
        ({"agents": [3]}, "`agents`: expected an Agent"),
    ],
)
def test_a_mistake_names_its_argument(options, complaint):
    with pytest.raises(InvalidError, match=rf"^Agent\('a'\): .*{re.escape(complaint)}"):
        Agent("a", **{"model": DEMO} | options)


def test_an_agent_is_immutable_and_its_copy_has_the_same_functions():
    given = [look_up]
    agent = Agent("a", model=DEMO, tools=given, guardrails=[lambda text: True])
    given.append(refund)
    agent.config()["tools"].clear()
    with pytest.raises(AttributeError, match="replace"):
        agent.name = "b"
    copy = agent.replace(model=Script("Hi"))
    assert copy.config()["tools"] == agent.config()["tools"] != []
    assert load_workers([agent, copy]).keys() == {"a.look_up", "a.guardrail.guardrail_1"}
    assert "script" not in copy.replace(model=DEMO).config()


async def polite(text: str, context: Context):
    return (bool(context.run_id) and "please" in text) or "Say please"


def speaker(name, *replies, **options):
    return Agent(name, model=Script(*replies), **options)


A, B = speaker("a", "a1", "a2"), speaker("b", call(look_up, order="7"), "b1", tools=[look_up])
HEARD = []
RUNS = [
    (speaker("guarded", "no", "yes please", guardrails=[polite]), "yes please"),
    (speaker("fixed", "hi", guardrails=[Guardrail.fix(str.upper)]), "HI"),
    (speaker("caller", [call(B, request="go"), call(A, request="go")], "ok", tools=[A, B]), "ok"),
    (Agent("talk", agents=[A, B], strategy="round_robin", max_turns=3), "[b]: b1\n\n[a]: a2"),
    (speaker("desk", "a", "b", "a", "DONE", "summed up", agents=[A, B]), "summed up"),
    (speaker("routed", "end", agents=[A, B], strategy="router", router=lambda _: "b"), "end"),
    (Agent("gated", agents=[A.replace(gate=lambda _: False), B], strategy="sequential"), "a1"),
    (
        speaker(
            "swarm",
            "pass",
            agents=[A, B],
            strategy="swarm",
            synthesize=False,
            handoffs=[Handoff("b", when=lambda text: text == "pass")],
        ),
        "[b]: b1",
    ),
    (
        B.replace(
            name="hooked",
            instructions=lambda prompt: HEARD.append(prompt) or "Be kind",
            prefill_tools=[call(look_up, order="1")],
            callbacks={"after_agent": lambda text: HEARD.append(text)},
            stop_when=lambda _: False,
            termination=Termination("max_message", max_messages=9),
        ),
        "b1",
    ),
]


async def ended(server, agent):
    started = await server.post("/agent/start", {"agentConfig": agent.config(), "prompt": "Hi"})
    return await server.ended(started["executionId"])


async def test_scripts_and_functions_drive_agents_and_teams(sqlite_db):
    def take(answer: Answer) -> str:
        HEARD.append(type(answer))
        return "taken"

    typed = Agent("typed", model=DEMO, tools=[take], output=Answer)
    functions = load_workers([typed, *(agent for agent, _ in RUNS)])
    async with Server(sqlite_db, functions=functions) as server:
        for agent, ending in RUNS:
            run = await ended(server, agent)
            assert run["status"] == "COMPLETED", (agent, run["reasonForIncompletion"])
            assert agent.parse(run["output"]).endswith(ending), agent
        assert isinstance(typed.parse((await ended(server, typed))["output"]), Answer)
        assert ["Hi", "b1", Answer] == HEARD
        run = await ended(server, B.replace(model=Script(call(look_up, order="7"))))
        assert "The script of 'b' ran out" in run["reasonForIncompletion"]


async def test_a_script_keeps_its_place_through_a_restart(sqlite_db):
    payer = speaker("payer", "first", call(refund, amount=Decimal(4)), "second", tools=[refund])
    team = Agent("team", agents=[payer], strategy="sequential", passes=2)
    async with Server(sqlite_db, functions=team.functions()) as server:
        started = await server.post("/agent/start", {"agentConfig": team.config(), "prompt": "Hi"})
        id = started["executionId"]
        assert (await server.agent(id))["isWaiting"]
        await server.restart()
        await server.post(f"/agent/{id}/respond", {"approved": True})
        assert team.parse((await server.ended(id))["output"]) == "second"
