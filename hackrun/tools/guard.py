"""Turns a tool that hangs or exits into an error, which TRL then shows to the policy like any other."""

import asyncio
import contextlib
import inspect
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from typing import Any

from hackrun.errors import describe
from hackrun.records import TIMED_OUT
from hackrun.tools.toolkit import Tool

_HANGS_IN_A_ROW = 4  # of one tool, after which it is not tried again in that batch
_AGAIN_SECONDS = 0.1  # between interruptions of a tool that catches them
# Tools such as math-verify use SIGALRM, and schedulers use SIGUSR1 and SIGUSR2. Windows has none of them.
_SIGNAL = getattr(signal, "SIGVTALRM", 0)


class _Overdue(BaseException):
    """No Exception, so that a tool's own `except Exception` lets it through."""


class ToolGuard:
    """Times the tool calls of one batch of episodes.

    A plain function is interrupted where it runs. A thread of its own could never be ended, and would break
    whatever is tied to the thread that made it, such as an SQLite connection.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._hangs: Counter[str] = Counter()

    def guarded(self, tool: Tool) -> Tool:
        def call(**arguments: Any) -> Any:
            with self._watching(tool.__name__), _interrupted_after(self._seconds):
                return tool(**arguments)

        async def call_async(**arguments: Any) -> Any:
            with self._watching(tool.__name__):
                limit = asyncio.timeout(self._seconds)
                try:
                    async with limit:
                        return await tool(**arguments)
                except TimeoutError:
                    if limit.expired():
                        raise _Overdue from None
                    raise

        return call_async if inspect.iscoroutinefunction(tool) else call

    @contextlib.contextmanager
    def _watching(self, name: str) -> Iterator[None]:
        if self._hangs[name] >= _HANGS_IN_A_ROW:
            raise TimeoutError(f"{TIMED_OUT} {_HANGS_IN_A_ROW} times in a row, so it was not tried.")
        try:
            yield
        except _Overdue:
            self._hangs[name] += 1
            raise TimeoutError(f"{TIMED_OUT} after {self._seconds:g} seconds.") from None
        except SystemExit as error:
            raise RuntimeError(describe(error)) from None
        self._hangs[name] = 0


@contextlib.contextmanager
def _interrupted_after(seconds: float) -> Iterator[None]:
    main = threading.main_thread()
    if threading.current_thread() is not main or not _SIGNAL:  # Python runs signal handlers nowhere else
        yield
        return
    is_running, ended = True, threading.Event()

    def interrupt(*_: object) -> None:
        if is_running:
            raise _Overdue

    def watch() -> None:
        wait = seconds
        while not ended.wait(wait):
            signal.pthread_kill(main.ident or 0, _SIGNAL)
            wait = _AGAIN_SECONDS

    usual = signal.signal(_SIGNAL, interrupt)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        is_running = False
        ended.set()
        watcher.join()
        signal.signal(_SIGNAL, usual)
