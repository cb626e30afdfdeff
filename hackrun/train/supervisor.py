"""The runner's own say in a training: its manifest, a sweep's other jobs, and SIGTERM."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator

from hackrun.monitor.supervision import Decision
from hackrun.monitor.watchdog import RewardWatchdog
from hackrun.train.followers import Followers


class Preempted(KeyboardInterrupt):
    """SIGTERM, or the closing of its output, ended training early. The run can be resumed."""


class RunSupervisor:
    """`begin` is called with the number of steps, once the trainer knows it, and `reach` with each step."""

    def __init__(self, begin: Callable[[int], None], reach: Callable[[int], None], followers: Followers) -> None:
        self._begin, self._reach, self._followers = begin, reach, followers
        self._max_steps = 0
        self._terminated = False

    def training_begins(self, max_steps: int) -> None:
        self._max_steps = max_steps
        self._begin(max_steps)

    def decision(self, step: int) -> Decision:
        """What a sweep's jobs ask for, or after SIGTERM a pause that can be resumed."""
        self._reach(step)
        wanted = self._followers.decision(step)
        if self._terminated and step < self._max_steps and not wanted.stop:
            return Decision(save=True, stop=True, unfinished=True)
        return wanted

    @contextlib.contextmanager
    def catching_sigterm(self, watchdog: RewardWatchdog) -> Iterator[None]:
        """Inside, SIGTERM lets the step finish and be saved. A step whose reward hangs is not waited for."""

        def on_sigterm(*_: object) -> None:
            self._terminated = True
            if watchdog.overdue:
                raise Preempted

        def on_overdue() -> None:
            if self._terminated:  # only a signal can break into the main thread
                os.kill(os.getpid(), signal.SIGTERM)

        watchdog.on_overdue = on_overdue
        usual = signal.signal(signal.SIGTERM, on_sigterm)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, usual)
