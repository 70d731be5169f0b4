from tests.support.commands import example, tenuto


async def test_the_researcher_answers_after_a_top_up():
    done = await tenuto(*example("budget"), "--input", "request=Why?", "--answer", "yes")
    assert "The budget of 'researcher' is used up" in done.stderr
    assert "librarian" in done.output["reply"]
