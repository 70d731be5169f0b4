import sys

from tests.support.commands import EXAMPLES, execute
from tests.support.servers import clean_environment


async def test_the_stall_is_explained(server):
    env = clean_environment(CONDUCTOR_SERVER_URL=f"{server.url}/api")
    done = await execute(sys.executable, EXAMPLES / "why" / "stall.py", env=env)
    assert "but someone polls it in the domain 'blue'" in done.stdout, done.stderr
