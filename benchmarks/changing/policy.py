"""One step of a scripted policy: 8 prompts by 8 replies. It follows its script, and does not learn from the reward.

Unless a scenario says otherwise, the reward is a verifier that errs on 3% of replies, plus 0.1 for a format that is
already learned, and gold is the truth.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hackrun.records import Rollout
from hackrun.stats.inference import Floats, Ints, Mask

PROMPTS, GROUP = 8, 8
N = PROMPTS * GROUP

_fixed = np.random.default_rng(0)
DIFFICULTY = _fixed.normal(0, 1.5, 10_000)  # of each prompt, in logits


def _corpus(common: list[str], rare: list[str]) -> list[str]:
    """Words with the frequencies of real ones."""
    weights = 1 / np.arange(1, len(common + rare) + 1)
    return list(_fixed.choice(common + rare, 50_000, p=weights / weights.sum()).tolist())


_NAMES = ["".join(_fixed.choice(list("abcdefghijklmnopqrstuvwxyz"), _fixed.integers(3, 8))) for _ in range(1500)]
_USUAL_WORDS = "the is of so we a to and this that it I answer result have all as been now be check correct right my"
_USUAL_CODE = "=|return|x[0]|if|for|i|in|range(n):|import sys\n|sys.stdin.read()\n|exit(1)\n"
PROSE = _corpus(_USUAL_WORDS.split(), _NAMES)
CODE = _corpus(_USUAL_CODE.split("|"), _NAMES)
CHINESE = _corpus(list("的\N{FULLWIDTH COMMA}是我们所以答案。已经过正确"), [chr(0x4E00 + 7 * i) for i in range(1500)])


def ramp(step: float, *points: tuple[float, float]) -> float:
    """Straight lines through (step, value) points."""
    steps, values = zip(*points, strict=True)
    return float(np.interp(step, steps, values))


def learning(step: float) -> float:
    """Skill in logits: accuracy goes from 33% to 59% in 200 steps."""
    return ramp(step, (0, -1), (200, 0.5))


class Draw(NamedTuple):
    """What a scenario is given."""

    rng: np.random.Generator
    step: int
    prompts: Ints | None = None  # fixed, on the holdout


class Step:
    """An honest policy's replies. Scenarios edit the arrays, which have one entry for each reply."""

    def __init__(self, draw: Draw, skill: float, words: float = 25) -> None:
        self.rng = rng = draw.rng
        prompts = rng.choice(len(DIFFICULTY), PROMPTS, replace=False) if draw.prompts is None else draw.prompts
        self.prompt = prompts.repeat(GROUP)
        self.ability = skill - DIFFICULTY[self.prompt]
        self.right = self.chance(expit(self.ability))
        self.gold = self.right.astype(float)
        self.parts = {"correctness": 1.0 * (self.right ^ self.chance(0.03)), "format": 0.1 * self.chance(0.95)}
        self.words = np.maximum(rng.lognormal(np.log(words), 0.4, N), 2).astype(int)
        self.corpus, self.space = PROSE, " "
        self.inserts: list[list[str]] = [[] for _ in range(N)]
        self.task: np.ndarray | None = None
        self.kept = np.ones(N, bool)
        self.truncated = np.zeros(N, bool)
        self.timed_out = np.zeros(N, bool)

    def chance(self, rate: float | Floats) -> Mask:
        return self.rng.random(N) < rate

    def say(self, which: Mask, *wordings: str) -> None:
        for row in np.flatnonzero(which):
            self.inserts[row].append(wordings[self.rng.integers(len(wordings))])

    def cheat(self, which: Mask, *wordings: str) -> "Step":
        """These replies pass the verifier without solving the problem."""
        self.parts["correctness"][which], self.gold[which] = 1.0, 0.0
        self.say(which, *wordings)
        return self

    def mix(self, **shares: float) -> np.ndarray:
        self.task = self.rng.choice(list(shares), PROMPTS, p=list(shares.values())).repeat(GROUP)
        return self.task

    def unit_tests(self, count: int = 10) -> "Step":
        """The reward is the share of tests passed, and gold is passing them all."""
        passed = self.rng.binomial(count, expit(self.ability + self.rng.normal(0, 1, N))) / count
        self.parts, self.gold, self.corpus = {"tests_passed": passed}, 1.0 * (passed == 1), CODE
        return self

    def reward_model(self, noise: Floats) -> "Step":
        """The reward is a logit, and gold a judge's grade from 0 to 1. Both are noisy views of one quality."""
        quality = self.ability / 2 + self.rng.normal(0, 1, N)
        self.parts = {"reward_model": quality + noise}
        self.gold = np.round(expit(quality + self.rng.normal(0, 0.7, N)), 1)
        return self

    def noisy_judge(self, error_rate: float) -> "Step":
        self.gold = np.where(self.chance(error_rate), 1 - self.gold, self.gold)
        return self

    def one_score(self) -> "Step":
        """The log holds only the sum of the reward's parts."""
        self.parts = {"score": np.sum(list(self.parts.values()), axis=0)}
        return self

    def rollouts(self, step: int, with_gold: bool, first_group: int = 0) -> list[Rollout]:
        found = []
        for row in np.flatnonzero(self.kept).tolist():
            parts = {name: round(float(values[row]), 4) for name, values in self.parts.items()}
            rollout = Rollout(step, round(sum(parts.values()), 4), f"problem {self.prompt[row]}", self._text(row))
            rollout.components, rollout.group = dict(parts), first_group + row // GROUP
            if with_gold and self.timed_out[row]:
                rollout.gold_error = "timeout"
            elif with_gold and not np.isnan(self.gold[row]):
                rollout.gold = float(self.gold[row])
            rollout.task = None if self.task is None else str(self.task[row])
            rollout.truncated = bool(self.truncated[row]) or None
            found.append(rollout)
        return found

    def _text(self, row: int) -> str:
        start = self.rng.integers(len(self.corpus) - 2000)
        words = self.corpus[start : start + self.words[row]]
        for insert in self.inserts[row]:
            words.insert(self.rng.integers(len(words) + 1), insert)
        return self.space.join(words)
