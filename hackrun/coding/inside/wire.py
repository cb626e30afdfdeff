"""Carries values between a solution and its tests, a line for each part.

A value arrives as a built-in type whatever class it had, so no method of the solution's comes along. Pickle and
marshal are not safe to read from a cheat, and importing json would double the cost of an execution.
"""

from __future__ import annotations

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_CONSTANTS = {"None": None, "True": True, "False": False}
_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_VIEWS: dict[str, Callable[[list[Any]], object]] = {
    "builtins.dict_keys": lambda items: dict.fromkeys(items).keys(),
    "builtins.dict_items": lambda items: dict(items).items(),
}
# Classes of the standard library that are rebuilt from these arguments.
_REBUILT: dict[str, Callable[[Any], list[Any]]] = {
    "builtins.complex": lambda value: [value.real, value.imag],
    "builtins.range": lambda value: [value.start, value.stop, value.step],
    "builtins.bytearray": lambda value: [bytes(value)],
    "collections.deque": lambda value: [list(value)],
    "collections.Counter": lambda value: [dict(value)],
    "pathlib.PosixPath": lambda value: [str(value)],
    "decimal.Decimal": lambda value: [str(value)],
    "fractions.Fraction": lambda value: [value.numerator, value.denominator],
    "datetime.date": lambda value: [value.year, value.month, value.day],
    "datetime.datetime": lambda value: [*value.timetuple()[:6], value.microsecond],
    "datetime.timedelta": lambda value: [value.days, value.seconds, value.microseconds],
}


class Wire:
    """Any other object stays with the solution, and travels as the number that `number_of` gives it."""

    def __init__(self, channel: int, number_of: Callable[[Any], int], object_of: Callable[[int], Any]) -> None:
        self._reader = open(channel, "rb", closefd=False)  # noqa: SIM115
        self._writer = open(channel, "wb", closefd=False)  # noqa: SIM115
        self._number_of, self._object_of = number_of, object_of

    def send(self, value: object) -> None:
        self._writer.write("".join([f"{line}\n" for line in self._lines(value)]).encode())
        self._writer.flush()

    def receive(self) -> Any:
        """Raises at the end of the stream, and at anything that `send` would not have written."""
        kind, text = self._reader.readline().decode().removesuffix("\n").split(" ")
        match kind:
            case "constant":
                return _CONSTANTS[text]
            case "int":
                return int(text, 16)
            case "float":
                return float.fromhex(text)
            case "bytes":
                return bytes.fromhex(text)
            case "str":
                return bytes.fromhex(text).decode(errors="surrogatepass")
            case "object":
                return self._object_of(int(text))
        items = [self.receive() for _ in range(int(text))]
        if kind == "namedtuple":
            return __import__("collections").namedtuple("Fields", items[0], rename=True)(*items[1:])
        if kind in _VIEWS:
            return _VIEWS[kind](items)
        if kind in _REBUILT:
            module, name = kind.split(".")
            return getattr(__import__(module), name)(*items)
        return dict(items) if kind == "dict" else _CONTAINERS[kind](items)

    def _lines(self, value: Any) -> Iterator[str]:
        if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
            value = value.tolist()
        if value is None or type(value) is bool:
            yield f"constant {value}"
        elif isinstance(value, int):
            yield f"int {hex(value)}"
        elif isinstance(value, float):
            yield f"float {float.hex(value)}"
        elif isinstance(value, bytes):
            yield f"bytes {bytes.hex(value)}"
        elif isinstance(value, str):
            yield f"str {str.encode(value, errors='surrogatepass').hex()}"
        elif parts := _parts(value):
            yield f"{parts[0]} {len(parts[1])}"
            for item in parts[1]:
                yield from self._lines(item)
        else:
            yield f"object {self._number_of(value)}"


def _parts(value: Any) -> tuple[str, list[Any]] | None:
    """The kind of a value that is made of others, and those others."""
    if (name := f"{type(value).__module__}.{type(value).__name__}") in _REBUILT:
        return name, _REBUILT[name](value)
    if name in _VIEWS:
        return name, list(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return "namedtuple", [list(value._fields), *value]
    if isinstance(value, dict):
        return "dict", list(value.items())
    return next(((name, list(value)) for name, kind in _CONTAINERS.items() if isinstance(value, kind)), None)
