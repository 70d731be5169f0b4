"""Running commands as a user would, and the examples to run them on."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from tests.support.servers import TENUTO, clean_environment

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        """The JSON that a successful command printed."""
        assert self.code == 0, self.stderr
        return json.loads(self.stdout)

    @property
    def error(self):
        """The last line of a command that failed cleanly."""
        assert self.code == 1 and "Traceback" not in self.stderr, self.stderr
        return self.stderr.splitlines()[-1]


async def execute(*command, **options):
    process = await asyncio.create_subprocess_exec(
        *map(str, command), stdin=DEVNULL, stdout=PIPE, stderr=PIPE, **options
    )
    try:
        stdout, stderr = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    return Outcome(process.returncode, stdout.decode(), stderr.decode())


async def tenuto(*arguments, env=None, cwd=None):
    return await execute(*TENUTO, *arguments, env=clean_environment(**(env or {})), cwd=cwd)


def example(name, under=EXAMPLES):
    """The arguments that run an example with all of its agents and functions."""
    workflow = under / name / "workflow.json"
    agents = [f"--agent={path}" for path in workflow.parent.glob("*.json") if path != workflow]
    workers = [f"--workers={path}" for path in workflow.parent.glob("*.py")]
    return ["run", str(workflow), *agents, *workers]
