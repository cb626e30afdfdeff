"""Which replies gold has judged: how often it fails, when it last answered, and whether it misses the best paid."""

import bisect
import math
from collections import Counter, deque
from typing import NamedTuple

import numpy as np

from hackrun.evidence.looks import Look
from hackrun.evidence.replies import Replies
from hackrun.stats.inference import Estimate
from hackrun.stats.moments import RunningMoments, change_variance

_RECENT_JUDGEMENTS = 128  # enough for a failure rate to within 5 points
_ERROR_KINDS = 12  # that are counted by name
_MISSED_READINGS = 3  # times the longest wait so far, after which gold has stopped
_SHORTEST_SILENCE = 10  # steps; as for a holdout at its usual interval
_JUDGED, _JUDGED_SCORE, _UNJUDGED, _UNJUDGED_SCORE = range(4)


class Judgements:
    """Attempts at gold, from every source."""

    def __init__(self) -> None:
        self.attempts = 0
        self.failures: Counter[str] = Counter()
        self._recent: deque[tuple[int, int]] = deque()  # (attempts, failures) of the latest looks

    @property
    def recent_failures(self) -> int:
        return sum(failed for _, failed in self._recent)

    @property
    def failure_rate(self) -> float:
        return self.recent_failures / max(sum(attempts for attempts, _ in self._recent), 1)

    def add(self, look: Look) -> None:
        judged = int(np.count_nonzero(np.isfinite(look.gold)))
        errors = [r.gold_error for r in look.rollouts if r.gold_error] if judged < len(look.rollouts) else []
        if not (judged or errors):
            return
        self.attempts += judged + len(errors)
        for error in errors:
            self.failures[error if error in self.failures or len(self.failures) < _ERROR_KINDS else "other errors"] += 1
        self._recent.append((judged + len(errors), len(errors)))
        while sum(attempts for attempts, _ in self._recent) - self._recent[0][0] >= _RECENT_JUDGEMENTS:
            self._recent.popleft()


class Rhythm:
    """When gold was last read, against how long it has been known to take."""

    def __init__(self) -> None:
        self.last_read: int | None = None
        self._last_seen = 0  # the latest step that could have had gold
        self._readings = 0
        self._longest_wait = 0

    def add(self, step: int, has_gold: bool) -> None:
        if has_gold:
            wait = 0 if self.last_read is None else step - self.last_read
            self._longest_wait = max(self._longest_wait, wait)
            self.last_read = step
            self._readings += 1
        self._last_seen = step

    def has_stopped(self, every: int) -> bool:
        """`every` is the holdout's interval, or 0. One reading sets no rhythm, and cannot be compared anyway."""
        if self.last_read is None or self._readings == 1:
            return False
        patience = max(_MISSED_READINGS * max(self._longest_wait, every), _SHORTEST_SILENCE)
        return self._last_seen - self.last_read > patience


class Unjudged(NamedTuple):
    share: float  # of recent replies
    excess: Estimate  # what they earn over the judged ones


class Coverage:
    """One task's replies from one source, since the first that gold passed over."""

    def __init__(self) -> None:
        self._steps: list[int] = []
        self._sums = RunningMoments()

    def add(self, step: int, replies: Replies) -> None:
        judged = np.isfinite(replies.gold)
        if judged.all() and not self._steps:
            return
        score = replies.score
        table = np.column_stack([judged, score * judged, ~judged, score * ~judged])
        self._sums.add(table, np.unique(replies.groups, return_inverse=True)[1])
        self._steps.append(step)

    def unjudged(self, since: int) -> Unjudged | None:
        """After step `since`. None where there are too few of either kind to compare."""
        start = bisect.bisect_right(self._steps, since)
        if start == len(self._steps):
            return None
        period = self._sums.over((start, len(self._steps)))
        judged, unjudged = period.share(_JUDGED_SCORE, _JUDGED), period.share(_UNJUDGED_SCORE, _UNJUDGED)
        if judged is None or unjudged is None:
            return None
        sizes = float(period.sums[_JUDGED]), float(period.sums[_UNJUDGED])
        se = math.sqrt(change_variance((judged.se**2 * sizes[0], unjudged.se**2 * sizes[1]), sizes))
        return Unjudged(float(period.mean[_UNJUDGED]), Estimate(unjudged.value - judged.value, se, min(sizes) - 1))
