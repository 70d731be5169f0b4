import re

import pytest

from tests.support.agents import config, ended, http, human, results, start
from tests.support.api import by_ref, eventually, task
from tests.support.forms import form_at, html_at
from tests.support.mock import calls
from tests.support.pauses import next_pause

MARKUP = "</textarea><script>alert(1)</script>"
ORDER = {
    "order": "1042",
    "amount": 40,
    "note": f"\n{MARKUP}\0\r\n",
    "tags": [],
    "gift": None,
    "x": "",
}
SHIPPING = {
    "type": "object",
    "properties": {
        "carrier": {"enum": ["dhl", 7]},
        "boxes": {"type": "integer", "minimum": 1},
        "insured": {"type": "boolean", "default": True},
        "remark": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
        "to": {"properties": {"post_code": {"type": "string"}}, "required": ["post_code"]},
    },
    "required": ["boxes"],
}


async def form_of(server, id):
    await next_pause(server, id)
    return await form_at(server, f"/inbox?run={id}")


async def answered(server, id, button, typed=None):
    """The run's status, once it has ended."""
    reply = await (await form_of(server, id)).press(button, typed)
    assert (reply.status, reply.headers.get("Location")) == (303, f"/inbox?run={id}"), reply.body
    return await ended(server, id)


async def refunding(server, mock, *arguments):
    mock.script(calls(*[("refund", each) for each in arguments]), "Done")
    return await start(server, config(http(mock, "refund", gated=True)))


def refunds(mock):
    return [call["body"] for call in mock.tool_calls]


async def test_an_approval_changes_no_argument_and_says_who_gave_it(server, mock):
    id = await refunding(server, mock, ORDER)
    pause = await next_pause(server, id)
    assert MARKUP not in await html_at(server, "/inbox")
    await answered(server, id, "Approve")
    assert refunds(mock) == [ORDER]
    settled = await server.get(f"/inbox/{pause['id']}")
    assert list(settled["answer"]["verdicts"].values()) == [{"approved": True}]
    assert "Approved by console" in await html_at(server, f"/inbox/{pause['id']}")
    assert "Nothing waits" in await html_at(server, "/inbox")


async def test_each_call_is_edited_or_rejected_on_its_own(server, mock):
    id = await refunding(server, mock, ORDER, {"amount": 5})
    pause = await next_pause(server, id)
    first = {"call0.decision": "approve", "amount": "20.5", "Other arguments": '{"rush": true}'}
    undecided = await (await form_of(server, id)).press("Send decisions", first)
    assert undecided.status == 400 and "refund: choose to approve or reject" in undecided.body
    second = {"call1.decision": "reject", "call1.reason": "Paid already"}
    await answered(server, id, "Send decisions", first | second)
    assert refunds(mock) == [ORDER | {"amount": 20.5, "rush": True}]
    assert results(mock.requests[1])[1]["feedback"] == "Paid already"
    card = await html_at(server, f"/inbox/{pause['id']}")
    assert re.search("Edited and approved.*>20.5<.*Rejected.*Partly approved", card, re.DOTALL)


@pytest.mark.parametrize(("button", "turns"), [("Reject", 2), ("Reject and end the run", 1)])
async def test_a_rejection_ends_the_run_only_if_it_says_so(server, mock, button, turns):
    note = {"Note for the agent": "Too late"}
    run = await answered(server, await refunding(server, mock, {"amount": 5}), button, note)
    assert "Too late" in str([run["output"], mock.requests])
    assert len(mock.requests) == turns and not mock.tool_calls


@pytest.mark.parametrize(("words", "outcome"), [("yes", "Approved by"), ("no", "Rejected by")])
async def test_a_card_says_what_an_answer_in_words_came_to(server, mock, words, outcome):
    id = await refunding(server, mock, {"amount": 5})
    pause = await next_pause(server, id)
    await server.post(f"/agent/{id}/respond", {"message": words})
    assert outcome in await html_at(server, f"/inbox/{pause['id']}")


async def test_a_late_answer_is_refused(server, mock):
    id = await refunding(server, mock, {})
    pause, form = await next_pause(server, id), await form_of(server, id)
    await server.call("DELETE", f"/workflow/{id}")
    assert (await form.press("Approve")).status == 409
    assert "Closed with no answer" in await html_at(server, f"/inbox/{pause['id']}")


@pytest.mark.parametrize(
    ("tool", "label"),
    [(human(), "Answer"), ({"name": "ask", "toolType": "pull_workflow_messages"}, "Message")],
)
async def test_words_reach_the_model_as_text(server, mock, tool, label):
    mock.script(calls(("ask", {"question": "Which order?"})), "Done")
    await answered(server, await start(server, config(tool)), "Send", {label: "1042"})
    assert "'response': '1042'" in str(results(mock.requests[1]))


