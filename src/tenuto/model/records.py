"""The rows that a run is made of. Their JSON is the storage format: add fields, never rename one.

A payload (an input, an output, variables) is replaced and never changed in place, so a view may
hold on to one after its step is over.
"""

from enum import StrEnum
from typing import Any

import msgspec

from tenuto.model.agent_client import Owner
from tenuto.model.budgets import Budget, Prices
from tenuto.model.chat import Message, ToolCall
from tenuto.model.codec import Json
from tenuto.model.definitions import TaskDef
from tenuto.model.mocks import WorkflowTestRequest
from tenuto.model.prompts import RememberedMessage
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus


class Record(msgspec.Struct, omit_defaults=True, gc=False):
    """Leaves defaults out of its JSON, so a default must never change either."""


class Kind(StrEnum):
    WORKFLOW = "workflow"
    AGENT = "agent"


class Draft(Record):
    """What a run will complete with."""

    finish_reason: str
    answer: str | None = None
    rejection: str = ""
    details: Json = {}  # more of the output, which says the answer in another form


class Check(Record):
    """One guardrail, and what it is to check."""

    guardrail: int  # its place in the tool's list, or without a tool in the agent's
    tool: str = ""
    call: str = ""


class Cut(Record):
    """How a conversation is condensed. Places count from the prompt, and may be negative."""

    start: int  # messages before this give way to a digest
    end: int  # results from `start` up to this are clipped
    digest_bytes: int
    result_bytes: int  # 0 leaves them whole


class Visit(Record):
    """A node that is to work in a step of a graph."""

    node: str
    input: Json | None = None  # what a `Send` gives it in place of the state


class Walk(Record):
    """A step of a graph."""

    state: Json  # as the step found it
    visits: list[Visit]
    step: int = 0


class Steering(Record):
    """A signal, or without one a stop. It is kept so that the run can be replayed."""

    after: int  # how many tasks had ended
    signal: str | None = None


class AgentProgress(Record):
    """Where an agent run is in its loop."""

    turn: int = 0
    turn_judged: int = 0  # the last after which the stop conditions were taken up
    agenda: list[str] = []  # phases and duties that come before the next turn
    draft: Draft | None = None
    stopping: bool = False
    notes: list[str] = []  # signals and feedback that the model has yet to see
    seen_signals: list[str] = []  # which a child tells its team of
    steering: list[Steering] = []
    stage: int = 0  # the member that a pipeline or a swarm has come to
    walk: Walk | None = None
    signals_for: dict[str, list[str]] = {}  # by child, those that came while it was waited for
    signals_heard: int = 0  # how many of its parent's it has taken
    parent_paused: bool = False  # by an operator, as this run last heard
    cut_off: list[int] = []  # messages that hold the first parts of an answer
    empty_replies: int = 0
    cut: Cut | None = None  # once the conversation has been condensed
    context_window: int = 0  # the model's, once the conversation has come near it
    sent_back: dict[str, int] = {}  # answers turned down, by the setting that they did not meet
    checks: list[Check] = []  # those that a guardrail duty has left, the current one first
    turned_down: dict[str, list[int]] = {}  # by guardrail, the turns that cost a retry
    fixed_prompt: str | None = None  # what an input guardrail made of the prompt
    has_found_tools: bool = False  # its `mcp` and `api` tools are listed and picked
    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated_tokens: dict[str, int] = {}  # prompt and completion, of calls with no known usage
    owner: Owner | None = None
    stream_after: int = 0  # the last event from before a restart
    start_model: str = ""  # the `model` that its start gave in place of the config's


class Recollection(Record):
    """The part of its session's record that a run continues. It is referred to, never copied."""

    agent: str  # for a member of a team, the team
    through: int | None = None  # the last exchange that had ended when the run began


class Ledger(Record):
    """A budget and its use. Amounts go by the name of the limit that they count against."""

    budget: Budget
    spent: dict[str, float] = {}
    top_ups: dict[str, float] = {}
    in_flight: dict[str, int] = {}  # by task id, the poll count of a call that has had no reply
    estimates: dict[str, dict[str, float]] = {}  # by task id, the charge if that reply never comes


