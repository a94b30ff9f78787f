"""Finds the files beneath a path, in natural order, and tells one version of a file from the next."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from inspectd.drivers.files.formats import is_stray


class Stamp(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int
    """Unlike the modification time, no copying program can preserve this."""


def stamp_of(path: str) -> Stamp | None:
    """None where there is nothing, or a pipe or device. A broken link has one, so that it is reported."""
    for follow in (True, False):
        try:
            status = os.stat(path, follow_symlinks=follow)  # noqa: PTH116 (Path would triple a scan's cost)
        except OSError:
            continue
        if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        break
    return None


def walk(root: str, entering: Callable[[str], None] | None = None) -> Iterator[str]:
    """Every file that is not stray, in no order. A folder that cannot be listed counts as a file."""
    folders, visited = [root], set()
    while folders:
        folder = folders.pop()
        try:
            status = os.stat(folder)  # noqa: PTH116
            if (status.st_dev, status.st_ino) in visited:  # Links can make a loop.
                continue
            visited.add((status.st_dev, status.st_ino))
            if entering:
                entering(folder)
            with os.scandir(folder) as entries:
                for entry in entries:
                    if is_stray(entry.name):
                        continue
                    if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                        folders.append(entry.path)
                    else:
                        yield entry.path
        except FileNotFoundError:
            continue
        except OSError:
            yield folder


def natural(path: str) -> tuple[str, ...]:
    """Sorts `frame2` before `frame10` in any letter case, and a folder's files before its sub-folders."""
    folder, _, name = path.rpartition("/")
    return _by_number(folder.replace("/", "\0")), folder, _by_number(name.rpartition(".")[0] or name), name


@lru_cache(maxsize=4)
def _by_number(name: str) -> str:
    """Each number is led by its length, so that it sorts as text."""
    return re.sub(r"\d+", lambda n: f"\1{len(str(int(n[0]))):03}{int(n[0])}", name.casefold())


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def beneath(path: str, root: str) -> bool:
    return path == root or path.startswith(root.rstrip("/") + "/")


def printable(text: str) -> str:
    """Valid Unicode, in which a name's bytes that are not UTF-8 appear as `\\xe9`."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
