"""The limit on a process's open files."""

import resource
from contextlib import suppress

_MOST_OPEN_FILES = 1 << 20


def allow_many_connections() -> None:
    """Each model call, long poll and stream holds a socket, and the usual limit is 1024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):  # a system may allow less than it reports
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
