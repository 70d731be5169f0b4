import pytest

from tenuto.model.codec import encode, parse
from tenuto.model.definitions import WorkflowDef
from tenuto.model.errors import InvalidError
from tenuto.model.limits import LIMITS, MAX_INTEGER_DIGITS
from tenuto.model.wire import convert
from tenuto.model.workflows import StartWorkflowRequest


@pytest.mark.parametrize(
    ("most", "beyond"),
    [
        (b"[" * LIMITS.nesting + b"]" * LIMITS.nesting, b"[%b]"),
        (b"9" * MAX_INTEGER_DIGITS, b"%b9"),
    ],
    ids=["nesting", "digits"],
)
def test_json_is_kept_exactly_up_to_a_limit_and_refused_beyond(most, beyond):
    assert encode(parse(most)) == most
    with pytest.raises(InvalidError, match="more than"):
        parse(beyond % most)


def test_half_a_character_is_replaced_and_a_whole_one_kept():
    assert parse(r'{"\ud83d": "\ud83d\ude00\ude00"}') == {"\ufffd": "😀\ufffd"}


def test_null_means_unset_and_a_number_may_stand_for_text():
    given = {"priority": None, "correlationId": 7, "input": {"kept": None}}
    expected = StartWorkflowRequest(correlation_id="7", input={"kept": None})
    assert convert(given, StartWorkflowRequest) == expected


def test_unknown_fields_are_listed_if_they_hold_something():
    unknown = []
    tasks = [{"name": "a", "taskReferenceName": "a", "sink": "x", "empty": []}]
    convert({"name": "w", "tasks": tasks}, WorkflowDef, unknown)
    assert unknown == ["$.tasks[0].sink"]
