"""Walking a LangGraph graph."""

import pytest

from tests.support.agents import ended, last_said, run, start
from tests.support.graphs import (
    graph,
    human_node,
    llm_node,
    router,
    subgraph_node,
    working,
    writes,
)

LOG = {"_reducers": {"log": "add"}}


async def asked(server, id):
    return (await server.agent(id, lambda status: status["isWaiting"]))["pendingTool"]


async def test_branches_see_one_state_and_join_once(server):
    paths = "__start__ a b d __end__", "a c d"
    async with working(
        server,
        a=writes(log=["a"], by="a"),
        b=writes(log=["b"], by="b"),
        c=lambda state: {"state": state | {"log": [f"c after {state['by']}"]}},
        d=writes(answer="Done"),
    ):
        output = (await run(server, graph("abcd", *paths, **LOG), context={"n": 1}))["output"]
    assert output["result"] == "Done"
    log = ["a", "b", "c after a"]
    assert output["state"] == {"n": 1, "request": "Go", "log": log, "by": "b", "answer": "Done"}


@pytest.mark.parametrize(("limit", "status"), [(3, "COMPLETED"), (2, "FAILED")])
async def test_a_loop_goes_round_until_its_router_or_its_limit_ends_it(server, limit, status):
    loop = router("a") | {"targets": {"true": "a", "false": "__end__"}}
    async with working(
        server,
        a=lambda state: {"state": {"n": state.get("n", 0) + 1}},
        a_router=lambda state: {"decision": str(state["n"] < 3)},
    ):
        end = await run(server, graph("a", "__start__ a", routers=[loop], _recursion_limit=limit))
    assert end["status"] == status
    assert ("recursion limit of 2" in str(end)) == (status == "FAILED")


async def test_each_send_has_its_own_input_and_equal_writes_all_count(server):
    sent = [{"node": "a", "input": {"n": n}} for n in (2, 2, 3)]
    flow = graph("ab", "a b __end__", routers=[router("__start__", "a")], **LOG)
    async with working(
        server,
        __start___router=lambda state: {"dynamic_tasks": sent},
        a=lambda state: {"state": state | {"log": [state["n"] ** 2]}},
        b=writes(),
    ):
        assert (await run(server, flow))["output"]["state"] == {"request": "Go", "log": [4, 4, 9]}


async def test_a_retry_asks_a_lost_router_again_and_it_may_choose_several(server):
    routers = [router("a", "b", "c")]
    flow = graph("abc", "__start__ a", "b __end__", "c __end__", routers=routers, **LOG)
    id = await start(server, flow)
    await server.report(await server.poll("a"), output={"state": {}})
    await server.report(await server.poll("a_router"), output={"decision": "x"})
    assert "it chose 'x', not one of: b, c" in (await ended(server, id))["reasonForIncompletion"]
    await server.post(f"/workflow/{id}/retry")
    await server.report(await server.poll("a_router"), output={"decision": "['c', 'b']"})
    async with working(server, b=writes(log=["b"]), c=writes(log=["c"])):
        assert (await ended(server, id))["output"]["state"]["log"] == ["b", "c"]


async def test_the_server_calls_the_model_unless_the_node_skips_it(server, mock):
    mock.script("Hello")
    settings = {"_input_is_messages": True, "_reducers": {"messages": "_add_messages"}}
    flow = graph([llm_node("a"), llm_node("b")], "__start__ a b __end__", **settings)
    async with working(
        server,
        a_prep=lambda state: {"messages": [{"role": "user", "message": str(len(state))}]},
        a_finish=lambda state, llm_result: {"state": {"messages": [["ai", llm_result]]}},
        b_prep=lambda state: {"_skip_llm": True, "state": state},
    ):
        output = (await run(server, flow))["output"]
    assert [last_said(request) for request in mock.requests] == ["1"]
    assert output["result"] == "Hello"
    assert [message["role"] for message in output["state"]["messages"]] == ["user", "assistant"]


