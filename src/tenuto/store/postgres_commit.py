"""A batch of steps as one call of a function inside PostgreSQL.

One call is one round trip, and a node that freezes can never be left holding a lock. The function
and its types belong to the connection, so nodes of different releases each have their own.

Locks are taken in one order on every node: limited task types, executions by id, definitions,
then trees by root id.
Other rows name their execution by its place in the batch. `numbers` turns that into its number,
or into NULL if the step was left out.
"""

from collections.abc import Sequence

import asyncpg

from tenuto.store.postgres_link import Connection, Link
from tenuto.store.protocol import Change, SlotTakenError
from tenuto.store.rows import Row
from tenuto.store.sql import LOCK_DEFINITION
from tenuto.store.writes import IDENTITY, STATE, WRITES, Write, Writes, identity_of, state_of

# An empty temporary table lends its row type to each argument.
_ARGUMENTS = {
    "steps": f"{', '.join(IDENTITY + STATE)} FROM executions",
    "new_definitions": "hash, body FROM definitions",
    "tallies": """root AS place, text '' AS root_id, prompt_tokens, completion_tokens,
        '{}'::bytea[] AS events FROM trees""",
    **{name: f"{', '.join(write.names)} FROM {write.table}" for name, write in WRITES.items()},
}


def _statement(name: str, write: Write) -> str:
    values = ["numbers[r.execution]", *(f"r.{column}" for column in write.names[1:])]
    if write.deletes:
        matches = " AND ".join(f"t.{n} = {v}" for n, v in zip(write.names, values, strict=True))
        statement = f"DELETE FROM {write.table} t USING unnest({name}) r WHERE {matches}"
    else:
        statement = f"""INSERT INTO {write.table} ({", ".join(write.names)})
            SELECT {", ".join(values)} FROM unnest({name}) r
            WHERE numbers[r.execution] IS NOT NULL {write.on_conflict}"""
    return f"IF cardinality({name}) > 0 THEN {statement}; END IF;"


_FUNCTION = f"""
CREATE FUNCTION pg_temp.commit_steps({", ".join(f"{n} pg_temp.{n}_row[]" for n in _ARGUMENTS)})
RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    step pg_temp.steps_row;
    tally pg_temp.tallies_row;
    landed bigint;
    numbers bigint[] := '{{}}';
    conflicts text[] := '{{}}';
BEGIN
    IF cardinality(occupy) > 0 THEN
        PERFORM pg_advisory_xact_lock(1, key)
        FROM (SELECT DISTINCT hashtext(name) AS key FROM unnest(occupy) ORDER BY 1) keys;
    END IF;

    FOREACH step IN ARRAY steps LOOP
        IF step.revision = 1 THEN
            INSERT INTO executions ({", ".join(IDENTITY + STATE)}) VALUES (step.*)
            ON CONFLICT (id) DO NOTHING RETURNING number INTO landed;
            IF FOUND AND step.id = step.root_id THEN
                INSERT INTO trees VALUES (landed, 0, 0, 0);
            END IF;
            UPDATE executions e SET revision = r.revision + 1 FROM removed r
            WHERE e.number = landed AND r.id = step.id;
        ELSE
            UPDATE executions SET {", ".join(f"{column} = step.{column}" for column in STATE)}
            WHERE id = step.id AND revision = step.revision - 1 RETURNING number INTO landed;
        END IF;
        numbers := array_append(numbers, landed);
        IF landed IS NULL THEN
            conflicts := array_append(conflicts, step.id);
        END IF;
    END LOOP;

    IF cardinality(new_definitions) > 0 THEN
        PERFORM pg_advisory_xact_lock_shared({LOCK_DEFINITION}) FROM unnest(new_definitions);
        UPDATE definitions d SET marked = 0 FROM unnest(new_definitions) r
        WHERE d.hash = r.hash AND d.marked != 0;
        INSERT INTO definitions SELECT * FROM unnest(new_definitions) ON CONFLICT DO NOTHING;
    END IF;
    {" ".join(_statement(name, write) for name, write in WRITES.items())}

    FOREACH tally IN ARRAY tallies LOOP
        CONTINUE WHEN numbers[tally.place] IS NULL;
        WITH tree AS (
            UPDATE trees SET last_event = last_event + cardinality(tally.events),
                prompt_tokens = prompt_tokens + tally.prompt_tokens,
                completion_tokens = completion_tokens + tally.completion_tokens
            WHERE root = (SELECT number FROM executions WHERE id = tally.root_id)
            RETURNING root, last_event - cardinality(tally.events) AS before
        )
        INSERT INTO events SELECT root, before + nth, body
        FROM tree, unnest(tally.events) WITH ORDINALITY e (body, nth);
    END LOOP;
    RETURN conflicts;
END $$"""

# Every row is reached by its key, however small its table was when the plan was made.
_SESSION = """
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""

_CALL = f"SELECT pg_temp.commit_steps({', '.join(f'${n + 1}' for n in range(len(_ARGUMENTS)))})"


async def prepare(connection: Connection) -> None:
    types = (f"CREATE TEMP TABLE {n}_row AS SELECT {of} LIMIT 0" for n, of in _ARGUMENTS.items())
    await connection.execute(";".join([*types, _FUNCTION, _SESSION]))


async def commit(link: Link, batch: Sequence[Change]) -> set[str]:
    steps: list[Row] = []
    definitions: dict[str, bytes] = {}
    tallies: list[Row] = []
    writes = Writes()
    for place, change in enumerate(sorted(batch, key=lambda change: change.execution.id), 1):
        run, usage = change.execution, (change.prompt_tokens, change.completion_tokens)
        steps.append((*identity_of(change), *state_of(change)))
        writes.add(change, place)
        if change.definition:
            definitions[run.definition] = change.definition
        if change.events or any(usage):
            tallies.append((place, run.root_id, *usage, change.events))
    tallies.sort(key=lambda tally: tally[1])
    rest = (writes[name] for name in WRITES)
    try:
        return set(await link.value(_CALL, steps, sorted(definitions.items()), tallies, *rest))
    except asyncpg.UniqueViolationError as error:
        if error.as_dict().get("table_name") == "slots":
            raise SlotTakenError(str(error)) from error
        raise
