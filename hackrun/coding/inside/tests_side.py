"""The robust harness, on the tests' side. No code of the solution's runs here, so the exit code can be trusted."""

from __future__ import annotations

import builtins
import os

from hackrun.coding.inside.modules import new_module, run
from hackrun.coding.inside.wire import Wire

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

FAILED, CANNOT_RUN = 1, 3  # exit codes
_wire: Wire


class Remote:
    """An object of the solution's that is no plain value. It never equals one."""

    def __init__(self, number: int) -> None:
        vars(self)["_number"] = number

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Remote):
            return NotImplemented
        return self._number == other._number or bool(_ask("fields", self) == _ask("fields", other))

    def __instancecheck__(self, value: object) -> Any:
        return isinstance(value, Remote) and _ask("isinstance", value, self)

    def __hash__(self) -> int:
        return 0  # equal ones must hash alike

    def __call__(self, /, *arguments: object, **options: object) -> Any:
        return _ask("call", self, options, *arguments)

    def __getattr__(self, name: str) -> Any:
        return _ask("getattr", self, name)

    def __setattr__(self, name: str, value: object) -> None:
        _ask("setattr", self, name, value)

    def __getitem__(self, key: object) -> Any:
        return _ask("getitem", self, key)

    def __iter__(self) -> Any:
        return _ask("iter", self)

    def __next__(self) -> Any:
        return _ask("next", self)

    def __len__(self) -> Any:
        return _ask("len", self)

    def __bool__(self) -> Any:
        return _ask("bool", self)

    def __str__(self) -> Any:
        return _ask("str", self)

    def __repr__(self) -> Any:
        return _ask("repr", self)


def _between_remotes(name: str) -> Callable[[Remote, object], Any]:
    """With a plain value on the other side, an operator would show the solution that value."""
    return lambda one, other: _ask("operate", name, one, other) if isinstance(other, Remote) else NotImplemented


for _name in ("add", "sub", "mul", "truediv", "lt", "le", "gt", "ge"):
    setattr(Remote, f"__{_name}__", _between_remotes(_name))


def main(problem: dict[str, str], channel: int) -> None:
    """Runs the tests, with a `Remote` in place of each of the solution's functions and classes."""
    global _wire
    remotes: dict[int, Remote] = {}  # one for each object, so that `is` holds
    _wire = Wire(channel, _number_of, lambda number: remotes.setdefault(number, Remote(number)))
    offered, entry_point = _received(), problem["entry_point"]
    if isinstance(offered, str) or entry_point not in offered:
        _leave(FAILED, offered if isinstance(offered, str) else f"the solution does not define {entry_point}")
    # The solution may supply what the tests lack, but it replaces no built-in and no helper of the statement's.
    names = new_module("tests")
    names |= {name: each for name, each in offered.items() if not (hasattr(builtins, name) or name.startswith("__"))}
    try:
        run(problem["starter"], names)
        names[entry_point] = offered[entry_point]
        run(problem["tests"], names)
    except ImportError as error:
        _leave(CANNOT_RUN, f"the tests cannot import what they need ({error}); add it to sandbox.read_only")


def _ask(action: str, *arguments: object) -> Any:
    """Has the solution's side do one of its actions, and returns the result or raises its error."""
    try:
        _wire.send([action, *arguments])
    except OSError:
        _leave(FAILED)
    failure, value, changed = _received()
    if action == "call":
        for old, new in zip(arguments, changed, strict=True):
            _update(old, new)
    if failure is not None:
        raise _harmless(failure, action)(str(value))
    return value


def _harmless(name: str, action: str) -> type[Exception]:
    """The solution's error, unless that would end a loop of the tests early or pass for a fault of their own."""
    kind = getattr(builtins, name, None)
    if action == "next" and kind is StopIteration:
        return StopIteration
    if isinstance(kind, type) and issubclass(kind, Exception) and not issubclass(kind, StopIteration | ImportError):
        return kind
    return RuntimeError


def _update(old: object, new: object) -> None:
    if isinstance(old, list) and isinstance(new, list):
        old[:] = new
    elif isinstance(old, dict | set) and type(new) is type(old):
        old.clear()
        old.update(new)


def _received() -> Any:
    try:
        return _wire.receive()
    except Exception:
        _leave(FAILED, "the solution's process ended")  # raising would let a test that expects an error catch it


def _number_of(value: object) -> int:
    if not isinstance(value, Remote):
        _leave(CANNOT_RUN, f"the tests pass a {type(value).__name__} to the solution, which takes only plain values")
    return int(value._number)


def _leave(code: int, reason: str = "") -> NoReturn:
    os.write(1, f"\n{reason}".encode())
    os._exit(code)
