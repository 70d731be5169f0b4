"""The statements. They number their parameters `$1`, `$2`, ... and keep to portable SQL."""

from typing import Any

from tenuto.store.protocol import Search

# In the order in which a commit runs them.
WRITES = {
    "insert_definition": "INSERT INTO definitions VALUES ($1, $2) ON CONFLICT DO NOTHING",
    "insert_execution": """
        INSERT INTO executions (
            number, id, root_id, kind, name, correlation_id, session_id, start_key, created,
            revision, status, updated, ended, body
        ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)""",
    "update_execution": """
        UPDATE executions SET revision = $2, status = $3, updated = $4, ended = $5, body = $6
        WHERE number = $1""",
    "insert_input": "INSERT INTO inputs VALUES ($1, $2)",
    "put_task": """
        INSERT INTO tasks VALUES ($1, $2, $3, $4, $5) ON CONFLICT (execution, seq)
        DO UPDATE SET revision = excluded.revision, body = excluded.body""",
    "insert_message": "INSERT INTO messages VALUES ($1, $2, $3)",
    "put_pause": """
        INSERT INTO pauses VALUES ($1, $2, $3, $4, $5) ON CONFLICT (execution, task)
        DO UPDATE SET closed = excluded.closed, body = excluded.body""",
    "put_timer": """
        INSERT INTO timers VALUES ($1, $2) ON CONFLICT (execution)
        DO UPDATE SET due = excluded.due""",
    "delete_timer": "DELETE FROM timers WHERE execution = $1",
    "dequeue": "DELETE FROM queued WHERE execution = $1 AND seq = $2",
    "enqueue": "INSERT INTO queued VALUES ($1, $2, $3, $4, $5)",
    "insert_claim": "INSERT INTO claims VALUES ($1, $2)",
    "delete_claim": "DELETE FROM claims WHERE execution = $1 AND node = $2",
    "insert_tree": "INSERT INTO trees VALUES ($1, 0, 0, 0)",
    "insert_event": "INSERT INTO events VALUES ($1, $2, $3)",
    "update_tree": """
        UPDATE trees SET last_event = $2, prompt_tokens = prompt_tokens + $3,
            completion_tokens = completion_tokens + $4
        WHERE root = $1""",
}

_HEADS = """
    SELECT e.number, e.revision, e.body, i.body, t.due FROM executions e
    JOIN inputs i ON i.execution = e.number LEFT JOIN timers t ON t.execution = e.number"""

HEAD = f"{_HEADS} WHERE e.id = $1"
PARTS = (
    "SELECT body FROM tasks WHERE execution = $1 ORDER BY seq",
    "SELECT body FROM messages WHERE execution = $1 ORDER BY position",
    "SELECT body FROM pauses WHERE execution = $1 ORDER BY task",
)
EXECUTION_OF_TASK = """
    SELECT e.id FROM tasks t JOIN executions e ON e.number = t.execution WHERE t.id = $1"""
COUNT_STARTED_WITH = "SELECT count(*) FROM executions WHERE name = $1 AND start_key = $2"
EVENTS = """
    SELECT id, body FROM events
    WHERE root = (SELECT number FROM executions WHERE id = $1) AND id > $2 ORDER BY id LIMIT $3"""
LAST_EVENT = """
    SELECT last_event FROM trees WHERE root = (SELECT number FROM executions WHERE id = $1)"""
TIMERS = """
    SELECT e.id, t.due FROM timers t JOIN executions e ON e.number = t.execution
    WHERE t.due <= $1 ORDER BY t.due LIMIT $2"""
QUEUED = """
    SELECT e.id, q.seq FROM queued q JOIN executions e ON e.number = q.execution
    WHERE q.queue = $1 ORDER BY q.priority DESC, q.since LIMIT $2"""

CATALOG = "SELECT kind, name, version, hash, created, updated FROM catalog"
DEFINITION = "SELECT body FROM definitions WHERE hash = $1"
REGISTER_IF_NEW = "INSERT INTO catalog VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING"
REGISTER = """
    INSERT INTO catalog VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (kind, name, version)
    DO UPDATE SET hash = excluded.hash, updated = excluded.updated"""


def search(query: Search, prompt_contains: str) -> tuple[str, str, list[Any]]:
    """A count, a page, and their parameters. `prompt_contains` is a test with one `{}` in it."""
    values: list[Any] = []

    def bound(value: object) -> str:
        values.append(value)
        return f"${len(values)}"

    clauses = [f"e.kind = {bound(query.kind.value)}"]
    if query.name:
        clauses.append(f"e.name = {bound(query.name)}")
    if query.session_id:
        clauses.append(f"e.session_id = {bound(query.session_id)}")
    if query.statuses:
        clauses.append(f"e.status IN ({', '.join(map(bound, query.statuses))})")
    if query.any_id:
        either = [f"{bound(query.any_id)} IN (e.id, e.session_id, e.correlation_id)"]
        if query.in_prompt:
            either.append(prompt_contains.format(bound(query.in_prompt)))
        clauses.append(f"({' OR '.join(either)})")
    where = " AND ".join(clauses)
    direction = "DESC" if query.descending else "ASC"
    order = f"ORDER BY e.{query.order_by} {direction}, e.number {direction}"
    numbers = f"""SELECT e.number FROM executions e WHERE {where} {order}
        LIMIT {query.size:d} OFFSET {query.start:d}"""
    count = f"SELECT count(*) FROM executions e WHERE {where}"
    return count, f"{_HEADS} WHERE e.number IN ({numbers}) {order}", values
