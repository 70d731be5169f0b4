"""A validation's `success_condition`."""

import pytest

from tenuto.model.errors import InvalidError
from tenuto.rules.agents.strategies.plans.conditions import parse_condition

RESULT = {"n": 3, "ok": True, "tags": ["a", "b"], "deep": {"a b": "it's"}, "none": []}


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("$.n >= 3 && $.ok === true", True),
        ("$.n == '3' && $.n !== '3'", True),
        ("$.ok === 1", False),
        ("$.ok || $.n < 0 && false", True),
        ("($.ok || $.n < -1) && false", False),
        ('$.tags.length == 2 && $.tags[1] == "b" && $.tags[2] == null', True),
        (r"$.deep['a b'] === 'it\'s'", True),
        ("$.missing.deeper > 0", False),
        ("!$.none", False),
        ("$.n.__class__", False),
    ],
)
def test_a_condition_reads_as_in_javascript(condition, holds):
    assert parse_condition(condition)(RESULT) is holds


@pytest.mark.parametrize(
    "condition", ["$.tags.pop()", "process.exit", "$.n = 1", "$.n >", "'open", "1; 2", "(" * 120]
)
def test_anything_else_is_refused(condition):
    with pytest.raises(InvalidError):
        parse_condition(condition)
