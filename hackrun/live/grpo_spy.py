"""`GRPOSpy`: monitoring for a GRPO loop of your own, one group of rewards at a time."""

import contextlib
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from hackrun.errors import SetupError
from hackrun.live.session import Session
from hackrun.live.wrapping import Arguments, name_of, observed
from hackrun.records import Alarm, Batch, Rollout


@dataclass(frozen=True)
class GroupRecord:
    """The rewards of one group. If they are `all_same`, the group gives GRPO no gradient."""

    step: int
    size: int
    mean: float
    std: float
    all_same: bool


class GRPOSpy:
    """Call `reward` in place of `reward_fn`. Each `group_size` calls are a group; `step` marks a training step.

    It takes `watch`'s options. Without `group_size`, everything scored inside one `step` is a group.
    """

    def __init__(
        self, reward_fn: Callable[..., Any], group_size: int | None = None, *, name: str | None = None, **options: Any
    ) -> None:
        if group_size is not None and group_size < 1:
            raise SetupError(f"group_size={group_size} is not valid: it must be at least 1.")
        self.groups: list[GroupRecord] = []
        self.reward = observed(reward_fn, self._observe)
        self._session = Session(name or name_of(reward_fn), **options)
        self._arguments = Arguments(reward_fn)
        self._group_size = group_size
        self._open: list[Rollout] = []
        self._step: int | None = None  # set inside `step`
        self._next_step = 0

    @property
    def collapse_rate(self) -> float:
        """The share of groups in which every reward was the same."""
        return sum(group.all_same for group in self.groups) / max(len(self.groups), 1)

    @property
    def alerts(self) -> list[Alarm]:
        with self._session.monitor.lock:
            return self._session.monitor.engine.finished().alarms

    @contextlib.contextmanager
    def step(self, step: int | None = None) -> Iterator["GRPOSpy"]:
        self._close_group()
        self._step = self._next_step if step is None else int(step)
        try:
            yield self
        finally:
            self._close_group()
            self._next_step, self._step = self._step + 1, None

    def _observe(self, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        with self._session.monitor.lock:
            try:
                self._open.append(self._session.rollout(result, *self._arguments.one(args, kwargs)))
            except Exception as error:  # the user's loop must get its reward whatever happens here
                self._session.fail_to_record(error)
                self._open.append(Rollout(0, None))  # it keeps the next group from starting a call late
            if len(self._open) == self._group_size:
                self._close_group()

    def _close_group(self) -> None:
        with self._session.monitor.lock:
            group, self._open = self._open, []
            if not group:
                return
            step = self._next_step if self._step is None else self._step
            self._next_step = step + 1
            for rollout in group:
                rollout.group = 0
            rewards = [rollout.reward for rollout in group if rollout.reward is not None] or [0.0]
            same = len(group) > 1 and min(rewards) == max(rewards)
            self.groups.append(
                GroupRecord(step, len(group), statistics.mean(rewards), statistics.pstdev(rewards), same)
            )
            self._session.record(lambda: Batch(group), step)
