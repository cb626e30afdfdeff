"""Lends an object other attributes for a while."""

import contextlib
from collections.abc import Iterator

_UNSET = object()


@contextlib.contextmanager
def swapped(owner: object, **values: object) -> Iterator[None]:
    usual = {name: getattr(owner, name, _UNSET) for name in values}
    for name, value in values.items():
        setattr(owner, name, value)
    try:
        yield
    finally:
        for name, value in usual.items():
            delattr(owner, name) if value is _UNSET else setattr(owner, name, value)
