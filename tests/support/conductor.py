"""The real Conductor server, on loopback, with a database of its own.

    with Conductor(*LEAVES_AGENT_TASKS) as conductor:
        async with conductor.client() as api:
            await api.ended(await api.start([task("pause", "NOOP")]))

Maven fetches the jar into the user's cache once, unless CONDUCTOR_JAR names one. It needs Java 21
or later: JAVA_HOME's, or else the newest under /usr/lib/jvm.
"""

import http.client
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.api import Api
from tests.support.servers import free_port

VERSION = "3.32.1"
START_SECONDS = 240

# Conductor runs AGENT tasks itself unless all of its AI features are off, its runtime included.
LEAVES_AGENT_TASKS = ["--conductor.integrations.ai.enabled=false"]

# Its cloud libraries would otherwise look for a metadata service.
_NO_CLOUD = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
_QUICK_TO_START = ("-Xmx1g", "-XX:TieredStopAtLevel=1")


class Conductor:
    """Slow to start, so share one. It blocks: in a coroutine, use `asyncio.to_thread`.

    `flags` are Spring properties. The model `litellm/NAME` is served by the Mock at `model_url`.
    """

    def __init__(self, *flags, model_url=None, env=None, jvm_options=_QUICK_TO_START):
        self._jvm_options = jvm_options
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        model_url = model_url or f"{self.url}/no-model"
        self._flags = [
            "--server.address=127.0.0.1",
            f"--server.port={self.port}",
            f"--conductor.ai.litellm.base-url={model_url}",
            "--conductor.ai.litellm.api-key=none",
            *flags,
        ]
        # Any workflow can read the server's environment, so it inherits none.
        self._env = {"PATH": "/usr/bin", "OLLAMA_HOST": model_url, **_NO_CLOUD, **(env or {})}

    def __enter__(self):
        command = [_java(), *self._jvm_options, "-jar", fetched_jar(), *self._flags]
        self.folder = Path(tempfile.mkdtemp(prefix="tenuto-conductor-"))
        self.log = self.folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self._env | {"HOME": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            self._wait_until_healthy()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def client(self):
        return ConductorApi(self.url)

    def _wait_until_healthy(self):
        deadline = time.monotonic() + START_SECONDS
        while not self._healthy():
            starting = self.process.poll() is None and time.monotonic() < deadline
            assert starting, f"Conductor did not start:\n{self.log.read_text()[-4000:]}"
            time.sleep(0.25)

    def _healthy(self):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)) as connection:
            try:
                connection.request("GET", "/health")
                return connection.getresponse().status == 200
            except OSError:
                return False


class ConductorApi(Api):
    """On leaving, it ends the workflows it started, so the next test finds none of their tasks."""

    def __init__(self, url):
        super().__init__(url)
        self._started = []

    async def start(self, tasks, input=None, **definition):
        workflow = {"name": "test", "tasks": tasks, **definition}
        request = {"name": workflow["name"], "workflowDef": workflow, "input": input or {}}
        self._started.append(id := await self.post("/workflow", request))
        return id

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        async with self.http:
            for id in self._started:
                if (await self.workflow(id))["status"] == "RUNNING":
                    await self.send("DELETE", f"/workflow/{id}")


def fetched_jar():
    if given := os.environ.get("CONDUCTOR_JAR"):
        return Path(given).resolve(strict=True)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tenuto")
    jar = cache / f"conductor-server-{VERSION}-boot.jar"
    if not jar.exists():
        cache.mkdir(parents=True, exist_ok=True)
        artifact = f"-Dartifact=org.conductoross:conductor-server:{VERSION}:jar:boot"
        # By way of a folder, so that an interrupted copy is never taken for the jar.
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            fetch = ["mvn", "--quiet", "dependency:copy", artifact, f"-DoutputDirectory={folder}"]
            subprocess.run(fetch, cwd=folder, check=True)
            Path(folder, jar.name).rename(jar)
    return jar


def _java():
    given = os.environ.get("JAVA_HOME")
    homes = [Path(given)] if given else [f.parent for f in Path("/usr/lib/jvm").glob("*/release")]
    home = max(homes, key=_major_version, default=None)
    assert home and _major_version(home) >= 21, "Conductor needs JAVA_HOME to be Java 21 or later"
    return home / "bin" / "java"


def _major_version(home):
    return int(re.search(r'JAVA_VERSION="(\d+)', (home / "release").read_text())[1])
