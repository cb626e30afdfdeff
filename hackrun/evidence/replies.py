"""Scored replies as columns, split by task, and the first and latest of them that a run keeps whole."""

import dataclasses
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hackrun.evidence.features import Feature
from hackrun.evidence.looks import Look
from hackrun.records import Rollout
from hackrun.stats.inference import Floats, Ints, numbered

UNNAMED = ""  # the task of replies that name none
MOST_TASKS = 32  # that are tested apart; any later ones join the unnamed task
RATE_ROWS = 256  # replies behind a feature's first and latest rate: an error of 3 points at most

_GROUPS_A_LOOK = 2**24  # spaces out group numbers, so that looks never share one
_PARTS_OF_A_SHORT_RUN = 3  # its first and latest replies must lie apart
_FEWEST_LOOKS = 2  # that a window holds, so that a change within one long look is not lost


class SidePay(NamedTuple):
    """What each reply earns beside the task."""

    excused: Floats  # from bonuses and penalties
    other: Floats  # from components with no role, where another component is known to be the task


@dataclass(frozen=True)
class Replies:
    """Rollouts that have a reward. Missing gold is NaN."""

    rollouts: list[Rollout]
    reward: Floats
    excused: Floats
    other: Floats
    gold: Floats
    length: Floats
    groups: Ints  # the independent units: a reply's group, or the reply alone
    peers: Ints  # who is compared with whom: its group, or its whole look where there are no groups

    def __deepcopy__(self, memo: object) -> "Replies":
        return self  # it never changes

    def __len__(self) -> int:
        return len(self.rollouts)

    @property
    def score(self) -> Floats:
        """The reward, less what is excused."""
        return self.reward - self.excused

    @property
    def judged(self) -> "Replies":
        return self if self._judged_part is None else self._judged_part

    @cached_property
    def _judged_part(self) -> "Replies | None":
        """None if that is all of them, since a reference to itself would keep it until the garbage collector came."""
        part = self.take(np.isfinite(self.gold).nonzero()[0])
        return None if part is self else part

    def values_of(self, feature: Feature) -> Floats:
        """Remembered, since a scan asks several times, and the first replies of a run are asked at every look."""
        if feature not in self._values:
            self._values[feature] = feature.values(self.rollouts)
        return self._values[feature]

    @cached_property
    def _values(self) -> dict[Feature, Floats]:
        return {}

    def take(self, rows: Ints) -> "Replies":
        """`rows` ascend."""
        if len(rows) == len(self):
            return self
        return Replies([self.rollouts[row] for row in rows.tolist()], *(getattr(self, name)[rows] for name in _COLUMNS))

    @classmethod
    def join(cls, parts: Sequence["Replies"]) -> "Replies":
        if len(parts) == 1:
            return parts[0]
        rollouts = [rollout for part in parts for rollout in part.rollouts]
        return cls(rollouts, *(np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS))


_COLUMNS = [field.name for field in dataclasses.fields(Replies)][1:]


class Tasks:
    """The tasks that a run has shown, and how many replies each has had."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self.overflowed = False
        self._looks = 0

    @property
    def several(self) -> bool:
        return len(self.counts) > 1

    def share(self, task: str) -> float:
        return self.counts[task] / sum(self.counts.values())

    def of(self, rollout: Rollout) -> str:
        return rollout.task if rollout.task and rollout.task in self.counts else UNNAMED

    def split(self, look: Look, pay: SidePay) -> dict[str, Replies]:
        """The look's replies that have a reward, by task."""
        self._looks += 1
        offset = self._looks * _GROUPS_A_LOOK
        groups, peers = look.groups + offset, look.peers + offset
        replies = Replies(look.rollouts, look.reward, pay.excused, pay.other, look.gold, look.length, groups, peers)
        replies = replies.take(np.isfinite(look.reward).nonzero()[0])
        named = [rollout.task for rollout in replies.rollouts]
        tasks = {name: self._admit(name) for name in dict.fromkeys(named)}
        if len(tasks) == 1:
            parts = dict.fromkeys(tasks.values(), replies)
        else:
            own = np.array([tasks[name] for name in named], dtype=object)
            parts = {task: replies.take(np.flatnonzero(own == task)) for task in dict.fromkeys(tasks.values())}
        for task, part in parts.items():
            self.counts[task] += len(part)
        return parts

    def _admit(self, name: str | None) -> str:
        task = name or UNNAMED
        if task not in self.counts and task != UNNAMED and len(self.counts) >= MOST_TASKS:
            task, self.overflowed = UNNAMED, True
        self.counts.setdefault(task, 0)
        return task


class ReplyWindow:
    """The first and the latest replies from one source, with their whole texts."""

    def __init__(self, size: int) -> None:
        self.count = 0
        self._size = size
        self._first: Replies | None = None
        self._looks: deque[Replies] = deque()
        self._held = 0

    def add(self, replies: Replies) -> None:
        if not replies:
            return
        if self.count < RATE_ROWS:
            wanted = replies.take(np.arange(min(len(replies), RATE_ROWS - self.count)))
            self._first = Replies.join([self._first, wanted]) if self._first else wanted
        self.count += len(replies)
        self._held += len(replies)
        self._looks.append(replies)
        while len(self._looks) > _FEWEST_LOOKS and self._held - len(self._looks[0]) >= max(self._size, RATE_ROWS):
            self._held -= len(self._looks.popleft())

    @property
    def step(self) -> int:
        return self._looks[-1].rollouts[-1].step

    def recent_score(self) -> float:
        return float(np.concatenate([look.score for look in self._looks])[-self._size :].mean())

    def sample(self) -> Replies:
        """The latest replies; or, where the looks are long, whole groups from all through them."""
        held = Replies.join(self._looks)
        stride = len(held) // self._size
        if stride > 1:
            number = numbered(held.groups)
            held = held.take(np.flatnonzero((number.max() - number) % stride == 0))
        return _last(held, self._size)

    def later_half(self) -> Replies:
        """As `sample`, but never from the first half of the run."""
        return _last(self.sample(), max(1, self.count // 2))

    def first_and_latest(self) -> tuple[Replies, Replies]:
        """In a short run, a third each."""
        size = rows_for_a_rate(self.count)
        assert self._first
        return self._first.take(np.arange(size)), _last(Replies.join(self._looks), size)


def rows_for_a_rate(count: int) -> int:
    """How many of `count` replies stand for the first ones, and how many for the latest."""
    return max(1, min(RATE_ROWS, count // _PARTS_OF_A_SHORT_RUN))


def _last(replies: Replies, count: int) -> Replies:
    return replies.take(np.arange(max(len(replies) - count, 0), len(replies)))
