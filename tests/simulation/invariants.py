"""What must hold of every execution, whatever the weather."""

from tenuto.model.workflows import LIVE
from tenuto.rules.tasks.claims import queue_of
from tests.support.faults import FOR_EVER, cache_of

EVERY_ROW = 100_000


async def audit(nodes, execution_id):
    """Returns the rows that were checked, or None if there are none or they moved meanwhile."""
    store = nodes[0].store
    rows = await store.load(execution_id)
    if rows is None:
        return None
    for node in nodes:
        _memory_agrees(cache_of(node).peek(execution_id), rows)
    due = dict(await store.timers(FOR_EVER, EVERY_ROW)).get(execution_id, 0)
    queued = {
        (queue, entry.seq)
        for queue in {queue_of(task) or task.type for task in rows.tasks}
        for entry in await store.queued(queue, EVERY_ROW)
        if entry.execution_id == execution_id
    }
    if (await store.load(execution_id)).revision != rows.revision:
        return None
    assert queued == {(queue_of(task), task.seq) for task in rows.tasks if queue_of(task)}
    if rows.execution.status in LIVE:
        held = any(task.node for task in rows.tasks)
        asking = any(not pause.closed for pause in rows.pauses)
        pulling = any(t.type == "PULL_WORKFLOW_MESSAGES" and not t.ended for t in rows.tasks)
        asking = asking or (pulling and not rows.execution.posted)
        assert due or queued or held or asking, f"Nothing will ever move {rows}"
    else:
        assert bool(due) == bool(rows.execution.to_wake or rows.execution.to_report) and not queued
    return rows


def claims_are_worked_on(nodes, rows):
    """True once each claim has a coroutine on a living node. Until then a release is due."""
    working = {(n.engine.node.node, id) for n in nodes for id in n.engine._effects._running}
    return all((task.node, task.id) in working for task in rows.tasks if task.node)


async def every_node_tells_the_same(nodes, execution_id):
    """First from whatever each has in memory, and then from the rows."""
    views = []
    for node in nodes:
        views.append(await node.app.services.workflows.get(execution_id))
        cache_of(node).take(execution_id)
        views.append(await node.app.services.workflows.get(execution_id))
    return all(view == views[0] for view in views)


def _memory_agrees(cached, rows):
    """A node may hold another revision than the database's, but not another story of this one."""
    if cached is None or cached.revision != rows.revision:
        return
    run = cached.run
    assert run.execution == rows.execution
    assert list(run.tasks.values()) == rows.tasks
    assert list(run.pauses.values()) == rows.pauses
    assert len(getattr(run, "messages", ())) == len(rows.messages)
    assert run.due() == rows.due
