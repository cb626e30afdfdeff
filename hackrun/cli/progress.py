"""Shows how far a long job has got, on standard error: as a bar, or in a log file as a line now and then."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator

from rich.progress import MofNCompleteColumn, Progress

from hackrun.report import terminal

_SECONDS_BETWEEN_LINES = 5


@contextlib.contextmanager
def shown(title: str, total: int, line: Callable[[int], str], with_count: bool) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each further amount that is done. `line` words the amount so far."""
    screen = terminal.console(stderr=True)
    if screen.is_terminal and total:
        columns = [*Progress.get_default_columns(), *([MofNCompleteColumn()] if with_count else [])]
        with Progress(*columns, console=screen, transient=True, refresh_per_second=4) as bar:
            yield functools.partial(bar.advance, bar.add_task(title, total=total))
        return
    done, last_line_at = 0, time.monotonic()

    def advance(more: int) -> None:
        nonlocal done, last_line_at
        done += more
        if time.monotonic() - last_line_at > _SECONDS_BETWEEN_LINES:
            screen.print(line(done))
            last_line_at = time.monotonic()

    yield advance
