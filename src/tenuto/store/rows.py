"""Between records and table rows. The same for every database."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.json import Decoder

from tenuto.model.records import Event, Execution, Pause, Rows, StoredMessage, TaskRecord
from tenuto.store.protocol import Change

Row = tuple[Any, ...]

decode_event = Decoder(Event).decode
_decode_execution = Decoder(Execution).decode
_decode_input = Decoder(dict[str, Any]).decode
_decode_task = Decoder(TaskRecord).decode
_decode_message = Decoder(StoredMessage).decode
_decode_pause = Decoder(Pause).decode


def decode_rows(
    head: Row,
    tasks: Iterable[bytes] = (),
    messages: Iterable[bytes] = (),
    pauses: Iterable[bytes] = (),
) -> Rows:
    revision, body, given, due = head
    tasks, messages, pauses = list(tasks), list(messages), list(pauses)
    return Rows(
        execution=_decode_execution(body),
        input=_decode_input(given),
        revision=revision,
        tasks=[_decode_task(task) for task in tasks],
        messages=[_decode_message(message) for message in messages],
        pauses=[_decode_pause(pause) for pause in pauses],
        due=due or 0,
        size=sum(map(len, (body, given, *tasks, *messages, *pauses))),
    )


class Writes(defaultdict[str, list[Row]]):
    """A batch's rows, gathered under the name of the statement that writes them."""

    def __init__(self) -> None:
        super().__init__(list)

    def add(self, change: Change, number: int, root: int) -> None:
        run, revision = change.execution, change.revision + 1
        state = (revision, run.status.value, run.updated, run.ended, change.body)
        if change.revision:
            self["update_execution"].append((number, *state))
        else:
            keys = (run.correlation_id or None, run.session_id or None, run.start_key or None)
            identity = (run.id, run.root_id, run.kind.value, run.name, *keys, run.created)
            self["insert_execution"].append((number, *identity, *state))
            self["insert_input"].append((number, change.input))
            if number == root:
                self["insert_tree"].append((root,))
        if change.definition:
            self["insert_definition"].append((run.definition, change.definition))

        for seq, task_id, body in change.tasks:
            self["put_task"].append((number, seq, task_id, revision, body))
        for message in change.messages:
            self["insert_message"].append((number, *message))
        for pause in change.pauses:
            self["put_pause"].append((number, *pause))

        if change.due:
            self["put_timer"].append((number, change.due))
        elif change.due == 0:
            self["delete_timer"].append((number,))
        for seq in change.dequeued:
            self["dequeue"].append((number, seq))
        for seq, queue in change.enqueued:
            self["enqueue"].append((number, seq, queue, run.priority, run.updated))
        for node in change.claimed:
            self["insert_claim"].append((number, node))
        for node in change.unclaimed:
            self["delete_claim"].append((number, node))

    def add_events(self, change: Change, root: int, last_event: int) -> int:
        """Number a change's events on from `last_event`, and return the last number used."""
        for body in change.events:
            last_event += 1
            self["insert_event"].append((root, last_event, body))
        usage = (change.prompt_tokens, change.completion_tokens)
        if change.events or any(usage):
            self["update_tree"].append((root, last_event, *usage))
        return last_event
