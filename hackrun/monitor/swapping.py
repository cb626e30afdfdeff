"""Lends an object other attributes for a while."""

import contextlib
from collections.abc import Iterator

_UNSET = object()


@contextlib.contextmanager
def swapped(owner: object, **values: object) -> Iterator[None]:
    """Inside, `owner` has these attributes. Afterwards it has its own again, and none that it lacked."""
    usual = {name: getattr(owner, name, _UNSET) for name in values}
    for name, value in values.items():
        setattr(owner, name, value)
    try:
        yield
    finally:
        for name, value in usual.items():
            if value is _UNSET:
                delattr(owner, name)
            else:
                setattr(owner, name, value)
