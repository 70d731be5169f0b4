"""An expression's work is linear where it can be, and always bounded."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenuto.model.errors import InvalidError
from tenuto.rules.expressions import Template, evaluation

JOIN = "${workflow.input.rows[?(@.id in $.workflow.input.ids)]}"


@pytest.mark.parametrize(
    "test",
    [
        "@.id in $.workflow.input.ids",
        "@.text in $.workflow.input.ids",
        "@.pair in $.workflow.input.rows[*].pair",
        "$.workflow.input.ids contains @.id",
        "@.pair anyof $.workflow.input.ids",
        "@.id <= $.workflow.input.ids.max()",
    ],
)
def test_ten_times_the_rows_take_ten_times_the_work(library, test):
    def operations(count):
        rows = [{"id": n, "text": str(n), "pair": [-1, n]} for n in range(count)]
        scope = library(rows=rows, ids=list(range(count)))
        assert Template(f"${{workflow.input.rows[?({test})]}}").evaluate(scope)[0] == rows
        return scope.operations

    assert 5000 < operations(5000) <= 10 * operations(500)


values = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, 0.1, "0.1", "1", "1.0", "1e0", "a", "NaN", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("k"), inner),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(item=values, items=st.lists(values, max_size=4))
def test_in_agrees_with_equality(library, item, items):
    scope = library(rows=[{"id": item}], ids=items, each=[{"id": each} for each in items])
    equal = Template("${workflow.input.each[?(@.id == $.workflow.input.rows[0].id)]}")
    assert bool(Template(JOIN).evaluate(scope)[0]) == bool(equal.evaluate(scope)[0])


@pytest.mark.parametrize(
    "path",
    [
        "deep" + "[0,0,0,0]" * 12,
        "deep" + "..*" * 8,
        "rows[?($.workflow.input.rows == $.workflow.input.rows)]",
        "rows[?($.workflow.input.rows subsetof $.workflow.input.rows)]",
        "rows[?($.workflow.input.text contains 'b')]",
        "rows[?($.workflow.input.text =~ /.*b/)]",
        "rows[${workflow.input.rows}]",
        "rows['${workflow.input.text}']",
    ],
)
def test_any_expression_is_stopped_at_the_limit(library, monkeypatch, path):
    monkeypatch.setattr(evaluation, "MAX_EXPRESSION_OPERATIONS", 15_000)
    deep = 1
    for _ in range(40):
        deep = [deep]
    scope = library(deep=deep, rows=list(range(1000)), text="a" * 100_000)
    with pytest.raises(InvalidError, match="over 15,000 operations"):
        Template(f"${{workflow.input.{path}}}").evaluate(scope)


@pytest.mark.parametrize(
    "source", ["${workflow.input.big" + "[0,0,0,0,0,0,0,0]" * 4 + "}", ["${workflow.input}"] * 4096]
)
def test_a_result_that_repeats_its_parts_is_refused_before_it_is_built(library, source):
    with pytest.raises(InvalidError, match="expressions give at least"):
        Template(source).evaluate(library(big=[[[["a" * 2**22]]]]))
