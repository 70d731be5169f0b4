"""A graph with a fork, a router, a model and a subgraph, and a crash around each commit."""

import pytest

from tenuto.model.tasks import TaskStatus
from tests.support.agents import run
from tests.support.crashes import crash_at_each_commit
from tests.support.faults import Faulty
from tests.support.graphs import graph, llm_node, router, subgraph_node
from tests.support.mock import Mock
from tests.support.servers import Server

pytestmark = pytest.mark.full

FLOW = graph(
    [llm_node("ask"), subgraph_node("sub", graph("a", "__start__ a __end__"))],
    "ask __end__",
    "sub __end__",
    routers=[router("__start__", "ask", "sub")],
    _reducers={"log": "add"},
)
WORKERS = {
    "__start___router": lambda state: {"decision": "['ask', 'sub']"},
    "ask_prep": lambda state: {"messages": [{"role": "user", "message": state["request"]}]},
    "ask_finish": lambda state, llm_result: {"state": {"log": [llm_result]}},
    "sub_prep": lambda state: {"subgraph_input": {"n": 1}},
    "a": lambda state: {"state": {"n": state["n"] + 1}},
    "sub_finish": lambda state, subgraph_result: {"state": {"log": [subgraph_result["n"]]}},
}


class Workers:
    """As handlers, since a poll whose reply a crash loses would cost a response timeout."""

    async def run(self, task, context):
        return task.result(TaskStatus.COMPLETED, WORKERS[task.task_type](**task.input_data))


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
async def test_each_write_counts_once(db, lands):
    faulty, handlers = Faulty(), dict.fromkeys(WORKERS, Workers())
    async with Mock() as mock, Server(db, mock.env, faulty.wrap, functions=handlers) as server:
        mock.brain = lambda: "Hello"
        jobs = crash_at_each_commit(
            server, faulty, lands, lambda key: run(server, FLOW, idempotencyKey=key)
        )
        logs = [status["output"]["state"]["log"] async for status in jobs]
        assert len(logs) > 5
        assert logs == [["Hello", 2]] * len(logs)
        assert (await server.get("/agent/executions", agentName="sub"))["totalHits"] == len(logs)
