"""The rows that a run is made of. Their JSON is the storage format, so a rename needs a migration.

A payload (an input, an output, variables) is replaced and never changed in place, so a view may
hold on to one after its commit.
"""

from tenuto.model.records.agents import (
    APPROVAL_STEP,
    DECLINED_STEP,
    MODEL_STEP,
    TOOLS_STEP,
    AgentState,
    BetweenTurns,
    CallState,
    CallStatus,
    Carryover,
    Checkpoint,
    Compaction,
    Control,
    Done,
    Draft,
    Finish,
    GuardrailCheck,
    Handoff,
    Intervention,
    Model,
    NodeRun,
    Phase,
    Review,
    Setup,
    Superstep,
    Synthesis,
    Tools,
)
from tenuto.model.records.base import Record
from tenuto.model.records.pauses import (
    Approval,
    AwaitedMessage,
    BudgetTopUp,
    Choice,
    GatedCall,
    GuardrailReview,
    HumanTask,
    Pause,
    PauseRequest,
    Question,
    Settlement,
    UnknownOutcome,
)
from tenuto.model.records.runs import (
    BudgetUsage,
    Event,
    Execution,
    Kind,
    Rows,
    SessionHistory,
    StoredMessage,
    Trace,
    Waiter,
)
from tenuto.model.records.tasks import Executor, Redo, SecretSlot, TaskRecord

__all__ = [
    "APPROVAL_STEP", "DECLINED_STEP", "MODEL_STEP", "TOOLS_STEP", "AgentState", "Approval",
    "AwaitedMessage", "BetweenTurns", "BudgetTopUp", "BudgetUsage", "CallState", "CallStatus",
    "Carryover", "Checkpoint", "Choice", "Compaction", "Control", "Done", "Draft", "Event",
    "Execution", "Executor", "Finish", "GatedCall", "GuardrailCheck", "GuardrailReview", "Handoff",
    "HumanTask", "Intervention", "Kind", "Model", "NodeRun", "Pause", "PauseRequest", "Phase",
    "Question", "Record", "Redo", "Review", "Rows", "SecretSlot", "SessionHistory", "Settlement",
    "Setup", "StoredMessage", "Superstep", "Synthesis", "TaskRecord", "Tools", "Trace",
    "UnknownOutcome", "Waiter",
]  # fmt: skip
