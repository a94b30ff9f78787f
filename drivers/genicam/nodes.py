"""A camera's settings, with errors that name the node and what it allows."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from genicam import genapi, gentl

from inspectd.errors import SettingsError, SourceError
from inspectd.settings import choices

Value = bool | int | float | str

VENDOR_ERRORS = (gentl.GenericException, genapi.GenericException)
"""The two libraries' exceptions share no base class."""


@contextmanager
def vendor_errors(meaning: str = "the camera does not answer") -> Iterator[None]:
    try:
        yield
    except VENDOR_ERRORS as error:
        raise SourceError(f"{meaning}: {error}") from None


class Nodes:
    """Looks each node up anew: one that is kept past its device crashes the process when it is read."""

    def __init__(self, acquirer: Any) -> None:
        self._acquirer = acquirer

    def __contains__(self, name: str) -> bool:
        with vendor_errors():
            node = self._find(name)
            return node is not None and bool(genapi.is_implemented(node))

    def writable(self, name: str) -> bool:
        with vendor_errors():
            return name in self and bool(genapi.is_writable(self._find(name)))

    def get(self, name: str, default: Any = None) -> Any:
        """The value that the camera holds now, whatever is cached."""
        with vendor_errors():
            node = self._find(name)
            return node.get_value(False, True) if node is not None and genapi.is_readable(node) else default

    def code(self, name: str) -> int:
        """The number behind an enumeration's value."""
        with vendor_errors():
            return int(self._require(name).get_int_value())

    def entries(self, name: str) -> tuple[str, ...]:
        """The values that an enumeration offers now; none if the camera lacks it."""
        with vendor_errors():
            node = self._find(name)
            offered = isinstance(node, genapi.IEnumeration) and genapi.is_available(node)
            return tuple(node.symbolics) if offered else ()

    def set(self, name: str, value: Value) -> None:
        """Write a node. A command is run by `True`."""
        with vendor_errors():
            node = self._require(name)
            if not genapi.is_writable(node):
                if self.get(name) == value:
                    return
                raise SettingsError(f"node {name} is read-only, or another node's value locks it")
            try:
                _write(node, value)
            except (
                TypeError,
                OverflowError,
                genapi.OutOfRangeException,
                genapi.InvalidArgumentException,
                gentl.InvalidParameterException,
                gentl.InvalidValueException,
            ):
                raise SettingsError(f"node {name} cannot be `{value}`; {_allowed(node, value)}") from None

    def prefer(self, name: str, value: Value) -> None:
        """Write a node that not every camera has."""
        if self.writable(name) and (not isinstance(value, str) or value in self.entries(name)):
            self.set(name, value)

    def _find(self, name: str) -> Any:
        if not self._acquirer.is_valid():
            raise SourceError("the camera is closed")
        try:
            return self._acquirer.remote_device.node_map.get_node(name)
        except genapi.LogicalErrorException:
            return None

    def _require(self, name: str) -> Any:
        if (node := self._find(name)) is not None:
            return node
        known = [n.node.name for n in self._acquirer.remote_device.node_map.nodes if n.node.is_feature()]
        close = difflib.get_close_matches(name, known, n=5, cutoff=0.5)
        hint = f"the closest are: {', '.join(close)}" if close else "`inspectd cameras --nodes` lists them"
        raise SettingsError(f"the camera has no node {name}; {hint}")

    def table(self) -> list[tuple[str, str, str]]:
        """Each setting and reading: its name, its value, and what it allows."""
        with vendor_errors():
            return sorted(
                (n.node.name, n.to_string(), _allowed(n, "") if genapi.is_writable(n) else "read-only")
                for n in self._acquirer.remote_device.node_map.nodes
                if isinstance(n, _SETTINGS) and n.node.is_feature() and genapi.is_readable(n)
            )


_SETTINGS = (genapi.IEnumeration, genapi.IInteger, genapi.IFloat, genapi.IBoolean, genapi.IString)


def _write(node: Any, value: Value) -> None:
    number = isinstance(value, int | float) and not isinstance(value, bool)
    match node:
        case genapi.ICommand() if value is True:
            node.execute()
        case genapi.IEnumeration() if value in node.symbolics:
            node.value = value
        case genapi.IBoolean() if value in (False, True):
            node.value = bool(value)
        case genapi.IInteger() if number and float(value).is_integer():
            node.value = int(value)
        case genapi.IFloat() if number and node.min <= value <= node.max:
            node.value = float(value)
        case genapi.IString() if isinstance(value, str):
            node.value = value
        case _:
            raise TypeError


def _allowed(node: Any, value: Value) -> str:
    match node:
        case genapi.IEnumeration():
            return choices(str(value), node.symbolics)
        case genapi.IInteger():
            steps = f" in steps of {node.inc}" if node.inc > 1 else ""
            return f"expected a whole number from {node.min} to {node.max}{steps}"
        case genapi.IFloat():
            return f"expected a number from {node.min:.10g} to {node.max:.10g} {node.unit}".rstrip()
        case genapi.IBoolean():
            return "expected true or false"
        case genapi.ICommand():
            return "expected true, which runs this command"
    return "expected text" if isinstance(node, genapi.IString) else "it holds no setting"
