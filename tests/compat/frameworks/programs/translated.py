"""Agents of OpenAI's SDK, Google ADK and LangChain, run by the official SDK."""

import os

import agents as openai
import httpx
from conductor.ai.agents import AgentRuntime
from conductor.ai.agents.frameworks.serializer import detect_framework, serialize_agent
from google.adk import agents as adk
from google.adk.tools import FunctionTool
from google.adk.tools.agent_tool import AgentTool
from google.genai.types import GenerateContentConfig
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from tests.compat.agent_sdk.programs.common import MODEL, seen
from tests.compat.frameworks.programs.forecast_functions import brief, no_pins, tide, weather, wind


class Forecast(BaseModel):
    sky: str


def forecaster():
    return openai.Agent(
        name="Weather Desk",
        model="mock",
        instructions=brief,
        tools=[openai.function_tool(weather)],
        output_type=Forecast,
        model_settings=openai.ModelSettings(temperature=0.5, max_tokens=99),
    )


def guarded():
    return openai.Agent(
        name="Bank", model="mock", input_guardrails=[openai.InputGuardrail(no_pins)]
    )


def triage():
    billing = openai.Agent(name="Billing Agent", model="mock", instructions="Bill.")
    spanish = openai.Agent(name="Spanish Agent", model="mock", instructions="Translate.")
    tools = [spanish.as_tool("to_spanish", "Translates.")]
    return openai.Agent(name="Front Desk", model="mock", handoffs=[billing], tools=tools)


def pipeline():
    checker = adk.Agent(name="checker", instruction="Check.")
    finder = adk.Agent(
        name="finder",
        model=MODEL,
        global_instruction="Be brief.",
        instruction="Find.",
        output_key="facts",
        tools=[FunctionTool(tide), AgentTool(checker)],
        generate_content_config=GenerateContentConfig(temperature=0.25),
    )
    writer = adk.Agent(name="writer", model=MODEL, instruction="Write up: {facts}")
    return adk.SequentialAgent(name="newsroom", sub_agents=[finder, writer])


def sailor():
    model = ChatOpenAI(model="mock", api_key="unused")
    return create_agent(model, [wind], system_prompt="Sail.", name="sailor")


def run(agent, prompts):
    with AgentRuntime() as runtime:
        built = globals()[agent]()
        return [seen(runtime.run(built, prompt)) for prompt in prompts]


def warnings():
    """What a deploy says of each agent, given all the defaults that its framework fills in."""

    def deploy(agent):
        body = {"framework": detect_framework(agent), "rawConfig": serialize_agent(agent)[0]}
        return httpx.post(f"{os.environ['CONDUCTOR_SERVER_URL']}/agent/deploy", json=body).json()

    wrapped = openai.Agent(name="Lobby", handoffs=[openai.handoff(guarded())])
    built = [forecaster(), guarded(), triage(), pipeline(), sailor(), wrapped]
    return {reply["agentName"]: reply["warnings"] for reply in map(deploy, built)}
