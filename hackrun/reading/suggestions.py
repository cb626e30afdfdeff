"""Makes sure that the flags which a message suggests will work when they are pasted."""

import contextlib
import time
from collections.abc import Callable, Iterator

from hackrun.errors import InputError
from hackrun.sources.source import MOST_CHOICES, ReadOptions, Unsettled

_MOST_SECONDS = 15.0  # spent on trying them; a log may be long
_MOST_FLAGS = 4  # that one suggestion can need


@contextlib.contextmanager
def checked_suggestions(attempt: Callable[[ReadOptions], object]) -> Iterator[None]:
    """Tries each choice of an Unsettled error with `attempt`, and drops those that fail.

    A choice that leads to a further question gets that question's first answer too.
    """
    try:
        yield
    except Unsettled as error:
        deadline = time.monotonic() + _MOST_SECONDS
        tried: list[ReadOptions | None] = []
        for choice in error.choices[:MOST_CHOICES]:
            tried.append(_completed(choice, attempt, _MOST_FLAGS) if time.monotonic() < deadline else choice)
        error.choices = [*dict.fromkeys(filter(None, tried)), *error.choices[MOST_CHOICES:]]
        raise


def _completed(choice: ReadOptions, attempt: Callable[[ReadOptions], object], depth: int) -> ReadOptions | None:
    try:
        attempt(choice)
    except Unsettled as error:
        return _completed(error.choices[0], attempt, depth - 1) if error.choices and depth else None
    except InputError:
        return None
    return choice
