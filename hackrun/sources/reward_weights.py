"""Finds the reward in a table that has each reward function's score and the advantage, but no weights and no total.

Within a group, the advantage is a positive multiple of the reward less its mean. The reward functions come first among
the columns, so the reward is a weighted sum of the fewest leading columns for which that holds in every group.
"""

import numpy as np

from hackrun.stats.inference import TINY, Floats

_EXACT = 1e-8  # of the scores' squares: what float32 leaves unexplained
_ZERO = 1e-3  # an advantage or a weight that is smaller is rounding
_DIGITS = 3  # of a weight


class WeightFit:
    """Fits the weights of the reward functions to the advantages, a group at a time and in constant memory."""

    def __init__(self, columns: int) -> None:
        self._squares = np.zeros((columns, columns))  # of the scores, about each group's means
        self._unexplained = np.zeros((columns, columns))  # the same, once the advantage is fitted out
        self._along = np.zeros(columns)  # each column's covariance with the advantage
        self._unpaid = np.zeros(columns, dtype=bool)  # the sum up to here failed to rise with the advantage in a group

    def add(self, scores: Floats, advantage: Floats) -> None:
        """`scores` has a row for each rollout of one group."""
        scores = np.nan_to_num(scores, nan=0.0, posinf=0.0, neginf=0.0)
        scores = scores - scores.mean(axis=0)
        advantage = np.nan_to_num(advantage - advantage.mean())
        squares = scores.T @ scores
        self._squares += squares
        self._unexplained += squares
        if (size := float(np.linalg.norm(advantage))) > _ZERO:
            along = advantage @ scores / size
            self._unexplained -= np.outer(along, along)
            self._along += along
            self._unpaid |= np.cumsum(along) <= TINY

    @property
    def varies(self) -> list[bool]:
        """For each column, whether it ever differed within a group. One that never did has taught nothing."""
        return (np.diag(self._squares) > TINY).tolist()

    def weights(self) -> list[float] | None:
        """The weights of the leading columns that make up the reward, with the largest at 1. None if none do."""
        for size in range(1, len(self._along) + 1):
            if self._explains(np.ones(size)) and not self._unpaid[size - 1]:
                return [1.0] * size
            if (fitted := self._fitted(size)) is not None:
                return fitted.round(_DIGITS).tolist()
        return None

    def _explains(self, weights: Floats) -> bool:
        part = slice(len(weights))
        total = weights @ self._squares[part, part] @ weights
        return bool(total > TINY and weights @ self._unexplained[part, part] @ weights <= _EXACT * total)

    def _fitted(self, size: int) -> Floats | None:
        """Only if one set of weights fits, and it needs the last of these columns."""
        used = np.flatnonzero(self.varies[:size])
        if len(used) < 2 or used[-1] != size - 1:
            return None
        scale = np.sqrt(np.diag(self._squares)[used])
        residuals, directions = np.linalg.eigh(self._unexplained[np.ix_(used, used)] / np.outer(scale, scale))
        if residuals[1] <= _EXACT:  # a second set of weights fits as well
            return None
        found = directions[:, 0] / scale
        weights = np.ones(size)
        weights[used] = found / np.abs(found).max() * np.sign(found @ self._along[used])
        return weights if self._explains(weights) and abs(weights[-1]) > _ZERO else None
