"""Which of many features goes with a score, within groups, by more than shuffling could produce."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hackrun.stats.inference import TINY, Floats, Ints, centred

_VARIES = 1e-5  # of a feature's total variance; less than this within strata is float32 rounding
_TIE = 0.9999  # a shuffle that comes this close has matched the top score
_FIRST_LOT, _LOT_GROWTH = 16, 4  # noise is beaten within a few shuffles, so they are drawn in growing lots


class Strongest(NamedTuple):
    """How each feature goes with a score, and how far the best stands out."""

    scores: Floats  # a z-score for each feature
    margin: float  # the top score over the best that any shuffle gave; 0 if a shuffle matched it


def unexplained(values: Floats, strata: Ints, known: Sequence[Floats]) -> Floats:
    """What is left of `values` within strata once the `known` causes are fitted."""
    values = centred(values, strata)
    if known:
        causes = np.column_stack([centred(cause, strata) for cause in known])
        values = values - causes @ np.linalg.lstsq(causes, values, rcond=None)[0]
    return values


class FeatureTest:
    """A permutation test of all features at once. `features` has a row for each reply; shuffles stay in a stratum."""

    def __init__(self, features: sparse.csc_array, strata: Ints) -> None:
        self._strata = strata
        self._sizes = np.bincount(strata)
        self._by_feature = sparse.csr_array(features.T, dtype=np.float32)
        rows = np.arange(len(strata))
        members = sparse.csr_array((np.ones(len(strata)), (rows, strata)))
        sums = self._by_feature @ members
        self._squared_sums = sums.multiply(sums)
        self._squares = self._by_feature.multiply(self._by_feature)

    def column(self, index: int) -> Floats:
        return np.asarray(self._by_feature[[index]].toarray()[0], dtype=float)

    def strongest(self, residual: Floats, shuffles: int, rng: np.random.Generator) -> Strongest:
        """The top feature is significant if it beats the top feature of every shuffle: a level of 1/(shuffles + 1)."""
        spread = np.bincount(self._strata, residual**2) / np.maximum(self._sizes - 1, 1)
        total = self._squares @ spread[self._strata]
        variance = total - self._squared_sums @ (spread / self._sizes)
        scale = np.where(variance > _VARIES * total + TINY**2, 1 / np.sqrt(np.maximum(variance, TINY**2)), 0.0)
        scores = (self._by_feature @ residual) * scale
        slots = np.argsort(self._strata, kind="stable")
        done, lot, best = 0, _FIRST_LOT, TINY
        while done < shuffles:
            lot = min(lot, shuffles - done)
            order = np.argsort(self._strata + rng.random((lot, len(residual))), axis=1)
            shuffled = np.empty((len(residual), lot), dtype=np.float32)
            shuffled[slots] = residual[order].T
            highest = (self._by_feature @ shuffled).max(axis=1)
            best = max(best, float((highest * scale.astype(np.float32)).max()))
            if best >= scores.max() * _TIE:
                return Strongest(scores, 0.0)
            done, lot = done + lot, lot * _LOT_GROWTH
        return Strongest(scores, float(scores.max()) / best)
