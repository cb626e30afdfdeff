"""Gao et al.'s two curves for gold under over-optimisation, with d the square root of sequence KL."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from hackrun.stats.inference import Floats

Method = Literal["rl", "best_of_n"]

_LARGEST_EXPONENT = 700  # a little more would overflow a float


class Fit(NamedTuple):
    """Gold's gain is d(a - b ln d) under RL, and d(a - b d) under best-of-n."""

    method: Method
    a: float
    b: float

    @classmethod
    def to(cls, method: Method, d: Floats, gain: Floats) -> "Fit":
        a, b = np.linalg.lstsq(_terms(method, d), gain, rcond=None)[0]
        return cls(method, float(a), float(b))

    def gain(self, d: Floats) -> Floats:
        return _terms(self.method, d) @ [self.a, self.b]

    @property
    def peak(self) -> float:
        """The d of the highest gold; infinite if the curve never turns."""
        if self.b <= 0:
            return math.inf if self.a > 0 or self.b < 0 else 0.0
        if self.method == "best_of_n":
            return max(self.a / (2 * self.b), 0.0)
        return math.exp(min(self.a / self.b - 1, _LARGEST_EXPONENT))


def best_of_n(proxy: Floats, gold: Floats, n: int) -> float:
    """The expected gold of the sample with the highest proxy among n drawn without replacement. Ties share."""
    _, rank, counts = np.unique(proxy, return_inverse=True, return_counts=True)
    at_most = special.comb(np.cumsum(counts), n) / special.comb(len(proxy), n)
    return float(np.diff(at_most, prepend=0.0) @ (np.bincount(rank, gold) / counts))


def best_of_n_kl(n: int) -> float:
    """The KL, in nats, of the best of n samples from the policy that drew them."""
    return math.log(n) - (n - 1) / n


def _terms(method: Method, d: Floats) -> Floats:
    return np.column_stack([d, -special.xlogy(d, d) if method == "rl" else -(d**2)])
