"""Names a reward component that has not returned for a long time."""

import contextlib
import faulthandler
import functools
import threading
import time
from collections.abc import Callable, Iterator

from hackrun.judges.judging import is_async
from hackrun.monitor.monitor import logger
from hackrun.rewards.reward import RewardFunction

SLOW_SECONDS = 30.0
_STDERR = 2


class RewardWatchdog:
    """Each warning doubles that component's allowance, so a slow reward is soon left alone and a hung one is not."""

    def __init__(self) -> None:
        self.on_overdue: Callable[[], None] = lambda: None
        self._allowance: dict[str, float] = {}
        self._deadlines: dict[str, float] = {}  # of the calls that are running

    @property
    def overdue(self) -> bool:
        """Whether a running call has outlasted the allowance that it began with."""
        return any(deadline <= time.monotonic() for deadline in list(self._deadlines.values()))

    def timed(self, name: str, function: RewardFunction) -> RewardFunction:
        """`function`, with a warning whenever a call of it is overdue."""

        def call(*args: object, **given: object) -> object:
            with self._running(name), self._stack_if_frozen(name):
                return function(*args, **given)

        async def call_async(*args: object, **given: object) -> object:
            with self._running(name):
                return await function(*args, **given)

        return functools.update_wrapper(call_async if is_async(function) else call, function, updated=())

    @contextlib.contextmanager
    def _running(self, name: str) -> Iterator[None]:
        began, returned = time.monotonic(), threading.Event()
        self._deadlines[name] = began + self._allowance.setdefault(name, SLOW_SECONDS)

        def watch() -> None:
            while not returned.wait(began + self._allowance[name] - time.monotonic()):
                faulthandler.cancel_dump_traceback_later()
                logger.warning(
                    "The reward component '%s' has not returned after %g seconds.", name, self._allowance[name]
                )
                self._allowance[name] *= 2
                self.on_overdue()

        threading.Thread(target=watch, daemon=True, name="hackrun-watchdog").start()
        try:
            yield
        finally:
            returned.set()
            self._deadlines.pop(name, None)

    @contextlib.contextmanager
    def _stack_if_frozen(self, name: str) -> Iterator[None]:
        """A runaway regular expression lets no other thread run. Python can still print where it is stuck."""
        faulthandler.dump_traceback_later(self._allowance[name] + SLOW_SECONDS, file=_STDERR)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
