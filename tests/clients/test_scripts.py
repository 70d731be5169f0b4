"""Scripts in real child processes."""

import asyncio
import sys
from subprocess import PIPE

import pytest

from tenuto.clients.scripts import Scripts
from tenuto.clients.scripts.pool import QUICK_LANE, SLOW_LANE
from tenuto.model.scripts import ScriptError, ScriptTimeoutError

ENDLESS = "while (true) {}"


@pytest.fixture
async def scripts():
    pool = Scripts(seconds=60)
    yield pool
    await pool.close()


async def test_javascript_gives_its_last_statement_and_leaves_nothing_behind(scripts):
    source = "var seen = $.a * 2 ** 40; console.log(seen); ({seen, text: $.text})"
    text = "é\t😀\n\0'); throw 1; //"
    assert await scripts.javascript(source, {"a": 1, "text": text}) == {"seen": 2**40, "text": text}
    assert await scripts.javascript("typeof seen", {}) == "undefined"
    assert await scripts.javascript("$.missing", {}) is None


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("$.a.b", "TypeError"),
        ("[1].get(1)", "index 1 is outside"),
        ("new Date(0).toLocaleTimeString('en-GB', {timeZone: 'Asia/Tokyo'})", "timeZone.*Intl"),
        ("new Date(0).toLocaleDateString(undefined, {month: 'long'})", "toLocaleDateString"),
        ("1234.5.toLocaleString('de-DE')", "toLocaleString cannot take a locale"),
        ("'a2'.localeCompare('a10', undefined, {numeric: true})", "localeCompare"),
        ("throw new Error('no stock')", "no stock"),
        ("require('fs')", "require is not defined"),
        ("new Uint8Array(1e9)", "out of memory"),
        ("(function f() { f() })()", "stack"),
        ("'x'.repeat(9e6)", "larger than"),
        ("let a = []; for (let i = 0; i < 200; i++) a = [a]; a", "nested"),
    ],
)
async def test_javascript_fails_with_its_reason(scripts, source, reason):
    with pytest.raises(ScriptError, match=reason):
        await scripts.javascript(source, {})
    assert await scripts.javascript("1 + 1", {}) == 2


async def test_big_integers_keep_their_digits_or_fail(scripts):
    big = 2**53 + 1
    data = {"id": big, "small": 2**53 - 1, "real": 1e22}
    source = "[$, 'n' + $.id, JSON.stringify([$.id]), $.id + 2n, $.small - 1]"
    expected = [data, f"n{big}", f"[{big}]", big + 2, 2**53 - 2]
    assert await scripts.javascript(source, data) == expected
    assert await scripts.jq("., (.id | tostring), .small - 1", data) == [data, str(big), 2**53 - 2]
    with pytest.raises(ScriptError, match=r"(?i)bigint"):
        await scripts.javascript("$.id + 2", data)
    with pytest.raises(ScriptError, match="may be rounded"):
        await scripts.jq(".id + 2", data)


async def test_java_methods_hide_no_data(scripts):
    assert await scripts.javascript("[$.size ?? 'M', $.get('a')]", {"a": 1}) == ["M", 1]
    source = "var keys = []; for (var k in $) keys.push(k); [keys, $.size, $.rows.size()]"
    assert await scripts.javascript(source, {"size": "L", "rows": []}) == [["size", "rows"], "L", 0]


async def test_a_syntax_check_runs_nothing(scripts):
    await scripts.check_javascript(ENDLESS)
    with pytest.raises(ScriptError, match="SyntaxError"):
        await scripts.check_javascript("if (")


async def test_jq_reads_only_its_input(scripts, monkeypatch, tmp_path):
    monkeypatch.setenv("CONDUCTOR_SECRET_KEY", "hidden")
    assert await scripts.jq(".a[], env, $ENV # all", {"a": [1, "é"]}) == [1, "é", {}, {}]
    (tmp_path / "data.json").write_text("1")
    with pytest.raises(ScriptError, match="unexpected import"):
        await scripts.jq(f'import "data" as $d {{search: "{tmp_path}"}}; $d', {})


@pytest.mark.parametrize(
    ("query", "reason"),
    [(".[", "syntax error"), ('repeat("x" * 1e6)', "larger than"), ('"x" * 1e9', "memory")],
)
async def test_jq_fails_with_its_reason(scripts, query, reason):
    with pytest.raises(ScriptError, match=reason):
        await scripts.jq(query, {})
    assert await scripts.jq("empty", {}) == []


async def test_search_gives_a_verdict_for_each_pattern(scripts):
    assert await scripts.search([r"\d+", "^b", "(?i)A"], "a 12") == [True, False, True]


async def test_every_language_is_stopped_at_the_time_limit():
    scripts = Scripts(seconds=0.4)
    outcomes = await asyncio.gather(
        scripts.javascript(ENDLESS, {}),
        scripts.jq("def f: f; f", {}),
        scripts.search(["(a+)+$"], "a" * 60 + "!"),
        return_exceptions=True,
    )
    assert [type(outcome) for outcome in outcomes] == [ScriptTimeoutError] * 3


@pytest.mark.full
async def test_stuck_scripts_hold_up_no_other(scripts):
    stuck = [
        asyncio.create_task(scripts.javascript(ENDLESS, {}, owner=f"run {n % 6}"))
        for n in range(2 * (QUICK_LANE + SLOW_LANE))
    ]
    await asyncio.sleep(0)
    for n in range(5):
        assert await scripts.javascript("$.n", {"n": n}, owner="other") == n
    assert not any(task.done() for task in stuck)
    for task in stuck:
        task.cancel()
    await asyncio.wait(stuck)


async def test_a_child_that_died_while_idle_is_replaced(scripts):
    await scripts.javascript("1", {})
    scripts._idle[0].kill()
    assert await scripts.javascript("2", {}) == 2


@pytest.mark.full
async def test_children_end_without_their_parent():
    parent = f"""
import asyncio, os
from tenuto.clients.scripts import Scripts
async def main():
    scripts = Scripts(seconds=2)
    await asyncio.gather(scripts.jq(".", 1), scripts.jq(".", 1))
    print(*(child._process.pid for child in scripts._idle), flush=True)
    await asyncio.wait([asyncio.create_task(scripts.javascript({ENDLESS!r}, {{}}))], timeout=0.1)
    os._exit(0)
asyncio.run(main())
"""
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", parent, stdout=PIPE)
    children = (await process.communicate())[0].split()
    assert len(children) == 2
    while await running(b",".join(children).decode()):
        await asyncio.sleep(0.1)


async def running(pids):
    ps = await asyncio.create_subprocess_exec("ps", "-o", "stat=", "-p", pids, stdout=PIPE)
    return [state for state in (await ps.communicate())[0].split() if not state.startswith(b"Z")]
