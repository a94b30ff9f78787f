"""A real file system of a few megabytes, mounted in a namespace of the process's own."""

import os
import shutil
import subprocess
from contextlib import suppress

UNSHARE = ["unshare", "--map-root-user", "--mount"]


def available():
    probe = [*UNSHARE, "mount", "-t", "tmpfs", "probe", "/mnt"]
    return bool(shutil.which("unshare")) and subprocess.run(probe, capture_output=True).returncode == 0


def mount(folder, megabytes):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "small", folder], check=True)
    return folder


def fill(disk, leave=0):
    """Take all the free space but `leave` bytes, as another program would."""
    with (disk / "filler").open("ab") as filler, suppress(OSError):
        os.posix_fallocate(filler.fileno(), filler.tell(), shutil.disk_usage(disk).free - leave)


def empty(disk):
    (disk / "filler").unlink()