class Trace(Record):
    """A run's place in a distributed trace. Ids are in hex."""

    id: str
    parent: str = ""  # the span of the caller or the task that started it
    sampled: bool = True


class Sleeper(Record):
    """A task of another run, which sleeps until this one moves."""

    run_id: str
    task_id: str
    fence: int  # its poll count, so that a late wake leaves a later claim alone


class Settlement(Record):
    """How an agent's pause was closed, for the workflow that asks the same question."""

    output: Json  # for a HUMAN task that relays the pause
    answered_by: str


class Execution(Record):
    id: str
    kind: Kind
    name: str
    version: int
    definition: str  # the content hash of the definition that it started with
    root_id: str
    created: int
    status: WorkflowStatus = WorkflowStatus.RUNNING
    updated: int = 0
    ended: int = 0
    deadline: int = 0
    clock_started: int = 0  # when `deadline` began to count, if not at the creation
    reopened: int = 0  # by an operator's latest retry, restart or rerun
    epoch: int = 0
    tasks_dropped: int = 0  # their seqs are never used again
    output: Json = {}
    variables: Json = {}  # an agent run's shared context
    reason: str = ""
    correlation_id: str = ""
    session_id: str = ""
    recollection: Recollection | None = None
    start_key: str = ""
    priority: int = 0
    task_to_domain: dict[str, str] = {}
    created_by: str = ""
    ended_by: str = ""
    parent_id: str = ""
    parent_task_id: str = ""
    parent_paused: bool = False  # for a workflow below an agent. An agent's run has its own
    depth: int = 0  # how many parents and failed runs led to it
    starter: str = ""  # the START_WORKFLOW attempt that used its `start_key`
    test: WorkflowTestRequest | None = None  # the mocks that it has yet to use
    agent: AgentProgress | None = None
    ledger: Ledger | None = None
    budgets: list[str] = []  # the runs whose ledgers it is charged to, nearest first
    prices: Prices = {}
    trace: Trace | None = None  # if traces were on when it started
    inbox: list[Json] = []  # posted messages that no task has taken yet
    message_keys: dict[str, str] = {}  # the ids of the latest messages, by their keys' digests
    sleepers: list[Sleeper] = []
    to_wake: list[Sleeper] = []  # those for whom it has moved
    to_report: list[str] = []  # closed pauses that the workflow which owns it has yet to hear of
    settlements: dict[str, Settlement] = {}  # of its agents' pauses, by id, until it resumes them


class Doer(StrEnum):
    """Who brings a task to its end."""

    HANDLER = "handler"  # code in a server's own process
    WORKER = "worker"  # whoever polls its queue
    PERSON = "person"
    CALLEE = "callee"  # whoever a task with `asyncComplete` has called
    RULES = "rules"  # the interpreter itself


class SecretSlot(Record):
    """A string in a task's input that is rebuilt, with secrets, each time the task is handed out.

    Only what a definition's author wrote gets a slot, so data can never ask for a secret.
    """

    path: list[str | int]
    parts: list[str]  # text and secret references in turn, starting with text


class Redo(Record):
    """An operator's wish that a task be done again, until the interpreter has acted on it."""

    rerun: bool = False  # the new task replaces the old, where a retry would follow it
    input: Json | None = None
    new_key: bool = False
    new_workflow_input: bool = False  # so the task's own is worked out again


