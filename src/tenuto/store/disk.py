"""Making what was written outlast a power cut."""

import errno
import fcntl
import os
from pathlib import Path


def sync(path: Path) -> None:
    """A file's content, or a folder's names. On macOS, fsync stops at the drive's cache."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
            try:
                fcntl.fcntl(descriptor, full_sync)
            except OSError as error:  # some file systems offer only fsync
                if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                    raise
    finally:
        os.close(descriptor)
