"""The SDK's `plan_execute`."""

import json

import pytest

from tests.support.agents import last_said
from tests.support.plans import op, plan, ref, step

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


async def test_a_planners_plan_is_carried_out_by_workers(program, mock):
    label = step("label", op("label_parcel", parcel=ref("find")), after=["find"])
    mock.script(json.dumps(plan(step("find", op("find_parcel", number=7)), label)))

    result = await program("plans.planned")

    assert result["output"]["result"] == "To Oslo"
    assert mock.requests[0]["messages"][0]["content"] == "Plan deliveries."
    for part in ("Send parcel 7", "Never on Sundays.", "find_parcel: Where a parcel is."):
        assert part in last_said(mock.requests[0])


async def test_a_static_plan_skips_the_planner_and_is_validated(program, mock):
    mock.script('{"text": "On its way"}')

    result = await program("plans.static", words=2)

    assert result["output"]["result"] == "passed"
    assert [last_said(each) for each in mock.requests] == ["Write a note.\n\nContext:\nTo Oslo"]


async def test_a_failed_validation_goes_to_the_fallback(program, mock):
    mock.script('{"text": "On its way"}', "Sent by hand")

    result = await program("plans.static", words=3)

    assert result["output"]["result"] == "Sent by hand"
    assert mock.requests[1]["messages"][0]["content"] == "Rescue deliveries."
    assert "The validation 'count_words' did not pass" in last_said(mock.requests[1])