@pytest.mark.parametrize(
    ("button", "status"), [("Approve", "COMPLETED"), ("Reject and fail the run", "FAILED")]
)
async def test_a_replacement_counts_only_with_an_approval(server, mock, button, status):
    mock.script("The secret is 7")
    guardrail = {"name": "hush", "guardrailType": "regex", "patterns": ["secret"]}
    id = await start(server, config(guardrails=[guardrail | {"onFail": "human"}]))
    run = await answered(server, id, button, {"Replacement": "No comment"})
    assert run["status"] == status
    assert ("No comment" in str(run.get("output"))) == (status == "COMPLETED")


async def test_the_next_speaker_is_chosen(server, mock):
    mock.script("Hello")
    members = [config(name=name, instructions=f"You are {name}") for name in ("ann", "bob")]
    id = await start(server, config(strategy="manual", agents=members, maxTurns=1))
    await answered(server, id, "Send", {"Selected": '"bob"'})
    assert "You are bob" in mock.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize(("button", "turns"), [("Top up", 3), ("Refuse and fail the run", 1)])
async def test_a_budget_is_topped_up_or_not(server, mock, button, turns):
    mock.script(calls(("pay", {})), calls(("pay", {})), "Paid")
    budget = {"maxModelCalls": 1, "onLimit": "ask"}
    id = await start(server, config(http(mock, "pay"), budget=budget))
    await answered(server, id, button, {"More model calls": "2"})
    assert len(mock.requests) == turns


@pytest.mark.parametrize(
    ("button", "charges", "told"),
    [
        ("It happened", 1, "receipt"),
        ("It did not: call again", 2, "fresh"),
        ("It did not: go on without", 1, "did not happen"),
    ],
)
async def test_an_unknown_outcome_is_settled(server, mock, button, charges, told):
    def hang_up(request):
        mock.tools["charge"] = lambda _: {"fresh": True}
        request.transport.abort()
        return {}

    mock.script(calls(("charge", {"euros": 5})), "Done")
    mock.tools["charge"] = hang_up
    id = await start(server, config(http(mock, "charge") | {"onUnknownOutcome": "ask"}))
    await answered(server, id, button, {"Result": '{"receipt": 7}'})
    assert len(mock.tool_calls) == charges and told in str(results(mock.requests[1]))


@pytest.mark.parametrize(
    ("schema", "typed", "output"),
    [
        (None, {"Answer": "7", "Other output": '{"n": 7}'}, {"response": "7", "n": 7}),
        ({"type": "boolean"}, {"Answer": "false"}, {"response": False}),
        ({"type": "object"}, {"Answer": '{"n": 7}'}, {"n": 7}),
        (SHIPPING, {"Boxes": "2"}, {"boxes": 2, "insured": True}),
        (
            SHIPPING,
            {"Boxes": "1", "Carrier": "7", "Insured": "false", "To: Post code": "01234"},
            {"boxes": 1, "carrier": 7, "insured": False, "to": {"post_code": "01234"}},
        ),
    ],
)
async def test_a_human_tasks_form_follows_its_schema(server, schema, typed, output):
    id = await server.start([task("ask", "HUMAN", {"responseSchema": schema})])
    assert (await (await form_of(server, id)).press("Send", typed)).status == 303
    assert by_ref(await server.ended(id))["ask"]["outputData"] == output


async def test_a_refused_answer_names_its_field_and_leaves_the_pause_open(server):
    id = await server.start([task("ask", "HUMAN", {"responseSchema": SHIPPING})])
    form = await form_of(server, id)
    for boxes, cause in [
        ("", "Boxes: this is required"),
        ("two", "not a number"),
        ("0", "Boxes: 0 is less"),
    ]:
        reply = await form.press("Send", {"Boxes": boxes})
        assert reply.status == 400 and cause in reply.body
    assert (await form.press("Send", {"Boxes": "1"})).status == 303


async def test_pauses_are_paged_and_an_odd_schema_spoils_no_page(server):
    odd = {"properties": {"a": True, "b": {"type": [{}], "enum": 3, "title": 4}}, "required": "a"}
    for _ in range(21):
        await server.start([task("ask", "HUMAN", {"responseSchema": odd})])

    async def all_wait():
        return (await server.get("/inbox"))["totalHits"] == 21

    await eventually(all_wait)
    first, second = await html_at(server, "/inbox"), await html_at(server, "/inbox?start=20")
    assert (first.count("<article"), second.count("<article")) == (20, 1)
    assert "/inbox?start=20" in first
