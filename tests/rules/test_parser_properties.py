"""Each parser reads back what was written, and meets any other text with a result or a refusal."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tenuto.model import codec
from tenuto.model.errors import InvalidError
from tenuto.rules.expressions import Template, UnsupportedError
from tenuto.rules.workflows.waiting import duration_seconds, moment_ms
from tenuto.services.search.grammar import WORKFLOW_FIELDS, parse_query, parse_sort
from tenuto.store.queries import Clause

seeded = settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
spaces = st.sampled_from(["", " ", "  ", "\t"])


def jumbles(words):
    """A grammar's own words in any order, which get further into a parser than any text would."""
    pieces = [*words.split(), " ", "\n", "\0", "é", "٣", "9" * 30]
    return st.lists(st.sampled_from(pieces), max_size=10).map("".join)


class Input:
    """A scope with one root, `x`."""

    def __init__(self, value):
        self.root = {"x": value}.get
        self.env = {}.get

    def names(self):
        return ["x"]

    def note_operations(self, count):
        pass


def evaluated(source, value):
    return Template(source).evaluate(Input(value))[0]


keys = st.text(st.characters(codec="utf-8", exclude_characters="{}"), max_size=5)


@seeded
@example(way=["🙂"], leaf=1)  # escaped as two halves
@given(way=st.lists(keys | st.integers(0, 3), max_size=5), leaf=st.integers() | st.text())
def test_a_path_finds_what_was_put_there(way, leaf):
    value = leaf
    for step in reversed(way):
        value = {step: value} if isinstance(step, str) else [*[None] * step, value]
    path = "".join(f"[{json.dumps(step)}]" for step in way)
    assert evaluated(f"${{x{path}}}", value) == leaf


@seeded
@given(text=jumbles("${ } $ { x ${x} $${ ${workflow.secrets.A}"))
def test_data_is_never_read_as_an_expression(text):
    assert evaluated("<${x}>", text) == f"<{text}>"


@seeded
@given(items=st.lists(st.integers(-3, 3)), low=st.integers(-3, 3), odd=st.integers(-3, 3), _=spaces)
def test_and_binds_tighter_than_or_in_a_filter(items, low, odd, _):
    source = f"${{x[?(@{_}=={_}{odd}{_}||{_}@{_}>{_}{low}{_}&&{_}!(@ in [1,{_}2]))]}}"
    assert evaluated(source, items) == [
        n for n in items if n == odd or (n > low and n not in (1, 2))
    ]


PATH_WORDS = r""". .. a x [ ] ( ) [?( )] @ $ * , : ' " \ 0 -1 == < && ! ${x} ${ } .sum() .keys()"""
OPERANDS = r"@ @.a $.x $ 1 -0.0 1e999 'a' 'NaN' 'sNaN' '\ud83d' null true [] [1,'a'] ${x}"
OPERATORS = "== != === < >= in nin contains size empty subsetof anyof"
filters = st.builds(
    "[?({} {} {})]".format,
    *(st.sampled_from(words.split()) for words in (OPERANDS, OPERATORS, OPERANDS)),
)
patterns = jumbles(r"a ( ) [ ] * + ? {2} {99999} \ \1 \p (?= (?i) (?a) (?u) | ^ -").map(
    "[?(@ =~ /{}/)]".format
)


@pytest.mark.filterwarnings("ignore:Possible nested set")
@seeded
@given(path=jumbles(PATH_WORDS) | filters | patterns)
def test_any_expression_gives_json_or_is_refused(path):
    with suppress(UnsupportedError):
        value = evaluated(f"${{x{path}}}", [1, 1e308, 10**400, "a", None, {"a": [True, "1"]}])
        assert codec.parse(codec.encode(value)) == value


@st.composite
def written_clauses(draw):
    gap = draw(spaces)
    if draw(st.booleans()):
        operator, time = draw(st.sampled_from(["<", "<=", ">", ">="])), draw(st.integers(0, 10**17))
        return f"startTime{gap}{operator}{gap}{time}", Clause("e.created", operator, [time])
    values = draw(st.lists(jumbles("a AND OR IN ( ) , = ' * %"), min_size=1, max_size=3))
    listed = f"{gap},{gap}".join(f'"{value}"' for value in values)
    return f"workflowType IN{gap}({listed})", Clause("e.name", "IN", values)


@seeded
@given(written=st.lists(written_clauses(), max_size=4), joint=st.sampled_from([" AND ", " and "]))
def test_a_query_gives_the_clauses_that_were_written(written, joint):
    query = joint.join(text for text, _ in written)
    assert parse_query(query, WORKFLOW_FIELDS) == [clause for _, clause in written]


@seeded
@given(
    field=st.sampled_from([*WORKFLOW_FIELDS, "other"]),
    operator=st.sampled_from(["=", "!=", ">", " IN (", ":", "|"]),
    rest=jumbles("""RUNNING 1 - AND OR ) , " ' * = status= ASC |"""),
)
def test_any_query_or_sort_names_only_known_columns_or_is_refused(field, operator, rest):
    text, columns = field + operator + rest, {each.column for each in WORKFLOW_FIELDS.values()}
    with suppress(InvalidError):
        clauses = parse_query(text, WORKFLOW_FIELDS)
        assert clauses and all(each.column in columns and each.values for each in clauses)
    with suppress(InvalidError):
        assert {column for column, _ in parse_sort(text, WORKFLOW_FIELDS)} <= columns


UNITS = {
    "days": ["d", "day", "DAYS"],
    "hours": ["h", "hr", "hrs", "Hour", "hours"],
    "minutes": ["m", "min", "mins", "minute", "minutes"],
    "seconds": ["s", "sec", "secs", "second", "seconds"],
}


@seeded
@given(st.dictionaries(st.sampled_from(list(UNITS)), st.integers(0, 10**8), min_size=1), st.data())
def test_a_duration_is_the_sum_of_its_parts(parts, data):
    text = data.draw(spaces).join(
        f"{parts[unit]}{data.draw(spaces)}{data.draw(st.sampled_from(names))}"
        for unit, names in UNITS.items()
        if unit in parts
    )
    assert duration_seconds(text) == timedelta(**parts) // timedelta(seconds=1)


@seeded
@given(text=jumbles("1 0 - . d h m s ms days ²"))
def test_any_duration_fits_a_timer_or_is_refused(text):
    with suppress(InvalidError):
        assert 0 <= duration_seconds(text) * 1000 < 2**62


@seeded
@given(local=st.datetimes(), minutes=st.integers(-18 * 60, 18 * 60))
def test_a_date_is_read_in_its_zone(local, minutes):
    moment = local.replace(second=0, microsecond=0, tzinfo=timezone(timedelta(minutes=minutes)))
    text = f"{moment.date()} {moment:%H:%M} GMT{moment:%z}"
    since_epoch = moment - datetime.fromtimestamp(0, UTC)
    assert moment_ms(text) == since_epoch // timedelta(milliseconds=1)


@seeded
@given(
    day=st.sampled_from(["0000-01-01", "0001-01-01", "2024-02-29", "2025-02-29", "9999-12-31"]),
    time=st.sampled_from(["0:00", "23:59", "24:00"]),
    zone=st.timezone_keys() | jumbles("Europe / Oslo UTC GMT + - 99 : . __init__.py tzdata.zi"),
)
def test_any_date_fits_a_timer_or_is_refused(day, time, zone):
    with suppress(InvalidError):
        assert abs(moment_ms(f"{day} {time} {zone}")) < 2**62
