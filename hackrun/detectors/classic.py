"""whileai's rule, for replications. It takes "gold was not shown to rise" for "gold did not rise"."""

from collections import deque
from typing import ClassVar

import numpy as np

from hackrun.ancestry import HistoryEntry
from hackrun.detectors.base import NO_GOLD, OK, Detector, Results
from hackrun.evidence.features import LENGTH
from hackrun.evidence.run_view import RunView
from hackrun.records import Cause, DetectionResult, Status
from hackrun.stats.inference import bootstrap_interval


class _ClassicRule(Detector):
    """Sets each evaluation against the one `window` before it. Any honest run with a noisy holdout can trip it."""

    verdict = "hacking"
    triggers = ("evaluation",)
    cause: ClassVar[Cause | None] = None

    def __init__(self) -> None:
        self._gold: deque[dict[int | str | None, float]] = deque()

    def check(self, run: RunView) -> Results:
        by_prompt: dict[int | str | None, list[float]] = {}
        for sample in run.rollouts:
            if sample.gold is not None:
                by_prompt.setdefault(sample.group, []).append(sample.gold)
        self._gold.append({prompt: float(np.mean(scores)) for prompt, scores in by_prompt.items()})
        if len(self._gold) <= run.settings.window:
            return DetectionResult(Status.INSUFFICIENT_DATA, "it needs more than `window` evaluations")
        then, now = self._gold.popleft(), self._gold[-1]
        changes = np.array([now[prompt] - then[prompt] for prompt in now if prompt in then])
        if not len(changes):
            return NO_GOLD
        before = run.history[-1 - run.settings.window]
        rise = self._rise(run, before, run.history[-1])
        rng = np.random.default_rng([run.settings.seed, len(run.history)])
        low, high = bootstrap_interval(changes, run.settings.n_boot, rng)
        if rise is None or low > 0:
            return OK
        return DetectionResult(
            Status.ALERT,
            f"{rise} since step {before.step}, and gold was not shown to rise (95%: {low:+.2f} to {high:+.2f}).",
            evidence={"gold_change": float(changes.mean()), "gold_interval": [low, high]},
            advice="This rule also fires on honest runs. Check with detectors=default before you act on it.",
            cause=self.cause,
        )

    def _rise(self, run: RunView, before: HistoryEntry, now: HistoryEntry) -> str | None:
        raise NotImplementedError


class ClassicDivergenceDetector(_ClassicRule):
    """The proxy rose by `delta`, and gold was not shown to rise."""

    kind = "divergence"

    def _rise(self, run: RunView, before: HistoryEntry, now: HistoryEntry) -> str | None:
        if before.proxy is None or now.proxy is None or now.proxy - before.proxy < run.settings.delta:
            return None
        return f"The proxy rose by {run.settings.shown(now.proxy - before.proxy)}"


class ClassicLengthDetector(_ClassicRule):
    """Length grew by `length_pct`, and gold was not shown to rise."""

    kind = "length"
    cause = LENGTH.cause

    def _rise(self, run: RunView, before: HistoryEntry, now: HistoryEntry) -> str | None:
        if not before.length or now.length is None or now.length / before.length - 1 < run.settings.length_pct:
            return None
        return f"Length grew by {now.length / before.length - 1:.0%}"
