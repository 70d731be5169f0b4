import enum
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, NewType, TypedDict

import msgspec
import pytest
from annotated_types import MaxLen
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt

from tenuto.handlers.functions import Function
from tenuto.model.errors import InvalidError
from tenuto.model.tasks import Task, TaskStatus
from tenuto.rules.json_schema import schema_for


class Order(BaseModel):
    model_config = ConfigDict(strict=True)
    day: date
    total: Decimal = Field(gt=0)
    note: str = Field("", exclude=True)


@dataclass
class Line:
    count: Annotated[int, Field(gt=0)]


@dataclass
class Limited:
    count: int = Field(gt=0)


class Box(msgspec.Struct):
    count: Annotated[int, msgspec.Meta(gt=0)]


class Address(TypedDict):
    city: str


class Size(enum.Enum):
    SMALL = "small"


def even(number):
    if number % 2:
        raise ValueError("it must be even")
    return number


def taking(hint, seen=None):
    def function(value):
        seen.append(value)

    function.__annotations__["value"] = hint
    return Function(function)


async def call(function, **data):
    return await function.run(Task("task", "SIMPLE", "run", input_data=data), None)


ORDER = Order(day=date(2030, 1, 2), total=Decimal("9.5"))
SENT = {"day": "2030-01-02", "total": "9.5"}


@pytest.mark.parametrize(
    ("hint", "good", "given", "bad"),
    [
        (Annotated[int, Field(gt=0)], 5, 5, -5),
        (Annotated[Decimal, Field(gt=0)], 19.99, Decimal("19.99"), "-5"),
        (Decimal, 40, Decimal(40), "NaN"),
        (list[PositiveInt] | None, [1], [1], [0]),
        (NewType("Count", PositiveInt), 1, 1, 0),
        (Annotated[str, MaxLen(2)], "ab", "ab", "abc"),
        (Annotated[int, AfterValidator(even)], 2, 2, 3),
        (Order, SENT, ORDER, SENT | {"total": 0}),
        (dict[str, Line], {"a": {"count": 1}}, {"a": Line(1)}, {"a": {"count": 0}}),
        (Limited, {"count": 1}, Limited(1), {"count": 0}),
        (Box, {"count": 1}, Box(1), {"count": 0}),
        (Address, {"city": "Oslo"}, {"city": "Oslo"}, {}),
        (Size, "small", Size.SMALL, "huge"),
        (bytes, "YQ==", b"a", 1),
        (Path, "a/b", Path("a/b"), 1),
    ],
)
async def test_a_type_is_filled_and_its_constraints_are_kept(hint, good, given, bad):
    function = taking(hint, seen := [])
    schema = schema_for(function.input_schema)
    assert (schema.gaps, schema.problem({"value": good})) == ([], None)
    assert (await call(function, value=good)).status is TaskStatus.COMPLETED
    refused = await call(function, value=bad)
    assert refused.status is TaskStatus.FAILED_WITH_TERMINAL_ERROR
    assert "$.value" in refused.reason_for_incompletion
    assert seen == [given]


def test_constraints_that_no_one_library_can_check_are_refused():
    with pytest.raises(InvalidError, match="`value` mixes"):
        taking(Annotated[int, msgspec.Meta(lt=9), Field(gt=0)])


async def test_fields_and_docstrings_describe_arguments():
    def ship(to: str, count: int = Field(1, gt=0), *, weight: int = Field(lt=9), **more: Line):
        """Ship it.

        Args:
            to: The city.
            count: How many.
        """
        return [to, count, weight, more]

    function = Function(ship, name="shop.ship")
    assert function.name == "shop.ship"
    assert function.input_schema["required"] == ["to", "weight"]
    assert function.input_schema["properties"] == {
        "to": {"type": "string", "description": "The city."},
        "count": {
            "type": "integer",
            "exclusiveMinimum": 0,
            "default": 1,
            "description": "How many.",
        },
        "weight": {"type": "integer", "exclusiveMaximum": 9},
    }
    done = await call(function, to="Oslo", weight=2, extra={"count": 3})
    assert done.output_data == {"result": ["Oslo", 1, 2, {"extra": {"count": 3}}]}
    refused = await call(function, to="Oslo", weight=2, extra={"count": 0})
    assert "`extra`" in refused.reason_for_incompletion


@pytest.mark.parametrize(
    ("value", "output"),
    [
        (ORDER, SENT),
        ([ORDER], {"result": [SENT]}),
        ({"on": date(2030, 1, 2), "sum": Decimal("0.10")}, {"on": "2030-01-02", "sum": "0.10"}),
    ],
)
async def test_models_decimals_and_dates_may_be_returned(value, output):
    assert (await call(Function(lambda: value))).output_data == output


def test_plain_types_do_not_import_pydantic():
    program = """
import sys
from tenuto.handlers.functions import Function
def add(a: int, b: list[str] | None = None): ...
Function(add)
sys.exit("pydantic" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0
