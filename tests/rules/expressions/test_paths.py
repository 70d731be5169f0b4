import pytest

from tenuto.model.codec import encode
from tenuto.rules.expressions import Template

PATHS = {
    "workflow.input.card-id": 17,
    "workflow.input['full name']": "Åsa",
    "workflow.input.größe": 2,
    "workflow.input.absent.deeper": None,
    "2nd-look.output.found": True,
    "$.shelf.output.since": 1900,
    '["shelf"].output.since': 1900,
    " shelf.output.since ": None,
    "not_run.output": None,
    "not_run.output[*]": [],
    "CPEWF_TASK_ID": "task-1",
    "PATH": None,
    "*.output.found": [True],
    "..year": [1815, 1922, 1964],
    "$..year.max()": 1964.0,
    "workflow.env.REGION": "north",
    "workflow.env.REGION.x": None,
    "workflow.env.DB.hosts[1]": "b",
    "workflow.env.PATH": None,
}
IN_OUTPUT = {
    "fines[1]": 2,
    "fines.[1]": 2,
    "fines[-1]": 7,
    "fines[3]": None,
    "fines[-4]": None,
    "fines[:2]": [6, 2],
    "fines[-1:]": [7],
    "fines[2, 0, 8]": [7, 6],
    "books[0].title[0]": None,
    "hours.*": [9, 4],
    "hours[*]": [9, 4],
    "hours['sat','sun']": {"sat": 4},
    "['hours','books'].mon": [9],
    "books[*].tags[0]": ["novel", "novel"],
    "books..due": [3, None],
    "books..[?(@.lent == true)].year": [1922],
    "hours[?(@.mon > 5)]": [{"mon": 9, "sat": 4}],
    "fines[?(@ > 5)]": [6, 7],
    "fines.length()": 3,
    "hours.size()": 2,
    "books[0].title.length()": None,
    "books[*].tags.length()": [1, 2, 0],
    "hours.keys()": ["mon", "sat"],
    "fines.first()": 6,
    "fines.last()": 7,
    "fines.sum()": 15.0,
    "fines.min()": 2.0,
    "fines.max()": 7.0,
    "fines.avg()": 5.0,
    "books[2].tags.sum()": None,
    "books[*].year.sum()": None,
}
FILTERS = {
    "@.year > 1900": [1922, 1964],
    "@.year <= 1815": [1815],
    "@.year > 2000": [],
    "@.year > 'text'": [],
    "@.year < $.shelf.output.since": [1815],
    "@.year == '1815.0'": [1815],
    "@.year == 'Emma'": [],
    "@.year === '1815'": [],
    "@.title != 'Emma'": [1922, 1964],
    r"@['title']=='O\'Hara'": [1964],
    "@.lent == true": [1922],
    "@.lent == 1": [],
    "@.due": [1922, 1964],
    "!@.due": [1815],
    "@.due == null": [1815, 1964],
    "@.year > 1950 || @.year > 1900 && @.lent == true": [1922, 1964],
    "(@.year > 1950 || @.year > 1900) && @.lent == true": [1922],
    "@.title =~ /em{2}./i": [1815],
    "@.title =~ /mm/": [],
    "@.title in ['Emma', 'Kim']": [1815],
    "@.title nin ['Emma']": [1922, 1964],
    "@.title contains 'ss'": [1922],
    "@.tags contains 'long'": [1922],
    "@.tags size 1": [1815],
    "@.tags empty false": [1815, 1922],
    "@.tags subsetof ['novel']": [1815, 1964],
    "@.tags anyof ['long', 'short']": [1922],
    "@.tags noneof ['long']": [1815, 1964],
    "@.tags.length() > 1": [1922],
}
CASES = (
    PATHS
    | {f"shelf.output.{path}": value for path, value in IN_OUTPUT.items()}
    | {f"shelf.output.books[?({test})].year": years for test, years in FILTERS.items()}
)


@pytest.mark.parametrize("path", CASES)
def test_path_gives(library, path):
    value, _ = Template(f"${{{path}}}").evaluate(library())
    assert encode(value) == encode(CASES[path])  # as JSON, where 1, 1.0 and true differ


@pytest.mark.parametrize("numbers", [[10**400], [1e308, 1e308]])
def test_a_sum_that_json_cannot_hold_is_null(library, numbers):
    assert Template("${workflow.input.n.sum()}").evaluate(library(n=numbers)) == (None, [])
