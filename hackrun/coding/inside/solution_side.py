"""The robust harness, on the solution's side. It answers calls, and never sees a test or an expected value."""

from __future__ import annotations

import os

from hackrun.coding.inside.modules import new_module, run
from hackrun.coding.inside.wire import Wire

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable

# None compares with a value of the tests, which would show the solution what is expected.
_ACTIONS: dict[str, Callable[..., object]] = {
    "call": lambda function, options, *arguments: function(*arguments, **options),
    "getitem": lambda container, key: container[key],
    "fields": lambda value: [type(value).__name__, vars(value)],
    "operate": lambda name, one, other: getattr(__import__("operator"), name)(one, other),
    **{action.__name__: action for action in (getattr, setattr, iter, next, len, bool, str, repr, isinstance)},
}


def main(source: str, channel: int) -> None:
    """Loads the solution, offers its functions and classes, and then does what the tests ask."""
    for stream in (1, 2):  # nobody reads them while the tests run
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    objects: dict[int, object] = {}

    def number_of(value: object) -> int:
        objects[id(value)] = value
        return id(value)

    wire = Wire(channel, number_of, objects.__getitem__)
    names = new_module("solution")
    try:
        run(source, names)
    except BaseException as error:
        wire.send(f"the solution did not load ({type(error).__name__}: {error})")
        return
    wire.send({name: value for name, value in names.items() if callable(value)})
    while True:
        action, *arguments = wire.receive()
        try:
            wire.send([None, _ACTIONS[action](*arguments), arguments])  # a call may have changed its arguments
        except Exception as error:
            built_in = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
            wire.send([built_in.__name__, str(error), arguments])
