"""What a run is given on the command line: inputs, answers and a choice of model."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tenuto.cli.documents import read_object
from tenuto.model.codec import Json, parse, whole_characters
from tenuto.model.errors import InvalidError, located
from tenuto.model.tasks import AGENT


def workflow_input(pairs: list[str], file: Path | None = None) -> Json:
    """A pair replaces the file's value for its key."""
    values: Json = {}
    for pair in map(whole_characters, pairs):
        left, equals, text = pair.partition("=")
        key = left.removesuffix(":")
        if not key or not equals:
            raise InvalidError(f"--input takes key=text or key:=JSON, not '{pair}'")
        if key in values:
            raise InvalidError(f"--input {key} is given twice")
        with located(f"--input {key}"):
            values[key] = text if key == left else parse(text)
    return read_object(file) | values if file else values


def human_output(answer: str) -> Json:
    with suppress(InvalidError):
        if isinstance(typed := parse(answer), dict):
            return typed
    return {"response": whole_characters(answer)}


def use_model(part: Any, model: str) -> None:
    """Give `model` to each AGENT task in this part of a workflow, which covers inline agents."""
    match part:
        case {"type": kind, "inputParameters": dict(inputs)} if kind == AGENT:
            inputs["model"] = model
        case dict():
            use_model([value for key, value in part.items() if key != "inputParameters"], model)
        case list():
            for item in part:
                use_model(item, model)
