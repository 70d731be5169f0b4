import asyncio
import signal

from tests.support.api import eventually
from tests.support.refunds import Refunds
from tests.support.servers import TENUTO, ServerProcess, clean_environment, free_port


async def test_sigterm_loses_nothing_and_repeats_no_quick_call(db, mock):
    async with ServerProcess(db, mock.env) as server:
        refunds = Refunds(server, mock, call_seconds=lambda: 0.3, look_seconds=0.05)
        await refunds.deploy()
        async with refunds.packers():
            jobs = asyncio.gather(*(refunds.see_through(f"job-{n}") for n in range(5)))
            await eventually(lambda: len(refunds.made) >= 5)
            refunds.call_seconds = lambda: 0
            assert await server.halt(signal.SIGTERM) == 0
            await server.boot()
            await refunds.check(await jobs)
    assert refunds.repeats() == {}


async def test_a_second_server_on_the_same_file_is_refused(tmp_path):
    file = tmp_path / "one.db"
    async with ServerProcess(file) as first:
        second = await asyncio.create_subprocess_exec(
            *[*TENUTO, "serve", "--port", str(free_port()), "--db", str(file)],
            env=clean_environment(),
            stderr=asyncio.subprocess.PIPE,
        )
        _, complaint = await second.communicate()
        assert second.returncode != 0
        assert "in use by another Tenuto process" in " ".join(complaint.decode().split())
        assert await first.get("/health") == {"healthy": True}