async def test_a_person_in_a_subgraph_is_asked_until_the_answer_fits(server):
    inner = graph([human_node("review", "Well?")], "__start__ review __end__", **LOG)
    async with working(
        server,
        a_prep=lambda state: {"subgraph_input": {"log": ["draft"]}},
        a_finish=lambda state, subgraph_result: {"state": subgraph_result},
    ):
        id = await start(server, graph([subgraph_node("a", inner)], "__start__ a __end__"))
        pending = await asked(server, id)
        assert pending["question"] == "Well?"
        assert pending["parameters"] == {"state": {"log": ["draft"]}}
        await server.post(f"/agent/{id}/respond", {"log": 1})
        assert "cannot add int to list" in (await asked(server, id))["question"]
        await server.post(f"/agent/{id}/respond", {"log": ["fine"]})
        assert (await ended(server, id))["output"]["state"]["log"] == ["draft", "fine"]


async def test_a_retry_policy_sets_the_number_of_attempts(server):
    policies = {"a": {"max_attempts": 4, "initial_interval": 0}}
    id = await start(server, graph("a", "__start__ a __end__", _retry_policies=policies))
    for attempt in range(4):
        await server.report(await server.poll("a"), "FAILED", reasonForIncompletion=f"No {attempt}")
    assert "No 3" in (await ended(server, id))["reasonForIncompletion"]


async def test_a_walk_takes_no_signal_and_can_be_stopped(server):
    id = await start(server, graph("ab", "__start__ a b __end__"))
    task = await server.poll("a")
    assert (await server.send("POST", f"/agent/{id}/signal", {"message": "Hi"})).status == 409
    await server.post(f"/agent/{id}/stop")
    await server.report(task, output={"state": {}})
    assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"


async def test_compiling_lists_the_workers_and_warns(server, caplog):
    inner = graph("c", "__start__ c __end__")
    nodes = [llm_node("a"), subgraph_node("b", inner)]
    flow = graph(nodes, "__start__ a", routers=[router("a", "b")])
    compiled = await server.post("/agent/compile", {"agentConfig": flow})
    workers = ["a_prep", "a_finish", "b_prep", "b_finish", "a_router", "c"]
    assert compiled["requiredWorkers"] == workers
    assert "ends at 'b'" in caplog.text


@pytest.mark.parametrize(
    ("flow", "cause"),
    [
        (graph("a", "__start__ a", _reducers={"best": "max"}), "reducer 'max' of 'best'"),
        (graph("a", "__start__ a b"), "nodes that it lacks: b"),
        (graph("ab", "__start__ a", "b __end__"), "No path leads to these nodes: b"),
        (graph("aa", "__start__ a"), "'a' is taken"),
        (graph([{"name": "a"}], "__start__ a"), "lacks the name of a worker"),
        (graph(["HTTP"], "__start__ HTTP"), "built-in task type"),
        (graph("a", "__start__ a", routers=[router("a", "a")] * 2), "more than one router"),
        (graph([llm_node("a")], "__start__ a") | {"model": None}, "`model`"),
        ({"name": "flow", "strategy": "graph"}, "need each other"),
    ],
)
async def test_a_graph_with_parts_missing_is_refused(server, flow, cause):
    reply = await server.send("POST", "/agent/start", {"agentConfig": flow, "prompt": "Go"})
    assert reply.status == 400
    assert cause in str(reply)


async def test_objects_are_merged_and_a_sum_is_right_or_fails(server):
    flow = graph("ab", "__start__ a b __end__", _reducers={"seen": "or_", "n": "add"})
    async with working(server, a=writes(seen={"a": 1}, n=1), b=writes(seen={"b": 2}, n=2)):
        state = (await run(server, flow))["output"]["state"]
        assert (state["seen"], state["n"]) == ({"a": 1, "b": 2}, 3)
        unclear = await run(server, flow, context={"n": 1})
    assert "whether the node added 1 to 'n'" in unclear["reasonForIncompletion"]
