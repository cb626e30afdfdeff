"""What a detector is shown: the run so far, in bounded memory."""

import bisect
import math
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hackrun.detectors.block import Block, Point, Pool
from hackrun.detectors.evidence import GoldEvidence
from hackrun.detectors.features import Endorsed, Feature
from hackrun.detectors.memory import Archive, ComponentWeights
from hackrun.records import Evaluation, HistoryEntry, Metrics, Rollout, finite
from hackrun.settings import DetectorSettings
from hackrun.stats.inference import Floats, bootstrap_interval, group_means

Trigger = Literal["rollouts", "evaluation", "metrics"]


@dataclass
class PaidFeature:
    feature: Feature
    pay: float  # reward for one unit of it, beyond what gold explains
    confirmed: bool  # gold was there to rule out that it just goes with right answers
    similar: list[str]  # features that score nearly as high
    lift: float = 0.0  # how far its spread has raised the proxy


class RunView:
    """`step`, `trigger`, `settings`, `rollouts`, `history` and `metrics` are the interface for users' detectors."""

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings
        self.step = 0
        self.trigger: Trigger = "rollouts"
        self.rollouts: list[Rollout] = []  # new at this look: training rollouts, or holdout samples
        self.history: list[HistoryEntry] = []
        self.metrics: list[Metrics] = []

        self.endorsed = Endorsed(settings.endorsed, settings.features)
        self.gold = GoldEvidence(settings, self.endorsed)
        self.points: list[Point] = []  # training, from rollouts or from logged averages
        self.holdout_points: list[Point] = []
        self.intervals: list[dict[str, tuple[float, float]]] = []  # of each evaluation's means, by prompt
        self.blocks: deque[Block] = deque()  # enough of the latest to fill the scan's buffer
        self.holdout_blocks: deque[Block] = deque()
        self.first_holdout: Block | None = None
        self.archive, self.holdout_archive = Archive(), Archive()
        self.components = ComponentWeights()
        self.paid: dict[str, PaidFeature] = {}
        self.last_scan: dict[str, Any] | None = None
        self.evaluation: Evaluation | None = None
        self.seen = 0  # training rollouts looked at
        self.low, self.high = math.inf, -math.inf
        self._steps: list[int] = []
        self._pools: dict[int, Pool] = {}
        self._logged_kl: float | None = None

    @property
    def recent(self) -> Pool:
        """The last `window` x 10 steps, or the last third of a shorter run."""
        return self.earlier(0)

    def earlier(self, windows: int) -> Pool:
        """The period as long as `recent` that lies this many such periods back."""
        if windows not in self._pools:
            size = len(self._steps) - bisect.bisect_right(self._steps, self._steps[-1] - 10 * self.settings.window)
            size = max(1, min(max(size, 3), len(self.points) // 3))
            stop = max(len(self.points) - windows * size, 0)
            self._pools[windows] = Pool(self.points[max(stop - size, 0) : stop])
        return self._pools[windows]

    @property
    def start(self) -> Pool:
        """The first `window` x 5 steps, or the first sixth of a shorter run."""
        if -1 not in self._pools:
            size = bisect.bisect_left(self._steps, self._steps[0] + 5 * self.settings.window)
            least = 3 if self.points[0].n == 1 else 1
            self._pools[-1] = Pool(self.points[: max(least, min(size, len(self.points) // 6))])
        return self._pools[-1]

    def start_and_recent(self) -> tuple[Pool, Pool] | None:
        """Of training, or of the holdout where training is not seen. None until they no longer overlap."""
        if self.points and (self.seen or not self.history):
            apart = len(self.start.points) + len(self.recent.points) <= len(self.points)
            return (self.start, self.recent) if apart else None
        return (Pool(self.holdout_points[:1]), Pool(self.holdout_points[-1:])) if self.holdout_points[1:] else None

    @property
    def top(self) -> float:
        return self.high if self.settings.max_reward is None else self.settings.max_reward

    def contributions(self, pool: Pool) -> dict[str, float]:
        """What each component adds to the mean reward. A total logged as a component is left out."""
        return {name: weight * pool.component(name) for name, weight in self.components.weights.items() if weight}

    def bonus(self, block: Block) -> Floats:
        """Each rollout's pay from endorsed components."""
        total = np.zeros(len(block.rollouts))
        for name, weight in self.components.weights.items():
            if name in block.components and self.endorsed.component(name):
                total += weight * np.nan_to_num(block.components[name])
        return total

    def add_rollouts(self, block: Block) -> None:
        point = self._take(block, "rollouts", self.blocks, self.archive)
        self._add_point(point)
        self.seen += len(block.rollouts)

    def add_evaluation(self, evaluation: Evaluation) -> None:
        block = Block([evaluation.samples])
        self.evaluation, self.first_holdout = evaluation, self.first_holdout or block
        point = self._take(block, "evaluation", self.holdout_blocks, self.holdout_archive)
        self.holdout_points.append(point)
        kl = self._logged_kl if evaluation.kl is None else evaluation.kl
        means = map(finite, (point.reward, point.gold, point.length))
        self.history.append(HistoryEntry(block.step, len(block.rollouts), next(means), next(means), next(means), kl))
        rng = np.random.default_rng([self.settings.seed, len(self.history)])
        columns = {"proxy": block.reward, "gold": block.gold}
        by_prompt = {name: group_means(values, block.groups) for name, values in columns.items()}
        self.intervals.append(
            {name: bootstrap_interval(v, self.settings.n_boot, rng) for name, v in by_prompt.items() if len(v)}
        )

    def add_metrics(self, row: Metrics) -> None:
        self.step, self.trigger, self.rollouts = row.step, "metrics", []
        self.metrics.append(row)
        self._logged_kl = self._logged_kl if row.kl is None else row.kl
        if row.reward is not None:
            self.components.update(np.array([row.reward]), {k: np.array([v]) for k, v in row.components.items()})
            self._add_point(Point.of_metrics(row))
            self.low, self.high = min(self.low, row.reward), max(self.high, row.reward)
        weights = self.components.weights
        bonus = sum(weights.get(k, 0.0) * v for k, v in row.components.items() if self.endorsed.component(k))
        self.gold.add_metrics(row, bonus)

    def _take(self, block: Block, trigger: Trigger, recent: deque[Block], archive: Archive) -> Point:
        self.step, self.trigger, self.rollouts = block.step, trigger, block.rollouts
        recent.append(block)
        held = sum(len(each.rollouts) for each in recent)
        while (held := held - len(recent[0].rollouts)) >= self.settings.buffer:
            recent.popleft()
        archive.offer(block)
        self.components.update(block.reward, block.components)
        self.gold.add_block(block, self.bonus(block), holdout=trigger == "evaluation")
        return Point.of_block(block)

    def _add_point(self, point: Point) -> None:
        self.points.append(point)
        self._steps.append(max(point.step, self._steps[-1]) if self._steps else point.step)
        self._pools.clear()
        if point.low <= point.high:
            self.low, self.high = min(self.low, point.low), max(self.high, point.high)
