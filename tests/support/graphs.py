"""Graphs in the shape that the SDK sends, and workers for their nodes."""

import asyncio
from contextlib import asynccontextmanager
from itertools import pairwise


def node(name):
    return {"name": name, "_worker_ref": name}


def llm_node(name):
    refs = {"_llm_prep_ref": f"{name}_prep", "_llm_finish_ref": f"{name}_finish"}
    return node(name) | {"_llm_node": True} | refs


def subgraph_node(name, inner):
    refs = {"_subgraph_prep_ref": f"{name}_prep", "_subgraph_finish_ref": f"{name}_finish"}
    raw = {"name": name, "model": inner["model"], "_graph": inner["graph"] | {"_is_subgraph": True}}
    return node(name) | {"_subgraph_node": True, "_subgraph_config": raw} | refs


def human_node(name, prompt):
    return node(name) | {"_human_node": True, "_human_prompt": prompt}


def router(source, *targets):
    chosen = {target: target for target in targets}
    return {"source": source, "_router_ref": f"{source}_router", "targets": chosen}


def graph(nodes, *paths, routers=(), **settings):
    """A path is the names of its nodes, with spaces between."""
    routes = [path.split() for path in paths]
    pairs = [pair for names in routes for pair in pairwise(names)]
    parts = {
        "nodes": [node(each) if isinstance(each, str) else each for each in nodes],
        "edges": [{"source": source, "target": target} for source, target in pairs],
        "conditional_edges": list(routers),
    }
    return {"name": "flow", "model": "openai/test", "strategy": "graph", "graph": parts | settings}


def writes(**update):
    return lambda state, **_: {"state": state | update}


@asynccontextmanager
async def working(server, **workers):
    """Each function gets its task's input, and returns the output."""

    async def serve(name, function):
        while True:
            task = await server.poll(name)
            await server.report(task, "COMPLETED", function(**task["inputData"]))

    async with asyncio.TaskGroup() as group:
        serving = [group.create_task(serve(*each)) for each in workers.items()]
        yield
        for each in serving:
            each.cancel()
