import pytest

from tenuto.cli.documents import read_definitions, read_object
from tenuto.model.errors import InvalidError

BOMB = "a0: &a0 text\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def written(tmp_path, name, text, encoding="utf-8"):
    (path := tmp_path / name).write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("word", ["no", "NO", "on", "12:30", "0123", "2026-03-01", "1_000", "="])
def test_a_bare_word_stays_text(tmp_path, word):
    assert read_object(written(tmp_path, "a.yaml", f"value: {word}")) == {"value": word}


def test_yaml_has_the_values_of_json_and_keys_are_text(tmp_path):
    text = "200: [1, -2.5, 1e3, .5, true, False, null, '7']\ntrue:\n---\n"
    values = [1, -2.5, 1000.0, 0.5, True, False, None, "7"]
    assert read_object(written(tmp_path, "a.YML", text)) == {"200": values, "true": None}


def test_an_anchor_can_be_merged_and_overridden(tmp_path):
    path = written(tmp_path, "a.yaml", "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")
    assert read_object(path)["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, name, encoding):
    assert read_object(written(tmp_path, name, '{"a":\r\n "é"}\r\n', encoding)) == {"a": "é"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{"a": 1, "a": 2}', "'a' is given twice"),
        ("a.yaml", "a: 1\na: 2", "line 2 column 1: The key 'a' is given twice"),
        ("a.yaml", "a:\n\tb: 1", "line 2 column 1"),
        ("a.yaml", "a: {{name}}", "Put quotes"),
        ("a.yaml", "a: !!binary aGk=", "JSON has nothing like"),
        ("a.yaml", "a: !!int many", "many"),
        ("a.yaml", "a: &a [*a]", "an alias holds itself"),
        pytest.param("a.yaml", BOMB, "aliases spelled out", id="aliases"),
        ("a.json", "\n", "empty"),
        ("a.yaml", "a:\xa01\nb: 2", "no-break space"),
        ("a.yaml", "# nothing", "empty"),
        ("a.yaml", "a: 1\n---\na: 2", "found 2"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, name, text, cause):
    with pytest.raises(InvalidError, match=f"(?s){name}: .*{cause}"):
        read_object(written(tmp_path, name, text))


def test_a_file_may_hold_several_definitions(tmp_path):
    text = "- {name: a, model: m}\n- agentConfig: {name: b}\n---\n{name: c, tasks: []}"
    found = read_definitions(written(tmp_path, "all.yaml", text))
    assert [each.title for each in found] == ["agent a", "agent b", "workflow c"]
