import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenuto.model import codec
from tenuto.model.records import SecretSlot
from tenuto.rules.expressions import Template, reveal

SECRETS = {"KEY": "s3", "LOGIN": '{"pin": 42}', "ODD": "${workflow.secrets.KEY}"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("since ${shelf.output.since}!", "since 1900!"),
        ("${shelf.output.since}${absent.output}", "1900null"),
        ("${shelf.output.hours} ${2nd-look.output.found}", '{"mon":9,"sat":4} true'),
        ("$${shelf.output} ${CPEWF_TASK_ID}", "${shelf.output} task-1"),
        ("${shelf.output", "${shelf.output"),
        ('{"id": "${CPEWF_TASK_ID}"}', '{"id": "task-1"}'),
        ({"${key}": [1, {"n": "${shelf.output.since}"}]}, {"${key}": [1, {"n": 1900}]}),
    ],
)
def test_text(library, source, expected):
    assert Template(source).evaluate(library()) == (expected, [])


@pytest.mark.parametrize(
    ("source", "x", "expected"),
    [
        ("${shelf.output.fines[${X}]}", 2, 7),
        ("${shelf.output.fines[${X}]}", "]", None),
        ("${shelf.output.${X}}", "hours.sat", 4),
        ("${shelf.output.books[?(@.title == '${X}')].year}", "O'Hara", [1964]),
        ("${shelf.output.books[?(@.title in ${X})].year}", ["Emma"], [1815]),
        ("${workflow.env.${X}}", "REGION", "north"),
        # Data stays data.
        ("${X}", "${shelf.output.since}", "${shelf.output.since}"),
        ("a ${X}", "${workflow.secrets.KEY}", "a ${workflow.secrets.KEY}"),
        ("${${X}}", "workflow.secrets.KEY", None),
        ("${${X}}", "workflow.env.REGION", None),
        ("${workflow.${X}.KEY}", "secrets", None),
        ("${workflow.e${X}}", "nv.REGION", None),
        ("${shelf.output.books[?(@.title == '${X}')]}", "' || @.title != '", []),
        ("${shelf.output.books[?(@.title =~ /${X}/)]}", ".*", []),
        ("${shelf.output.books[?(@.year == ${X})]}", "1 || @.year", None),
    ],
)
def test_values_from_data(library, source, x, expected):
    template = Template(source.replace("X", "workflow.input.x"))
    assert template.evaluate(library(x=x)) == (expected, [])


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("${}", "empty"),
        ("${a.output.}", "expected a name"),
        ("${a.output[1}", "expected `]`"),
        ("${a.full name}", "before `name`"),
        ("${a.reverse()}", "no function reverse()"),
        ("${a.sum(1)}", "no arguments"),
        ("${a[?(@.b = 1)]}", "no operator `=`"),
        ("${a[?(@.b =~ /(/)]}", "not a regular expression"),
        ("${a[${}]}", "empty"),
        ("${a[${workflow.secrets.KEY}]}", "a secret cannot"),
        ("${workflow.secrets.*}", "expected a name"),
        pytest.param("${" * 2000 + "a" + "}" * 2000, "too deeply", id="deep"),
    ],
)
def test_an_error_names_the_place_the_expression_and_the_cause(expression, cause):
    [fault] = Template({"a": {"b": [0, 1, f"see {expression}"]}}).faults
    assert f"{expression} at a.b[2]: " in str(fault)
    assert cause in str(fault)


def test_roots_are_those_written_out():
    source = ["${a.x[${b.i}]} ${c[?(@.n > $.d.n)]}", "${e${f.n}.x} $${g} ${..h} ${workflow.env.I}"]
    assert Template(source).roots == {"a", "b", "c", "d", "f", "workflow"}


def test_values_are_shared_and_only_needed_roots_are_built(library):
    source = {"fixed": {"a": [1]}, "books": "${shelf.output.books}"}
    scope = library()
    value, _ = Template(source).evaluate(scope)
    assert value["fixed"] is source["fixed"]
    assert value["books"] is scope.roots["shelf"]["output"]["books"]
    assert source["books"] == "${shelf.output.books}"
    assert scope.asked == ["shelf"]


def test_a_secret_stays_out_of_the_value_until_revealed(library):
    template = Template({"to": ["${workflow.env.REGION}:${workflow.secrets.KEY}"], "other": {}})
    value, slots = template.evaluate(library())
    assert slots == [SecretSlot(["to", 0], ["north:", "KEY", ""])]
    revealed = reveal(value, slots, SECRETS.get)
    assert revealed["to"] == ["north:s3"]
    assert revealed["other"] is value["other"]
    assert value["to"] == ["north:${workflow.secrets.KEY}"]


@pytest.mark.parametrize(
    ("source", "x", "expected"),
    [
        ("${workflow.secrets.LOGIN}", None, '{"pin": 42}'),
        ("${workflow.secrets.LOGIN.pin}", None, 42),
        ("${workflow.secrets.LOGIN.pin}/${workflow.secrets.KEY}", None, "42/s3"),
        ("${workflow.secrets.KEY.pin}", None, None),
        ("${workflow.secrets.ABSENT}", None, None),
        ("<${workflow.secrets.ABSENT}>", None, "<>"),
        ("${workflow.secrets.ODD}", None, "${workflow.secrets.KEY}"),
        ("$${workflow.secrets.KEY}", None, "${workflow.secrets.KEY}"),
        ("${workflow.secrets.${workflow.input.x}}", "KEY", "s3"),
        (
            "${workflow.input.x}${workflow.secrets.KEY}",
            "${workflow.secrets.ODD}",
            "${workflow.secrets.ODD}s3",
        ),
    ],
)
def test_reveal(library, source, x, expected):
    value, slots = Template({"v": source}).evaluate(library(x=x))
    assert reveal(value, slots, SECRETS.get) == {"v": expected}


STARTS = ["workflow.input.x", "workflow.input.x", "workflow.secrets.LOGIN", "workflow.env.DB", "$"]
STEPS = [".a", "..a", ".*", "[0]", "[-2:]", "['a','b']", ".sum()", ".stddev()", ".keys()"]
STEPS += [".${workflow.input.x}", "[${workflow.input.x}]", "['${workflow.input.x}']"]
STEPS += [
    f"[?(@ {op} $.workflow.input.x)]" for op in ("<", "==", "in", "contains", "size", "anyof")
]
STEPS += ["[?(@.a =~ /${workflow.input.x}/)]"]
noise = st.text("${}[]().'\"\\/?@*,:!= a1", max_size=4)
sources = st.builds(
    lambda start, steps, tail: f"${{{start}{''.join(steps)}{tail}}}",
    st.sampled_from(STARTS),
    st.lists(st.sampled_from(STEPS), max_size=3),
    st.just("") | noise,
)
data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e308, 1e308) | noise,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(source=sources, x=data)
def test_what_compiles_gives_json_and_changes_nothing(library, source, x):
    template = Template({"v": source})
    if template.faults:
        assert " at v: " in str(template.faults[0])
        return
    before = copy.deepcopy(x)
    value = reveal(*template.evaluate(library(x=x)), SECRETS.get)
    assert codec.parse(codec.encode(value)) == value
    assert x == before
