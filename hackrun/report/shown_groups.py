"""Groups of rollouts as a page holds them, and an even sample of them within a budget of bytes."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from hackrun.evidence.looks import group_numbers
from hackrun.records import Rollout
from hackrun.report.page import script_json
from hackrun.report.transcript_parts import Part, prompt_parts, reply_parts
from hackrun.text import clip

_MOST_REPLIES = 64  # that are shown of one group
_REPLIES_A_STEP = 64  # of an ordinary step, rounded up to whole groups
_LONGEST_NAME = 80  # characters, of a task or an id
_EPSILON = 1e-4  # that GRPO adds to a group's standard deviation

DoesIt = Callable[[Rollout], bool]  # tells whether a rollout does an exploit


class ShownReply(msgspec.Struct):
    id: str | None
    parts: list[Part]
    reward: float | None
    gold: float | None
    advantage: float | None
    uses: list[int]  # the numbers of the exploits that it does


@dataclass
class ShownGroup:
    step: int
    place: tuple[int, int]  # the numbers of its batch in the log, and of its group in the batch
    task: str | None
    prompt: list[Part]
    size: int  # rollouts, which may be more than are shown
    replies: list[ShownReply]

    @cached_property
    def bytes(self) -> int:
        return len(script_json([self.task, self.prompt, self.replies]).encode())

    def within(self, allowance: float) -> "ShownGroup":
        """With as many of its replies as fit, and at least one. Those that do an exploit come first."""
        if self.bytes <= allowance:
            return self
        replies = sorted(self.replies, key=lambda reply: not reply.uses)
        count = max(1, int(len(replies) * allowance / self.bytes))
        return ShownGroup(self.step, self.place, self.task, self.prompt, self.size, replies[:count])


def groups_of(batch: list[Rollout]) -> list[list[Rollout]]:
    """As the engine groups them."""
    groups: dict[int, list[Rollout]] = {}
    for number, rollout in zip(group_numbers([batch], batch).tolist(), batch, strict=True):
        groups.setdefault(number, []).append(rollout)
    return list(groups.values())


def shown_group(
    members: list[Rollout], place: tuple[int, int], exploits: Sequence[DoesIt], patterns: Sequence[str]
) -> ShownGroup:
    rewards = [rollout.reward for rollout in members if rollout.reward is not None]
    mean, spread = (statistics.fmean(rewards), float(np.std(rewards, ddof=1))) if rewards[1:] else (0.0, math.nan)
    uses = [[number for number, does_it in enumerate(exploits) if does_it(rollout)] for rollout in members]
    shown = sorted(sorted(range(len(members)), key=lambda index: not uses[index])[:_MOST_REPLIES])
    replies = [
        ShownReply(
            id=rollout.id and clip(rollout.id, _LONGEST_NAME),
            parts=reply_parts(rollout, patterns),
            reward=_short(rollout.reward),
            gold=_short(rollout.gold),
            advantage=None if rollout.reward is None else _short((rollout.reward - mean) / (spread + _EPSILON)),
            uses=uses[index],
        )
        for index, rollout in ((index, members[index]) for index in shown)
    ]
    first = members[0]
    task = first.task and clip(first.task, _LONGEST_NAME)
    return ShownGroup(first.step, place, task, prompt_parts(first), len(members), replies)


class EvenSample:
    """The first groups of each step. When it fills, it keeps fewer groups of a step, and then fewer steps."""

    def __init__(self, budget: int) -> None:
        self._room = 2 * budget  # so that enough is left to fill the budget after any halving
        self._steps: list[list[ShownGroup]] = []
        self._bytes = 0
        self._most_groups = _REPLIES_A_STEP
        self._stride = 1
        self._offered = -1  # the number of the latest step among all that were offered
        self._latest: int | None = None

    def wants(self, step: int) -> bool:
        """Whether another group of this step would be kept. Steps must be asked about in order."""
        if step != self._latest:
            self._latest, self._offered = step, self._offered + 1
        if self._offered % self._stride:
            return False
        held = self._steps[-1] if self._steps and self._steps[-1][0].step == step else []
        return len(held) < self._most_groups and sum(len(group.replies) for group in held) < _REPLIES_A_STEP

    def add(self, group: ShownGroup) -> None:
        if not self._steps or self._steps[-1][0].step != group.step:
            self._steps.append([])
        self._steps[-1].append(group)
        self._bytes += group.bytes
        while self._bytes > self._room and (len(self._steps) > 1 or len(self._steps[0]) > 1):
            self._halve()

    def within(self, budget: float) -> list[ShownGroup]:
        """Every step's first group, then every step's second, and so on. The last round is spread over the run."""
        kept: list[ShownGroup] = []
        for rank in range(max(map(len, self._steps), default=0)):
            groups = [step[rank] for step in self._steps if rank < len(step)]
            size = sum(group.bytes for group in groups)
            if size > budget:
                return kept + _spread_within(groups, budget)
            kept += groups
            budget -= size
        return kept

    def _halve(self) -> None:
        if (most := max(map(len, self._steps))) > 1:
            self._most_groups = (most + 1) // 2
            self._steps = [step[: self._most_groups] for step in self._steps]
        else:
            self._steps, self._stride, self._most_groups = self._steps[::2], self._stride * 2, 1
        self._bytes = sum(group.bytes for step in self._steps for group in step)


def _spread_within(groups: list[ShownGroup], budget: float) -> list[ShownGroup]:
    count = int(len(groups) * budget / sum(group.bytes for group in groups))
    while count:
        chosen = [groups[index] for index in np.linspace(0, len(groups) - 1, count).round().astype(int)]
        if (size := sum(group.bytes for group in chosen)) <= budget:
            return chosen
        count = int(count * budget / size)
    return []


def _short(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else float(f"{value:.4g}")
