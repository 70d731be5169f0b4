"""A throwaway PostgreSQL cluster on loopback, made from the installed binaries."""

import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.servers import free_port

USER, PASSWORD = "tenuto", "open-sesame"


class Cluster:
    """Its methods block: from a coroutine, call the slow ones through `asyncio.to_thread`."""

    def __init__(self):
        self.port = free_port()
        self._bin = _binaries()
        self._numbers = itertools.count(1)
        # PostgreSQL refuses to run as root.
        self._owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="tenuto-postgres-"))
        self.data, password = self.folder / "data", self.folder / "password"
        password.write_text(PASSWORD)
        if self._owner:
            for path in (self.folder, password):
                os.chown(path, self._owner.pw_uid, self._owner.pw_gid)
        access = ["--username", USER, "--pwfile", password, "--auth", "scram-sha-256"]
        self._run("initdb", "--no-sync", "--encoding", "UTF8", "--locale", "C.UTF-8", *access)
        with (self.data / "postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '127.0.0.1'\nport = {self.port}\nunix_socket_directories = ''"
            )
        self.start()
        return self

    def __exit__(self, *_):
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    @property
    def pid(self):
        return int((self.data / "postmaster.pid").read_text().split()[0])

    def start(self):
        self._run("pg_ctl", "start", "--log", self.folder / "log")

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash: the next start has to recover."""
        self._run("pg_ctl", "stop", "--mode", mode)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def fresh_database(self):
        """The URL of a new, empty database."""
        name = f"test{next(self._numbers)}"
        self.sql(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, url, statement):
        """What a statement returns, as text with a line per row."""
        return self._run("psql", "--no-psqlrc", "-Atq", "--command", statement, url).strip()

    def _run(self, program, *arguments):
        owner = self._owner
        done = subprocess.run(
            [self._bin / program, *arguments],
            env={"PGDATA": str(self.data)},
            cwd=self.folder,
            capture_output=True,
            text=True,
            **({"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []} if owner else {}),
        )
        assert done.returncode == 0, f"{program} failed: {done.stdout}{done.stderr}"
        return done.stdout


def _binaries():
    """Debian keeps the server's programs off the PATH, in a folder per version."""
    if found := shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    ):
        return Path(found).resolve().parent
    assert shutil.which("pg_config"), "These tests need PostgreSQL's server to be installed"
    return Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
