"""The system's Chromium, driven by Playwright, and kept off the network."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]

expect.set_options(timeout=20_000)


@asynccontextmanager
async def chromium():
    path = shutil.which("chromium")
    assert path, "These tests need `chromium` on PATH"
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=path, args=_OFFLINE) as browser,
    ):
        yield browser


@asynccontextmanager
async def open_page():
    """Any script error or breach of the page's policy fails the test."""
    async with chromium() as browser:
        context = await browser.new_context(**DESKTOP)
        faults = faults_of(context)
        yield await context.new_page()
        assert faults == []


def faults_of(context):
    """A list that grows with each script error and each breach of the content security policy."""
    faults = []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    context.on("console", note)
    context.on("weberror", lambda thrown: faults.append(str(thrown.error)))
    return faults


async def delay_network(page, milliseconds=150):
    """Each of the page's requests takes at least this long from now on."""
    session = await page.context.new_cdp_session(page)
    await session.send("Network.enable")
    limits = {"downloadThroughput": -1, "uploadThroughput": -1}
    await session.send(
        "Network.emulateNetworkConditions", {"offline": False, "latency": milliseconds} | limits
    )
