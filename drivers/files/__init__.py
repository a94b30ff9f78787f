"""The `files` driver: images, stacks and videos, from a file, a folder or a hot folder."""

from inspectd.drivers.files.driver import FilesSettings

__all__ = ["FilesSettings"]
