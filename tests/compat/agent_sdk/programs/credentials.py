"""Secrets that the SDK stores, and tools that need them."""

from conductor.ai.agents import Agent, AgentRuntime, get_secret, http_tool, tool
from conductor.client.configuration.configuration import Configuration
from conductor.client.orkes_clients import OrkesClients

from tests.compat.agent_sdk.programs.common import MODEL, seen


@tool(credentials=["VAULT_CODE"])
def open_vault() -> dict:
    """Open the vault."""
    return {"backwards": get_secret("VAULT_CODE")[::-1]}


def _secrets():
    return OrkesClients(Configuration()).get_secret_client()


def manage():
    secrets = _secrets()
    secrets.put_secret("PASSING", "value")
    before = [secrets.secret_exists("PASSING"), "PASSING" in secrets.list_all_secret_names()]
    secrets.delete_secret("PASSING")
    return [*before, secrets.secret_exists("PASSING")]


def worker(code):
    _secrets().put_secret("VAULT_CODE", code)
    with AgentRuntime() as runtime:
        return seen(runtime.run(Agent(name="banker", model=MODEL, tools=[open_vault]), "Open."))


def header(url, token):
    _secrets().put_secret("LEDGER_TOKEN", token)
    headers = {"Authorization": "Bearer ${LEDGER_TOKEN}"}
    ledger = http_tool("ledger", "Read it.", url, headers=headers, credentials=["LEDGER_TOKEN"])
    with AgentRuntime() as runtime:
        return seen(runtime.run(Agent(name="auditor", model=MODEL, tools=[ledger]), "Read."))
