"""Posting a message to a run. A post with a key can be repeated, and is stored once."""

from hashlib import blake2s

from tenuto.engine.engine import Engine
from tenuto.model.codec import Json, whole_characters
from tenuto.model.limits import MAX_INBOX_MESSAGES
from tenuto.rules.agents import AgentRun, control
from tenuto.rules.tasks import posted_messages
from tenuto.rules.tasks.run import Run
from tenuto.services.agents.tree import message_reader, survey


async def post_message(engine: Engine, execution_id: str, payload: Json, key: str) -> str:
    digest = key and blake2s(whole_characters(key).encode(), digest_size=16).hexdigest()

    def posted(run: Run) -> str | None:
        return run.execution.message_keys.get(digest)

    def post(run: Run) -> str:
        if message_id := posted(run):
            return message_id
        if isinstance(run, AgentRun):
            message_id = control.post_message(run, payload)
        else:
            message_id = posted_messages.post(run, payload)
        if digest:
            known = [*run.execution.message_keys.items(), (digest, message_id)]
            run.execution.message_keys = dict(known[-MAX_INBOX_MESSAGES:])
        return message_id

    if await engine.read(execution_id, lambda run: isinstance(run, AgentRun)):
        # The first post may have gone to another run of the tree.
        earlier = await survey(engine, execution_id, posted, ended_too=True) if digest else []
        if message_id := next(filter(None, earlier), None):
            return message_id
        execution_id = await message_reader(engine, execution_id)
    return await engine.apply(execution_id, post)
