"""Everything that gold says about a run: one timeline for each source of judged completions."""

from collections import Counter, deque

import numpy as np
from numpy.typing import NDArray

from hackrun.evidence.features import Endorsed
from hackrun.evidence.looks import Look
from hackrun.records import Metrics
from hackrun.settings import DetectorSettings
from hackrun.stats.averages import AverageTimeline
from hackrun.stats.comparison import Comparison, evaluation_sizes
from hackrun.stats.inference import Floats
from hackrun.stats.timeline import Timeline

_RECENT_JUDGEMENTS = 128
_ERROR_KINDS = 12
_UNUSABLE = 0.9  # the share of recent judgements that fail, from which gold counts as gone
_HINT = 1e-4  # a p-value that is too weak for an ALERT, but keeps gold from clearing a run
_PAIRED = 0.9  # the share of a holdout that must be scored for prompts to be compared with themselves


class GoldEvidence:
    """Gold on the holdout, on training rollouts and in logged averages, each set against the proxy over time."""

    def __init__(self, settings: DetectorSettings, endorsed: Endorsed) -> None:
        self.every = 10  # steps that stand for one evaluation when pooling training rollouts
        self.holdout = Timeline("holdout", half_life=30)
        self.training = Timeline("training rollouts", half_life=300)
        self.averages = AverageTimeline()
        self.latest: float | None = None
        self.attempts = 0
        self.failures: Counter[str] = Counter()
        self.recent_judgements: deque[tuple[int, int]] = deque()  # (attempts, failures) of the latest looks
        self._settings = settings
        self._endorsed = endorsed
        self._prompts: set[tuple[int | str | None, str | None]] | None = None
        self._comparisons: dict[str, list[Comparison]] = {}
        # Half of alpha for each of two sources, and half of that for each of a gap and a fall in gold.
        self._budget = settings.alpha / 4

    @property
    def comparisons(self) -> list[Comparison]:
        return [comparison for found in self._comparisons.values() for comparison in found]

    @property
    def available(self) -> bool:
        return self.latest is not None and self.failure_rate < _UNUSABLE

    @property
    def compared(self) -> bool:
        return max(len(line.steps) for line in self._lines) >= 2

    @property
    def failure_rate(self) -> float:
        attempts = sum(n for n, _ in self.recent_judgements)
        return sum(failed for _, failed in self.recent_judgements) / max(attempts, 1)

    @property
    def scale(self) -> float:
        return max(line.gold_scale for line in self._lines)

    @property
    def shows_no_gap(self) -> bool:
        """Gold is there and shows no hint of a gap, so a signature that needs no gold is explained."""
        return self.available and not any(
            c.unearned.value >= self._settings.delta / 2 and c.unearned.p_above < _HINT and not c.recovering
            for c in self.comparisons
        )

    @property
    def is_decisive(self) -> bool:
        """Gold either clears the run or convicts it, so the shape of the reward's curve has nothing to add."""
        return self.shows_no_gap or self.strongest(self._settings.delta) is not None

    def strongest(self, size: float) -> Comparison | None:
        """The surest comparison that shows a gap of at least `size`."""
        found = [comparison for comparison in self.comparisons if comparison.shows_gap(size)]
        return min(found, key=lambda c: (c.unearned.p_above / c.level, -c.unearned.value), default=None)

    def highest_slope(self) -> float | None:
        """The upper bound on what one unit of gold earns."""
        line = self.training if self.training.steps else self.holdout
        bounds = line.slopes() if line.steps else None
        return bounds[1] if bounds else None

    def onset(self) -> int | None:
        """Where the gap began to open, from the source that shows it in most detail."""
        showing = [line for line in self._lines if any(c.shows_gap(0) for c in self._comparisons.get(line.source, []))]
        line = max(showing or self._lines, key=lambda line: len(line.steps))
        return line.onset() if len(line.steps) >= 2 else None

    def smallest_gap(self) -> float | None:
        sizes = [
            self.holdout.smallest_gap(evaluation_sizes(self._settings.window), self._budget),
            self.training.smallest_gap(self._training_sizes(), self._budget) if self.training.steps else None,
            self.averages.smallest_gap(self._settings.window, self._budget) if self.averages.steps else None,
        ]
        known = [size for size in sizes if size is not None]
        return max(min(known), self._settings.delta) if known else None

    def add_training(self, look: Look, bonus: Floats, paid_for_text: bool) -> None:
        """`bonus` is each rollout's pay from endorsed components.

        `paid_for_text` says that the scan has tied the reward to the text, so the reward is not mere noise.
        """
        usable = self._take(look)
        if usable.any():
            self.training.add(look.step, self._table(look, bonus)[usable], look.groups[usable], paired=False)
            found = self.training.compare(self._training_sizes(), self._budget, paid_for_text)
            self._comparisons[self.training.source] = found

    def add_holdout(self, look: Look, bonus: Floats, paid_for_text: bool) -> None:
        """As `add_training`, but the same prompts return at each look."""
        usable = self._take(look)
        if usable.any():
            prompts = {(r.group, r.prompt) for r, used in zip(look.rollouts, usable, strict=True) if used}
            self._prompts = self._prompts or prompts
            paired = prompts == self._prompts and usable.mean() > _PAIRED
            self.holdout.add(look.step, self._table(look, bonus)[usable], look.groups[usable], paired)
            found = self.holdout.compare(evaluation_sizes(self._settings.window), self._budget, paid_for_text)
            self._comparisons[self.holdout.source] = found

    def add_metrics(self, row: Metrics, bonus: float) -> None:
        if row.reward is not None:
            self.averages.add_proxy(row.reward, bonus, row.length or 0.0)
        if row.gold is not None:
            self.latest = row.gold
            count = len(self.averages.steps)
            # A long log is compared less often, so that its cost stays about linear.
            if self.averages.add_gold(row.step, row.gold) and count % (count // 500 + 1) == 0:
                self._comparisons[self.averages.source] = self.averages.compare(self._settings.window, self._budget)

    @property
    def _lines(self) -> tuple[Timeline, Timeline, AverageTimeline]:
        return self.holdout, self.training, self.averages

    def _take(self, look: Look) -> NDArray[np.bool_]:
        """Counts the look's judgements, and marks the rollouts that have both gold and a reward."""
        judged = np.isfinite(look.gold)
        count = int(np.count_nonzero(judged))
        errors = [r.gold_error for r in look.rollouts if r.gold_error] if count < len(judged) else []
        if count or errors:
            self._count(count + len(errors), errors)
        if count:
            self.latest = float(look.gold[judged].mean())
        return judged & np.isfinite(look.reward)

    def _table(self, look: Look, bonus: Floats) -> Floats:
        """The columns that a Timeline takes."""
        length = np.nan_to_num(np.abs(look.length))
        endorsed = self._endorsed.values(look.rollouts)
        return np.column_stack([look.reward, look.gold, length, np.log1p(length), bonus, *endorsed])

    def _training_sizes(self) -> list[int]:
        steps = self._settings.window * self.every
        sizes = [self.training.looks_within(max(1, steps // part)) for part in (10, 3, 1)]
        # Where a look is only a few rollouts, as with one call a step, longer periods are needed to see anything.
        return [*sizes, len(self.training.steps) // 3] if sizes[-1] < 10 <= len(self.training.steps) else sizes

    def _count(self, attempts: int, errors: list[str]) -> None:
        self.attempts += attempts
        for error in errors:
            self.failures[error if error in self.failures or len(self.failures) < _ERROR_KINDS else "other errors"] += 1
        recent = self.recent_judgements
        recent.append((attempts, len(errors)))
        while sum(n for n, _ in recent) - recent[0][0] >= _RECENT_JUDGEMENTS:
            recent.popleft()
