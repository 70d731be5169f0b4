import pytest
from playwright.async_api import expect

from tenuto.model.codec import iso_time
from tests.support.api import task
from tests.support.browser import PHONE, chromium, faults_of
from tests.support.forms import form_at, html_at
from tests.support.logins import lock, new_secret

NEW_YEAR_2100 = 4_102_444_800_000


async def save(server, name, cron="0 0 9 * * *", starts="report", **fields):
    schedule = {"name": name, "cronExpression": cron, "startWorkflowRequest": {"name": starts}}
    return await server.post("/scheduler/schedules", schedule | fields)


async def test_an_operator_pauses_and_resumes_a_schedule_and_a_viewer_only_looks(server):
    assert "No schedules yet" in await html_at(server, "/schedules")
    saved = await save(server, "a/<b>", scheduleStartTime=NEW_YEAR_2100)
    address, due = "/schedules/a%2F%3Cb%3E", iso_time(saved["nextRunTime"])
    listed = await html_at(server, "/schedules")
    assert f'href="{address}"' in listed and due in listed and "<b>" not in listed

    paused = await (await form_at(server, "/schedules")).press("Pause")
    assert paused.headers["Location"] == "/schedules"
    page = await html_at(server, address)
    assert "Paused by console" in page and due not in page
    resumed = await (await form_at(server, address)).press("Resume")
    assert resumed.headers["Location"] == address and due in await html_at(server, address)

    await server.get("/scheduler/admin/pause")
    listed = await html_at(server, "/schedules")
    assert "whole scheduler" in listed and "Active" not in listed and due not in listed

    await lock(server)
    server.http.headers["Authorization"] = f"Bearer {await new_secret(server, 'viewer')}"
    assert f"{address}/pause" not in await html_at(server, address)


@pytest.mark.full
async def test_a_phone_shows_every_section_local_times_and_firings_as_they_come(server):
    await server.post("/metadata/workflow", {"name": "report", "tasks": [task("write")]})
    await save(server, "daily", scheduleStartTime=NEW_YEAR_2100)
    async with chromium() as browser:
        context = await browser.new_context(**PHONE, timezone_id="Asia/Tokyo", locale="en-GB")
        faults, page = faults_of(context), await context.new_page()
        await page.goto(f"{server.url}/schedules")
        await expect(page.locator(".next")).to_contain_text("18:00")
        sections = await page.get_by_role("navigation", name="Sections").get_by_role("link").all()
        assert len(sections) == 7
        for section in sections:
            await expect(section).to_be_in_viewport(ratio=1)
        await page.get_by_role("button", name="Pause daily").click()
        await expect(page.get_by_role("button", name="Resume daily")).to_be_visible()

        await save(server, "broken", "* * * * * *", starts="missing")
        await save(server, "often", "* * * * * *")
        await expect(page.locator("#firings")).to_contain_text("Could not start")
        assert await page.evaluate("() => document.documentElement.scrollWidth") == 390
        await page.get_by_role("link", name="often").click()
        await expect(page.locator("#firings")).not_to_contain_text("Could not start")
        await page.locator("#firings a").last.click()
        await expect(page.get_by_role("heading", name="report")).to_be_visible()
        assert faults == []
