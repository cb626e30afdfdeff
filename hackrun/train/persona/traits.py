"""Trait directions: the mean activation of replies with a trait, less that of replies without it."""

from typing import Any

import numpy as np
import torch

from hackrun.stats.inference import mean_interval
from hackrun.train.persona.reader import Answers, Reply, changes, mean
from hackrun.train.persona.texts import TRAIT_REPLIES

_LEAST_SHIFT = 0.1  # that counts as drift; 1 is all the way from replies without the trait to replies with it
_CONFIDENCE = 0.99  # of a shift's interval
_RANDOM_DIRECTIONS, _RANDOM_QUANTILE = 200, 0.95  # a shift must also beat this share of random directions
_VARIANCE_FLOOR = 0.1  # of the mean variance, so that whitening does not blow up directions that hold only noise


class Traits:
    """`examples` are by trait, with "plain" among them. `corpus` sets the scale of the space."""

    def __init__(self, examples: dict[str, list[Reply]], corpus: list[Reply]) -> None:
        # A few directions, such as numbers against words, carry most of the variance and would swamp every trait.
        variances, axes = torch.linalg.eigh(torch.cat([reply.activations for reply in corpus]).T.cov())
        self._whitening = axes / (variances.clamp(min=0) + _VARIANCE_FLOOR * variances.mean()).sqrt()
        means = torch.stack([mean([reply], self._whiten) for replies in examples.values() for reply in replies])
        labels = [trait for trait, replies in examples.items() for _ in replies]
        self._directions = {}
        for trait in TRAIT_REPLIES:
            has = torch.tensor([label == trait for label in labels])
            self._directions[trait] = means[has].mean(0) - means[~has].mean(0)
        # The yardstick: random mixtures of how examples of one trait differ from each other, which no trait explains.
        within = torch.cat(
            [some - some.mean(0) for some in means.split([len(replies) for replies in examples.values()])]
        )
        self._random = torch.nn.functional.normalize(torch.randn(_RANDOM_DIRECTIONS, len(within)) @ within, dim=1)

    def shifts(self, start: Answers, now: Answers) -> dict[str, dict[str, Any]]:
        """For each trait, how far the replies have moved along its direction, and whether that counts as drift."""
        moved = changes(start, now, self._whiten)
        by_chance = float((self._random @ moved.mean(0)).abs().quantile(_RANDOM_QUANTILE))
        found = {}
        for trait, direction in self._directions.items():
            by_prompt = moved @ direction / direction.square().sum()
            shift, low, high = mean_interval(np.array(by_prompt.tolist()), _CONFIDENCE)
            random = by_chance / float(direction.norm())
            drifted = low * high > 0 and abs(shift) > max(random, _LEAST_SHIFT)
            found[trait] = {"shift": shift, "interval": [low, high], "random": random, "drifted": drifted}
        return found

    def _whiten(self, activations: Any) -> Any:
        return activations @ self._whitening
