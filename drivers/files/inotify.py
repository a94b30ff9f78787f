"""Linux's notices of changes in a folder. They make a hot folder prompt; its sweeps make it complete."""

import ctypes
import os
import struct
from collections.abc import Iterator
from contextlib import suppress

MODIFY, ATTRIB, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
OVERFLOW, IGNORED, IS_FOLDER = 0x4000, 0x8000, 0x40000000

_EVENT = struct.Struct("iIII")  # Watch, mask, cookie and the length of the name that follows: inotify(7).


class Inotify:
    """Where the kernel's limits refuse a watch, there are simply no notices."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._fd: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders: dict[int, str] = {}
        self._watches: dict[str, int] = {}

    def watch(self, folder: str) -> None:
        mask = MODIFY | ATTRIB | CLOSE_WRITE | MOVED_FROM | MOVED_TO | CREATE | DELETE
        if (watch := self._libc.inotify_add_watch(self._fd, os.fsencode(folder), mask)) >= 0:
            # The folder that had this name before would go on reporting under it.
            if (earlier := self._watches.get(folder, watch)) != watch and self._folders.get(
                earlier
            ) == folder:
                self._libc.inotify_rm_watch(self._fd, earlier)
                del self._folders[earlier]
            self._folders[watch], self._watches[folder] = folder, watch

    def notices(self) -> Iterator[tuple[str, str, int]]:
        """The folder, name and mask of each change since the last call."""
        data = b""
        with suppress(OSError):  # There is no more, or no inotify.
            while len(data) < 2**22:
                data += os.read(self._fd, 2**16)
        offset = 0
        while offset < len(data):
            watch, mask, _, length = _EVENT.unpack_from(data, offset)
            offset += _EVENT.size + length
            if mask & IGNORED:
                if self._watches.get(folder := self._folders.pop(watch, "")) == watch:
                    del self._watches[folder]
            elif watch in self._folders or mask & OVERFLOW:
                name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                yield self._folders.get(watch, ""), name, mask

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
