"""Schemas are checked inside a step, so no schema may make that slow or break it."""

import pytest

from tenuto.rules.json_schema import schema_for

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
BACKTRACKS, NEARLY = "^(a+)+$", "a" * 100 + "!"


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"pattern": "b"}, "abc", "ac"),
        ({"pattern": BACKTRACKS}, "aa", NEARLY),
        ({"items": {"$schema": DRAFT_7, "pattern": BACKTRACKS}}, ["aa"], [NEARLY]),
        (
            {"patternProperties": {BACKTRACKS: {}}, "additionalProperties": False},
            {"a": 1},
            {NEARLY: 1},
        ),
        ({"patternProperties": {"^n": {"type": "integer"}}}, {"n": 1, "s": ""}, {"n": ""}),
        ({"uniqueItems": True}, [1, True, {"a": [1]}], [{"a": 1, "b": 2}, {"b": 2, "a": 1.0}]),
        ({"type": "string", "nullable": True}, None, 1),
        ({"$schema": DRAFT_7, "items": [{"type": "integer"}]}, [1, ""], [""]),
        ({"$defs": {"n": {"type": "integer"}}, "items": {"$ref": "#/$defs/n"}}, [1], [""]),
    ],
)
def test_what_fits_and_what_does_not(schema, good, bad):
    checked = schema_for(schema)
    assert (checked.gaps, checked.problem(good)) == ([], None)
    assert checked.problem(bad).startswith("$")


@pytest.mark.parametrize(
    ("schema", "named"),
    [
        ({"pattern": "(?=a)"}, "/(?=a)/"),
        ({"$ref": "#/$defs/gone"}, "#/$defs/gone"),
        ({"type": "text"}, "not valid JSON Schema"),
    ],
)
def test_what_cannot_be_checked_is_named_and_let_through(schema, named):
    [gap] = schema_for(schema).gaps
    assert named in gap
    assert schema_for(schema).problem("b") is None


def test_references_are_not_followed_for_ever():
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    for schema in ({"$ref": "#"}, {"$defs": doubling | {"d40": {}}, "$ref": "#/$defs/d0"}):
        assert "too many references" in schema_for(schema).problem({})
