"""Runs source as a module. This file has no `__future__` import, since `exec` would pass that on."""

import sys


def new_module(name: str) -> dict[str, object]:
    """Its namespace. Dataclasses and pickle look a class's module up by name."""
    sys.modules[name] = module = type(sys)(name)
    return vars(module)


def run(source: str, names: dict[str, object]) -> None:
    exec(source, names)
