import json

from tests.support.agents import ended
from tests.support.commands import EXAMPLES, tenuto


async def test_the_changed_greeter_fails_its_recording(server, tmp_path):
    request = json.loads((EXAMPLES / "replay/start.json").read_text())
    id = (await server.post("/agent/start", request))["executionId"]
    await ended(server, id)
    file = tmp_path / "run.json"
    file.write_text((await tenuto("export", id, "--server", f"{server.url}/api")).stdout)
    done = await tenuto("replay", file, "--agent", EXAMPLES / "replay/changed.json")
    assert done.code == 1
    assert '+        "message": "Greet the guest in French.",' in done.stdout.splitlines()
