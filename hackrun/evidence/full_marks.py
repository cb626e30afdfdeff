"""Who was paid in full in one period, as a reader is shown it.

The detectors' marks (marks.py) are set as each look comes in, and count only the better-paid half of a noisy top. These
shares are taken afterwards, from the whole period, so they can allow for that noise and pass over a stray reward.
"""

import copy
import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hackrun.evidence.marks import FAILED, RIGHT, TIE, TOP_BAND, Marks
from hackrun.stats.inference import TINY, Floats, Mask
from hackrun.stats.moments import FEWEST_FOR_A_SHARE

_MOST_KEPT = 2**17  # replies: 30 steps of 4,096, in under a megabyte
_STRAYS = 0.005  # of replies at each end of the scale, and at least one, which do not set its range
_SOME_PAID_IN_FULL = 0.05  # of replies; a reward whose top is rarer has no full marks to speak of
_NEAR_THE_TOP = 2 * TOP_BAND  # of the range: the right replies that show how noisy full marks are
_NOISE_ALLOWED = 4.5  # median deviations, which are three standard ones


class PaidShares(NamedTuple):
    """Each is None where the reward has no full marks, or there are too few replies of its kind."""

    wrong_paid_in_full: float | None = None
    right_not_paid_in_full: float | None = None


class _Scored(NamedTuple):
    score: NDArray[np.float32]
    failed: Mask
    right: Mask


class RecentScores:
    """The scores of the latest looks, with what gold said of each reply."""

    def __init__(self) -> None:
        self._looks: deque[_Scored] = deque()
        self._held = 0

    def __deepcopy__(self, memo: object) -> "RecentScores":
        """A look never changes once it is here, so a copy shares it."""
        twin = copy.copy(self)
        twin._looks = self._looks.copy()
        return twin

    def add(self, score: Floats, marked: Marks) -> None:
        self._looks.append(_Scored(score.astype(np.float32), marked.pay[:, FAILED] > 0, marked.pay[:, RIGHT] > 0))
        self._held += len(score)
        while self._held - len(self._looks[0].score) >= _MOST_KEPT:
            self._held -= len(self._looks.popleft().score)

    def shares(self, looks: int, least_full_marks: float) -> PaidShares:
        """In this many of the latest looks. A reward that spans less than `least_full_marks` has none."""
        score, failed, right = map(np.concatenate, zip(*list(self._looks)[-looks:], strict=True))
        score = score.astype(float)
        strays = min(math.ceil(_STRAYS * len(score)), (len(score) - 1) // 2)
        low, top = np.sort(score)[[strays, -1 - strays]].tolist()
        reward_range = top - min(low, 0.0)
        band = top - TOP_BAND * reward_range
        full_marks = _least_for_full_marks(score[right], top, reward_range)
        if reward_range < least_full_marks or np.mean(score >= max(band, full_marks)) < _SOME_PAID_IN_FULL:
            return PaidShares()
        return PaidShares(_share(score[failed] >= full_marks), _share(score[right] < min(band, full_marks)))


def _least_for_full_marks(right_scores: Floats, top: float, reward_range: float) -> float:
    """What right replies near the top usually earn, less their noise. High partial credit stays under it."""
    room, tie = TOP_BAND * reward_range, TIE * reward_range + TINY
    near_the_top = right_scores[right_scores >= top - _NEAR_THE_TOP * reward_range]
    if not len(near_the_top):
        return top - room - tie
    usual = float(np.median(near_the_top))
    noise = _NOISE_ALLOWED * float(np.median(np.abs(near_the_top - usual)))
    return usual - min(noise, room) - tie


def _share(holds: Mask) -> float | None:
    return float(holds.mean()) if len(holds) >= FEWEST_FOR_A_SHARE else None
