"""A wait for a person. Each kind's tag is the `kind` that the inbox shows."""

from tenuto.model.codec import Json
from tenuto.model.records.base import Record


class GatedCall(Record):
    id: str
    name: str
    args: Json
    approved: bool | None = None
    edited: Json | None = None  # the reviewer's arguments, which replace the model's


class Approval(Record, tag="approval"):
    calls: list[GatedCall]


class Question(Record, tag="question"):
    """From a `human` tool, or a graph's human node."""


class GuardrailReview(Record, tag="review"):
    """Of a text that a guardrail objects to."""


class Choice(Record, tag="choice"):
    members: list[str]  # of whom one is to speak next


class AwaitedMessage(Record, tag="message"):
    """From a `pull_workflow_messages` tool."""


class BudgetTopUp(Record, tag="budget"):
    limits: list[str]


class UnknownOutcome(Record, tag="unknown_outcome"):
    """Whether a tool call that was cut off had its effect."""


class HumanTask(Record, tag="task"):
    """A workflow's."""


PauseRequest = (
    Approval | Question | GuardrailReview | Choice | AwaitedMessage | BudgetTopUp | UnknownOutcome
    | HumanTask
)  # fmt: skip


class Pause(Record):
    """It has the id of its task, and closes when that task ends."""

    id: str
    task: int
    opened: int
    request: PauseRequest
    question: str = ""
    closed: int = 0
    answer_key: str = ""
    answered_by: str = ""
    unseen: bool = False  # no caller has seen it, so a repeated answer must not settle it
    default: Json | None = None  # the answer, if its task's time runs out

    @property
    def kind(self) -> str:
        return str(self.request.__struct_config__.tag)


class Settlement(Record):
    """How an agent's pause was closed, for the workflow that asks the same question."""

    output: Json  # for a HUMAN task that relays the pause
    answered_by: str
