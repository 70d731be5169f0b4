"""A skill's directory through the SDK, whose workers run its script and read its file."""

import pytest

from tests.support.agents import results
from tests.support.mock import calls
from tests.support.skills import REVIEW

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


@pytest.fixture
def sdk(frameworks_sdk):
    """`skill` needs PyYAML, which the SDK does not bring."""
    return frameworks_sdk


@pytest.mark.parametrize("role", ["alone", "tool", "member"])
async def test_a_skill_runs(program, mock, tmp_path, role):
    for path, text in REVIEW.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    work = calls(
        ("review__count", {"command": "a b"}),
        ("review__read_skill_file", {"path": "references/style.md"}),
    )
    if role == "tool":
        mock.script(calls(("review", {"request": "Look"})), work, "Looked.", "Fine.")
    else:
        mock.script(work, "Fine.")
    result = await program("skills.review", path=str(tmp_path), role=role)
    assert (result["status"], result["output"]["result"]) == ("COMPLETED", "Fine.")
    informed = mock.requests[2 if role == "tool" else 1]
    instructions = "Review the code.\n\n[Skill Parameters]\nrounds: 1\ntone: dry"
    assert informed["messages"][0]["content"] == instructions
    assert results(informed) == [{"result": "2 words\n"}, {"result": "Short lines."}]
