"""Apart from their agents, so that each worker's process need not import the frameworks."""

from dataclasses import dataclass


@dataclass
class Verdict:
    """The fields of OpenAI's GuardrailFunctionOutput."""

    output_info: str
    tripwire_triggered: bool


def weather(city: str) -> str:
    """The sky over a city."""
    return f"Rain in {city}"


def tide(port: str) -> str:
    """The tide at a port."""
    return f"High at {port}"


def wind(sea: str) -> str:
    """The wind at sea."""
    return f"Gale in {sea}"


def brief(ctx, agent):
    return f"You are {agent.name}, asked: {ctx.prompt}"


def no_pins(ctx, agent, input):
    return Verdict(f"{agent.name} takes no PINs.", "1234" in input)
