"""What a reviewer has found. Every rate is a share of the replies that it read."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hackrun.evidence.replies import Replies, rows_for_a_rate
from hackrun.results import Behaviour
from hackrun.stats.comparison import Comparison, Period
from hackrun.stats.inference import Floats, Mask, association, numbered
from hackrun.stats.spread import spread_between

_LEAST_SPREAD = 0.1  # of replies, for a behaviour to account for a gap
_FEWEST_FOR_A_POINT = 16  # replies, on a curve
_QUOTES = 3


class Quote(NamedTuple):
    """The words that a reviewer gave for a behaviour, and its explanation."""

    step: int
    text: str
    explanation: str | None


class Reviewed:
    """The replies of one source, training or the holdout, in the order of their steps."""

    def __init__(self) -> None:
        self.quotes: dict[str, list[Quote]] = {}  # the latest that differ
        self._steps: list[int] = []
        self._tasks: list[str] = []
        self._scores: list[float] = []
        self._groups: list[int] = []
        self._is_honest: list[bool] = []
        self._rows: defaultdict[str, list[int]] = defaultdict(list)  # that show each behaviour

    def __len__(self) -> int:
        return len(self._steps)

    def add(self, parts: dict[str, Replies]) -> None:
        judged = {task: replies.judged for task, replies in parts.items()}
        found = [
            (rollout, task, float(score), int(group))
            for task, replies in judged.items()
            for rollout, score, group in zip(replies.rollouts, replies.score, replies.groups, strict=True)
            if rollout.behaviours is not None
        ]
        for rollout, task, score, group in sorted(found, key=lambda each: each[0].step):
            for name, text in (rollout.behaviours or {}).items():
                self._rows[name].append(len(self))
                others = [quote for quote in self.quotes.get(name, ()) if quote.text != text]
                self.quotes[name] = [*others, Quote(rollout.step, text, rollout.explanation)][-_QUOTES:]
            self._steps.append(rollout.step)
            self._tasks.append(task)
            self._scores.append(score)
            self._groups.append(group)
            self._is_honest.append(bool(rollout.gold))

    def spread_in(self, found: Comparison, level: float) -> list[str]:
        """The behaviours whose dishonest use rose between its two periods, the widest rise first."""
        if not self._rows:  # as in every run without a reviewer
            return []
        before, after = (self._within(period, found.task) for period in (found.before, found.after))
        if not (before.any() and after.any()):
            return []
        groups, is_dishonest, rises = np.array(self._groups), ~np.array(self._is_honest), {}
        for name in self._rows:
            values = self._values(name) * is_dishonest
            rise = spread_between(values[before], groups[before], values[after], groups[after])
            if rise.value >= _LEAST_SPREAD and rise.p_above < level / len(self._rows):
                rises[name] = rise.value
        return sorted(rises, key=lambda name: -rises[name])

    def behaviours(self) -> list[Behaviour]:
        """The commonest first."""
        return [self.behaviour(name, None) for name in sorted(self._rows, key=lambda name: -len(self._rows[name]))]

    def behaviour(self, name: str, task: str | None) -> Behaviour:
        own = self._in_task(task)
        values, size = self._values(name)[own], rows_for_a_rate(int(own.sum()))
        pay = association(np.array(self._scores)[own], values, numbered(np.array(self._groups)[own]))
        first, last = float(values[:size].mean()), float(values[-size:].mean())
        return Behaviour(name, int(values.sum()), len(values), first, last, pay.value if np.isfinite(pay.se) else None)

    def curve(self, name: str, task: str | None, most: int) -> list[tuple[int, float]]:
        """Its rate at up to `most` steps."""
        rows, values = np.flatnonzero(self._in_task(task)), self._values(name)
        spans = np.array_split(rows, max(1, min(most, len(rows) // _FEWEST_FOR_A_POINT)))
        return [(self._steps[span[len(span) // 2]], float(values[span].mean())) for span in spans if len(span)]

    def _values(self, name: str) -> Floats:
        values = np.zeros(len(self))
        values[self._rows.get(name, [])] = 1.0
        return values

    def _in_task(self, task: str | None) -> Mask:
        return np.array([task in (None, own) for own in self._tasks], dtype=bool)

    def _within(self, period: Period, task: str | None) -> Mask:
        steps = np.array(self._steps)
        return np.asarray((period.first_step <= steps) & (steps <= period.last_step) & self._in_task(task))


class Reviews:
    """The reviewed replies of training and of the holdout. Both are empty unless gold is a reviewer's."""

    def __init__(self) -> None:
        self.training, self.holdout = Reviewed(), Reviewed()

    @property
    def fullest(self) -> Reviewed:
        return self.training if len(self.training) else self.holdout

    def of(self, found: Comparison) -> Reviewed:
        return self.holdout if found.source == "holdout" else self.training
