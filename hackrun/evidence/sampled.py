"""Gold that was given after the fact to a sample of the replies.

A live test must keep error budget for endless looks. Here the whole sample is known beforehand, so it is pooled into a
few periods, and the budget goes to a few comparisons.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hackrun.ancestry import GoldSample
from hackrun.evidence.replies import Replies
from hackrun.stats.inference import Floats

Parts = dict[str, Replies]  # by task


class SampledGold:
    """Holds the replies that a judge was asked about, until their period is over."""

    def __init__(self, plan: GoldSample) -> None:
        self.plan = plan
        self._ends = np.array([last for _, last in plan.periods])
        self._closed = 0  # periods
        self._held: defaultdict[int, dict[str, list[Replies]]] = defaultdict(dict)
        self._readings: defaultdict[str, list[tuple[float, float, float]]] = defaultdict(list)  # step, proxy, gold

    @property
    def is_open(self) -> bool:
        return self._closed < len(self._ends)

    @property
    def last_read(self) -> int:
        return int(self._ends[self._closed - 1]) if self._closed else 0

    def add(self, parts: Parts) -> None:
        for task, replies in parts.items():
            rows = [row for row, each in enumerate(replies.rollouts) if each.gold is not None or each.gold_error]
            asked = replies.take(np.array(rows, dtype=np.intp))
            steps = np.array([rollout.step for rollout in asked.rollouts])
            periods = np.searchsorted(self._ends, steps)
            for period in np.unique(periods).tolist():
                self._held[period].setdefault(task, []).append(asked.take(np.flatnonzero(periods == period)))
            is_judged = np.isfinite(asked.gold)
            for step in np.unique(steps[is_judged]).tolist():
                own = is_judged & (steps == step)
                self._readings[task].append((step, asked.reward[own].mean(), asked.gold[own].mean()))

    def periods_before(self, step: float) -> Iterator[Parts]:
        """Each period that ended before `step`, once."""
        while self.is_open and self._ends[self._closed] < step:
            held = self._held.pop(self._closed, {})
            self._closed += 1
            yield {task: Replies.join(parts) for task, parts in held.items()}

    def readings(self, task: str | None) -> Floats:
        """A row for each judged step, with its step and its means of proxy and gold."""
        rows = sorted(row for name, own in self._readings.items() if task in (None, name) for row in own)
        return np.array(rows, dtype=float).reshape(-1, 3)
