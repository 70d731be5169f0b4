"""Agents that plan."""

from conductor.ai.agents import AgentRuntime, tool
from conductor.ai.agents.plans import Generate, Op, Plan, Ref, Step, Validation, plan_execute

from tests.compat.agent_sdk.programs.common import MODEL, seen


@tool
def find_parcel(number: int) -> dict:
    """Where a parcel is."""
    return {"number": number, "city": "Oslo"}


@tool
def label_parcel(parcel: dict) -> str:
    """Write a label."""
    return f"To {parcel['city']}"


@tool
def count_words(text: str) -> dict:
    """Count the words of a text."""
    return {"words": len(text.split())}


COURIER = plan_execute(
    "courier",
    tools=[find_parcel, label_parcel, count_words],
    planner_instructions="Plan deliveries.",
    fallback_instructions="Rescue deliveries.",
    planner_context=["Never on Sundays."],
    model=MODEL,
)


def planned():
    with AgentRuntime() as runtime:
        return seen(runtime.run(COURIER, "Send parcel 7"))


def static(words):
    note = Generate("Write a note.", '{"text": "..."}', context=Ref("label"))
    plan = Plan(
        steps=[
            Step("find", [Op("find_parcel", {"number": 7})]),
            Step("label", [Op("label_parcel", {"parcel": Ref("find")})], ["find"]),
            Step("note", [Op("count_words", generate=note)], ["label"]),
        ],
        validation=[Validation("count_words", {"text": Ref("label")}, f"$.words === {words}")],
    )
    with AgentRuntime() as runtime:
        return seen(runtime.run(COURIER, "Send parcel 7", plan=plan))
