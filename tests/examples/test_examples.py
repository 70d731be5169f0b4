from tenuto import AgentSearch, Tenuto
from tests.support.api import by_ref
from tests.support.commands import example, tenuto

REFUND = [*example("human_in_the_loop"), "--input", "request=My teapot is broken"]


async def test_basic():
    done = await tenuto(*example("basic"), "--input", "question=Why is the sky blue?")
    assert "Why is the sky blue?" in done.output["answer"]
    assert done.stderr.count("a built-in scripted model") == 1


async def test_an_approved_refund_is_paid_after_the_question():
    done = await tenuto(*REFUND, "--answer", "yes")
    assert "Refunded 40.00 euros for order A-1042" in done.output["reply"]
    steps = [
        "turn 1",
        "? Approve issue_refund(",
        "> yes",
        "calls issue_refund",
        "returned",
        "turn 2",
    ]
    places = [done.stderr.index(step) for step in steps]
    assert places == sorted(places)


async def test_a_rejected_refund_is_not_paid():
    done = await tenuto(*REFUND, "--answer", "no")
    assert done.output["finishReason"] == "rejected"
    assert "calls issue_refund" not in done.stderr


async def test_a_request_that_needs_no_refund_asks_nobody(mock):
    mock.script("We open at nine.")
    done = await tenuto(*REFUND, "--model", "openai/any", env=mock.env)
    assert (done.output["reply"], done.output["state"]) == ("We open at nine.", "completed")
    assert "scripted" not in done.stderr


async def test_multi_agent():
    output = (await tenuto(*example("multi_agent"), "--input", "idea=tea")).output
    assert "case for: tea" in output["for"] and "case against: tea" in output["against"]


async def test_cancel_ends_a_run_in_the_middle_of_a_tool_call(db):
    inputs = ["--input", "topic=tea", "--input", "seconds:=2"]
    done = await tenuto(*example("cancel"), *inputs, "--db", db)
    assert done.output == {"found": None}
    assert "agent (AGENT) CANCELED" in done.stderr
    async with Tenuto(db) as t:
        [found] = (await t.agents.search(AgentSearch())).results
        run = await t.get(found["executionId"])
    assert run["status"] == "TERMINATED"
    assert by_ref(run)["call_1_0"]["status"] == "CANCELED"