class TaskRecord(Record):
    """One attempt at a task."""

    seq: int  # its place in the run, from 1
    id: str
    ref: str
    type: str
    name: str
    doer: Doer
    scheduled: int
    status: TaskStatus = TaskStatus.SCHEDULED
    input: Json = {}
    output: Json = {}
    secrets: list[SecretSlot] = []
    correction: Json | None = None  # an operator's input, which replaces the definition's
    policy: TaskDef | None = None
    reason: str = ""
    iteration: int = 0
    epoch: int = 0  # the run's, when the first attempt with this input was made
    domain: str = ""
    worker_id: str = ""
    sub_workflow_id: str = ""
    started: int = 0
    updated: int = 0
    ended: int = 0
    # Retries.
    retry_count: int = 0
    retry_of: int = 0  # the previous attempt's seq
    first_scheduled: int = 0  # the first attempt's, on later ones
    retried: bool = False
    start_delay_ms: int = 0
    # Delivery.
    not_before: int = 0
    callback_seconds: int = 0
    poll_count: int = 0
    node: str = ""  # the server that holds it; with `poll_count`, the fence against stale results
    claims_lost: int = 0
    at_most_once: bool = False  # it is never handed out again on a guess
    outcome_unknown: bool = False  # it was handed out, and no answer came
    # Aftermath.
    fatal: bool = False  # it timed out under a policy that allows no retry
    handled: bool = False  # the rules have dealt with its end
    overtaken: bool = False  # the run ended before the rules could act on it
    redo: Redo | None = None
    ahead: bool = False  # it was skipped, and the run has yet to reach it
    followed: bool = False  # what follows it started after an earlier, permissive failure
    owes_cancel: bool = False  # its handler has yet to stop what it began elsewhere
    owes_failure_workflow: str = ""  # the id of the run that must follow this one's failure
    duty: str = ""  # the part of an agent's loop that waits for it, if not a turn or a tool call
    failed_run: bool = False  # its duty cannot do without it, so an operator's retry asks again
    overruled: bool = False  # a guardrail has replaced its output, which is told as it is
    # A model task points into the run's messages, where each is stored once.
    history: int = 0  # how many it was sent
    cut: Cut | None = None  # how those messages are condensed
    reply: int | None = None
    faulty_calls: list[ToolCall] | None = None  # as the model sent them, if one had a problem
    # An operator that needs a script's result.
    asking: bool = False
    answer: Json | None = None

    @property
    def in_doubt(self) -> bool:
        """Whether it has ended with nobody knowing if it had its effect, and that matters."""
        if not (self.at_most_once and self.started):
            return False
        return self.outcome_unknown or self.status in (TaskStatus.TIMED_OUT, TaskStatus.CANCELED)

    @property
    def plain_ref(self) -> str:
        """The reference as the definition has it, without the number of a loop's pass."""
        return self.ref.removesuffix(f"__{self.iteration}") if self.iteration else self.ref


class StoredMessage(Record):
    """A tool's result is not copied from its task: it has `result_of` in place of its text."""

    message: Message
    result_of: int = 0


class GatedCall(Record):
    id: str
    name: str
    args: Json
    approved: bool | None = None
    edited: Json | None = None  # the reviewer's arguments, which replace the model's


class Pause(Record):
    """One wait for a person. It has the id of its HUMAN task, and closes when that task ends."""

    id: str
    task: int
    opened: int
    question: str = ""
    calls: list[GatedCall] = []
    closed: int = 0
    answer_key: str = ""
    answered_by: str = ""
    unseen: bool = False  # an answer to another pause could land on it, and no caller has seen it
    default: Json | None = None  # the answer, if its task's time runs out
    review: bool = False  # of a text that a guardrail objects to
    choices: list[str] = []  # the members of a team, of whom one is to speak next
    kind: str = ""  # with `schema`, of a question that a rule puts in its own terms
    schema: Json | None = None


class Event(Record):
    """An entry in a run tree's stream. Its id is its place there, given when it is committed."""

    type: str
    time: int
    fields: dict[str, Any] = {}
    task: int = 0  # a tool event reads its arguments or result from this task
    source: str = ""  # the run that it comes from, if that is not the root


class Rows(msgspec.Struct):
    """All that is stored of one execution."""

    execution: Execution
    input: Json
    revision: int = 0  # how many steps have been committed
    tasks: list[TaskRecord] = []
    messages: list[StoredMessage] = []
    pauses: list[Pause] = []
    due: int = 0
    size: int = 0
    past: list[RememberedMessage] = []  # what `execution.recollection` refers to
