"""Agents that run other agents."""

from tests.support.agents import config, results
from tests.support.mock import calls


def child(name, *tools, **fields):
    """An agent whose model has its name, so that a mock can tell who is asking."""
    return config(*tools, name=name, model=f"openai/{name}", **fields)


def as_tool(agent, **settings):
    settings = {"agentConfig": agent, **settings}
    return {"name": agent["name"], "toolType": "agent_tool", "config": settings}


def delegator(request):
    """A model that calls each of its tools at once, and then says who it is."""
    if results(request) or not request.get("tools"):
        return f"{request['model']} is done"
    names = [tool["function"]["name"] for tool in request["tools"]]
    return calls(*[(name, {"request": f"Over to {name}"}) for name in names])


def asked_of(mock, name):
    return [request for request in mock.requests if request["model"] == name]
