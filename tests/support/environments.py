"""Virtual environments for outside packages that must not share ours, or each other's.

    python = environment("a2a-sdk-1")  # has what tests/environments/a2a-sdk-1.txt pins
    packages = node_modules("conductor-javascript")  # from that directory's package-lock.json

Each is built once, in the user's cache, and again when its pins or the interpreter change.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

PINS = Path(__file__).parents[1] / "environments"


def environment(name, folder=PINS):
    """The path of its Python, beside its other commands. It blocks while any process builds it."""
    pins = folder / f"{name}.txt"
    interpreter = Path(sys.executable).resolve()

    def build(home):
        _uv("venv", "--clear", "--no-project", "--python", interpreter, home)
        _uv("pip", "sync", "--python", home / "bin" / "python", pins)

    recipe = pins.read_bytes() + f"{interpreter} {sys.version}".encode()
    return _cached(name, recipe, build) / "bin" / "python"


def node_modules(name, folder=PINS):
    """The path of its installed packages."""

    def build(home):
        shutil.copytree(folder / name, home, dirs_exist_ok=True)
        quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
        command = ["npm", "ci", "--legacy-peer-deps", "--ignore-scripts", *quiet]
        subprocess.run(command, cwd=home, check=True)

    recipe = (folder / name / "package-lock.json").read_bytes()
    return _cached(name, recipe, build) / "node_modules"


def conda_package(name, version):
    """The folder of its programs, from conda-forge. It needs micromamba."""

    def build(home):
        shutil.rmtree(home, ignore_errors=True)
        source = ["--override-channels", "--channel", "conda-forge", f"{name}={version}"]
        subprocess.run(["micromamba", "create", "-qy", "--prefix", home, *source], check=True)

    return _cached(name, version.encode(), build) / "bin"


def _cached(name, recipe, build):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tenuto")
    home = cache / "environments" / f"{name}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    home.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{home}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Scripts hold their own path, so it is built in place and marked once it is whole.
        if not (home / "built").exists():
            build(home)
            (home / "built").touch()
    return home


def _uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)
