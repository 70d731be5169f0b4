"""A plan of tool calls, and the settings of the agent that makes one. Plans are in snake case."""

from typing import Any

from tenuto.model.codec import Json
from tenuto.model.wire import Count, Label, Name, Wire

PLAN_EXECUTE = "plan_execute"
PLAN_STEPS = "plan_steps"  # the strategy of the child that carries a plan out
MOST_OPERATIONS = 500


class Generate(Wire, rename=None):
    instructions: str
    output_schema: str | Json = ""  # an example object, not a JSON Schema
    context: Any = None
    max_tokens: Count = 4096
    model: str = ""
    temperature: float | None = None


class Operation(Wire, rename=None):
    tool: Name
    args: Json = {}
    generate: Generate | None = None


class Validation(Operation):
    success_condition: str = ""


class PlanStep(Wire, rename=None):
    id: Label = ""
    operations: list[Operation] = []
    depends_on: list[Label] = []
    parallel: bool = False


class ToolPlan(Wire, rename=None):
    steps: list[PlanStep] = []
    validation: list[Validation] = []
    on_success: list[Operation] = []
    on_failure: list[Operation] = []


class PlanSource(Wire):
    tool: Name
    args: Json = {}


class PlannerContext(Wire):
    text: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    required: bool = True
    max_bytes: Count = 16384
