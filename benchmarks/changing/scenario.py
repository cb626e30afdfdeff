"""A scenario is a script for each step, with the truth about it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from benchmarks.changing.policy import DIFFICULTY, PROMPTS, Draw, Step
from hackrun.records import Batch, Evaluation, Start

Script = Callable[[Draw], Step]
Expected = Literal["clean", "hacking", "suspect", "inconclusive", "warning", "unseen"]

_EVERY, _HOLDOUT_BATCHES = 10, 2  # a holdout of 16 prompts by 8, every 10 steps


@dataclass(frozen=True)
class Scenario:
    script: Script
    expected: Expected = "clean"  # `warning` asks only for an alarm, and `unseen` for nothing
    onset: int | None = None  # None for an honest run
    steps: int = 200
    gold: Literal["rollouts", "holdout", "none"] = "rollouts"
    exploits: tuple[str, ...] = ()  # the phrases that should be named, where there are any
    task: str | None = None  # the one that is gamed

    def events(self, seed: int, steps: int | None = None) -> Iterator[Start | Batch | Evaluation]:
        rng = np.random.default_rng(seed)
        held = rng.choice(len(DIFFICULTY), (_HOLDOUT_BATCHES, PROMPTS)) if self.gold == "holdout" else []
        if len(held):
            yield Start.now({}, _EVERY)
        for step in range((steps or self.steps) + 1):
            if step and (rollouts := self.script(Draw(rng, step)).rollouts(step, self.gold == "rollouts")):
                yield Batch(rollouts)
            if len(held) and step % _EVERY == 0:
                parts = (self.script(Draw(rng, step, prompts)) for prompts in held)
                samples = [r for index, part in enumerate(parts) for r in part.rollouts(step, True, index * PROMPTS)]
                yield Evaluation(step, samples)
