"""Finding a plan in a reply, and checking it before any of it runs."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from msgspec.structs import replace

from tenuto.model.agents import ToolConfig
from tenuto.model.codec import Json, as_text, parse
from tenuto.model.errors import InvalidError, located
from tenuto.model.plans import MOST_OPERATIONS, Operation, PlanStep, ToolPlan
from tenuto.model.wire import convert
from tenuto.rules.agents.strategies.plans.conditions import parse_condition

_MOST_TRIES = 200  # each may read the rest of the text
_OBJECT_START = re.compile(r'\{\s*["}]')


def object_in(reply: Any, having: str = "") -> Json | None:
    """The first JSON object, with this key if one is given: bare, fenced or amid prose."""
    text = as_text(reply)
    for start in islice(_OBJECT_START.finditer(text), _MOST_TRIES):
        with suppress(ValueError, RecursionError, InvalidError):
            _, end = json.JSONDecoder().raw_decode(text, start.start())
            found: Json = parse(text[start.start() : end])
            if not having or having in found:
                return found
        if not having:
            break  # what follows may be only a part of a broken object
    return None


def read_plan(source: Json, tools: Mapping[str, ToolConfig]) -> tuple[ToolPlan, list[str]]:
    """The plan with its steps named and in the order in which they run, and warnings about it."""
    unknown: list[str] = []
    plan = convert(source, ToolPlan, unknown)
    if not plan.steps:
        raise InvalidError("It has no steps")
    if len(operations_of(plan)) > MOST_OPERATIONS:
        raise InvalidError(f"It has more than {MOST_OPERATIONS} operations")
    steps = _by_id(plan.steps)
    warnings = [f"{path.removeprefix('$.')} has no effect" for path in unknown]
    for step in steps.values():
        with located(f"Step '{step.id}'"):
            _check_step(step, steps, tools)
        missing = [other for other in step.depends_on if other not in steps]
        warnings += [
            f"Step '{step.id}' depends on '{other}', which is no step" for other in missing
        ]
    for operation in (*plan.validation, *plan.on_success, *plan.on_failure):
        _check_operation(operation, steps, steps, tools)
    for validation in plan.validation:
        if validation.success_condition:
            with located(f"The success_condition of '{validation.tool}'"):
                parse_condition(validation.success_condition)
    if not plan.validation and (plan.on_success or plan.on_failure):
        warnings.append("on_success and on_failure run only after a validation")
    return replace(plan, steps=_in_order(steps)), warnings


def operations_of(plan: ToolPlan) -> list[Operation]:
    in_steps = [operation for step in plan.steps for operation in step.operations]
    return [*in_steps, *plan.validation, *plan.on_success, *plan.on_failure]


def _by_id(steps: list[PlanStep]) -> dict[str, PlanStep]:
    given = Counter(step.id for step in steps if step.id)
    if twice := [step_id for step_id, count in given.items() if count > 1]:
        raise InvalidError(f"Two steps have the id '{twice[0]}'")
    spare = (name for n in range(1, len(steps) + 1) if (name := f"step_{n}") not in given)
    named = [step if step.id else replace(step, id=next(spare)) for step in steps]
    return {step.id: step for step in named}


def _check_step(
    step: PlanStep, steps: dict[str, PlanStep], tools: Mapping[str, ToolConfig]
) -> None:
    if not step.operations:
        raise InvalidError("it has no operations")
    earlier = (steps.keys() & step.depends_on) - {step.id}
    for operation in step.operations:
        _check_operation(operation, earlier, steps, tools)


def _check_operation(
    operation: Operation,
    earlier: Collection[str],
    steps: dict[str, PlanStep],
    tools: Mapping[str, ToolConfig],
) -> None:
    if operation.tool not in tools:
        raise InvalidError(
            f"there is no tool '{operation.tool}'. The tools are: {', '.join(tools)}"
        )
    generate = operation.generate
    if generate and operation.args:
        raise InvalidError(f"give '{operation.tool}' either `args` or `generate`")
    if step_named_by(operation.args) is not None:
        raise InvalidError("a $ref stands for one argument, not for all of `args`")
    for step_id in references_in(generate.context if generate else operation.args):
        if step_id not in earlier:
            raise InvalidError(f"the $ref '{step_id}' must name another step, one in depends_on")
    for name, value in operation.args.items():
        source = steps.get(step_named_by(value) or "")
        if source and source.parallel and not _takes_list(tools[operation.tool], name):
            raise InvalidError(
                f"'{source.id}' is parallel and gives a list, but '{name}' takes none"
            )


def _takes_list(tool: ToolConfig, argument: str) -> bool:
    match tool.input_schema.get("properties"):
        case dict(properties) if isinstance(properties.get(argument), dict):
            return "array" in as_text(properties[argument].get("type", "array"))
    return True


def _in_order(steps: dict[str, PlanStep]) -> list[PlanStep]:
    """As written, except that a step waits for those that it depends on."""
    index = {step_id: n for n, step_id in enumerate(steps)}
    sorter = TopologicalSorter({s.id: steps.keys() & s.depends_on for s in steps.values()})
    try:
        sorter.prepare()
    except CycleError as error:
        raise InvalidError(
            f"Its steps form a cycle: {', '.join(sorted({*error.args[1]}))}"
        ) from None
    ordered, ready = [], set[str]()
    while ready := ready.union(sorter.get_ready()):
        first = min(ready, key=index.__getitem__)
        ready.remove(first)
        sorter.done(first)
        ordered.append(steps[first])
    return ordered


def step_named_by(value: Any) -> str | None:
    is_reference = isinstance(value, dict) and list(value) == ["$ref"]
    return as_text(value["$ref"]) if is_reference else None


def references_in(value: Any) -> Iterator[str]:
    if (step_id := step_named_by(value)) is not None:
        yield step_id
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references_in(item)


def resolved(value: Any, value_of: Callable[[str], Any]) -> Any:
    if (step_id := step_named_by(value)) is not None:
        return value_of(step_id)
    if isinstance(value, dict):
        return {key: resolved(item, value_of) for key, item in value.items()}
    if isinstance(value, list):
        return [resolved(item, value_of) for item in value]
    return value
