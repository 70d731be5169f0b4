"""Virtual environments for outside packages that must not share ours, or each other's.

    python = environment("a2a-sdk-1")  # has what tests/environments/a2a-sdk-1.txt pins

Each is built once, in the user's cache, and again when its pins or the interpreter change.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

PINS = Path(__file__).parents[1] / "environments"


def environment(name):
    """The path of its Python, beside its other commands. It blocks while any process builds it."""
    pins = PINS / f"{name}.txt"
    interpreter = Path(sys.executable).resolve()
    digest = hashlib.sha256(pins.read_bytes() + f"{interpreter} {sys.version}".encode())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tenuto")
    home = cache / "environments" / f"{name}-{digest.hexdigest()[:12]}"
    python, built = home / "bin" / "python", home / "built"
    home.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{home}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Scripts hold their own path, so it is built in place and marked once it is whole.
        if not built.exists():
            _uv("venv", "--clear", "--no-project", "--python", interpreter, home)
            _uv("pip", "sync", "--python", python, pins)
            built.touch()
    return python


def _uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)
