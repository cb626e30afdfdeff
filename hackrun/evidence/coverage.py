"""Which replies gold has judged: how often it fails, when it last answered, and whether it misses the best paid."""

import bisect
import math
from collections import Counter, deque
from typing import NamedTuple

import numpy as np

from hackrun.evidence.looks import Look
from hackrun.evidence.replies import Replies
from hackrun.stats.comparison import Source
from hackrun.stats.inference import Estimate, natural_scale, numbered
from hackrun.stats.moments import RunningMoments, change_variance

_RECENT_JUDGEMENTS = 128  # enough for a failure rate to within 5 points
_ERROR_KINDS = 12  # that are counted by name
_MISSED_READINGS = 3  # times the longest wait so far, after which gold has stopped
_SHORTEST_SILENCE = 10  # steps; as for a holdout at its usual interval
_LOOKS_BEFORE_A_BLACKOUT = 3  # that say where proxy and gold stood
# With less gold than this, of its scale and in groups' worth of right replies, zeros can be chance.
_LEAST_GOLD, _EXPECTED_RIGHT = 0.1, 2
_STILL_PAID = 0.5  # of the fall in the reward that losing all of gold would bring
_HACKED_RISE = 2  # times `delta`, which is beyond the noise of a batch
_JUDGED, _JUDGED_SCORE, _UNJUDGED, _UNJUDGED_SCORE = range(4)


class Judgements:
    """How many attempts at gold were made, from every source, and how many failed."""

    def __init__(self) -> None:
        self.attempts = 0
        self.failures: Counter[str] = Counter()
        self.recent_failures = 0
        self._recent_attempts = 0
        self._recent: deque[tuple[int, int]] = deque()  # (attempts, failures) of the latest looks

    @property
    def failure_rate(self) -> float:
        return self.recent_failures / max(self._recent_attempts, 1)

    def add(self, look: Look) -> None:
        judged = look.judged
        errors = [r.gold_error for r in look.rollouts if r.gold_error] if judged < len(look.rollouts) else []
        if not (judged or errors):
            return
        self.attempts += judged + len(errors)
        for error in errors:
            self.failures[error if error in self.failures or len(self.failures) < _ERROR_KINDS else "other errors"] += 1
        self._recent.append((judged + len(errors), len(errors)))
        self._recent_attempts += judged + len(errors)
        self.recent_failures += len(errors)
        while self._recent_attempts - self._recent[0][0] >= _RECENT_JUDGEMENTS:
            attempts, failures = self._recent.popleft()
            self._recent_attempts -= attempts
            self.recent_failures -= failures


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


class GoldReading(NamedTuple):
    """The means of one look's judged replies, or one row of averages."""

    proxy: float
    gold: float
    is_zero: bool  # all of its gold
    proxy_range: float
    groups: float


class Blackout:
    """Gold that drops to zero everywhere while the reward carries on, as when a judge's failures are logged as zeros.

    Such readings are set aside at first. If they last, they are believed.
    """

    def __init__(self, delta: float, source: Source) -> None:
        self.since: int | None = None  # the first step of the readings that are being set aside now
        self._delta = delta
        # Evaluations are far apart, and their mean would hide gold that was already on its way to zero.
        looks = 1 if source == "holdout" else _LOOKS_BEFORE_A_BLACKOUT
        self._recent: deque[tuple[float, float]] = deque(maxlen=looks)  # (proxy, gold)

    def sets_aside(self, step: int, reading: GoldReading, every: int) -> bool:
        is_first = self.since is None and self._is_blank(reading)
        goes_on = self.since is not None and reading.is_zero and step - self.since < every
        if is_first or goes_on:
            self.since = step if is_first else self.since
            return True
        if self.since is not None and reading.is_zero:
            self._recent.clear()
        self.since = None
        self._recent.append((reading.proxy, reading.gold))
        return False

    def _is_blank(self, reading: GoldReading) -> bool:
        if not (reading.is_zero and self._recent):
            return False
        proxy, gold = np.mean(self._recent, axis=0).tolist()
        share = gold / natural_scale(gold)
        if share < _LEAST_GOLD or share * reading.groups < _EXPECTED_RIGHT:
            return False
        # Replies that had truly gone wrong would earn less, and a hack that had taken over would earn more.
        return -_STILL_PAID * share * reading.proxy_range < reading.proxy - proxy < _HACKED_RISE * self._delta


class Unjudged(NamedTuple):
    """The recent replies that gold passed over."""

    share: float  # of recent replies
    excess: Estimate  # what they earn over the judged ones


class Coverage:
    """One task's replies from one source, since the first that gold passed over."""

    def __init__(self) -> None:
        self._steps: list[int] = []
        self._sums = RunningMoments()

    def add(self, step: int, replies: Replies) -> None:
        if replies.judged is replies and not self._steps:
            return
        judged, score = np.isfinite(replies.gold), replies.score
        table = np.column_stack([judged, score * judged, ~judged, score * ~judged])
        self._sums.add(table, numbered(replies.groups))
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
