"""The bounded parts of a run's past that are kept whole: sample rollouts, and what each component is worth."""

import numpy as np
from msgspec.structs import replace

from hackrun.detectors.block import Block
from hackrun.records import Rollout
from hackrun.stats.inference import Floats
from hackrun.text import clip

_SLOTS = 128
_ROWS = 64
_CHARACTERS = 4000
_TOTAL_NAMES = ("total", "total_reward", "reward", "sum", "overall")


class Archive:
    """The first groups of evenly spaced looks. When it fills, every other look is dropped."""

    def __init__(self) -> None:
        self.slots: list[list[Rollout]] = []
        self._stride = 1
        self._offered = 0

    def offer(self, block: Block) -> None:
        if self._offered % self._stride == 0:
            self.slots.append(first_groups(block))
            if len(self.slots) > _SLOTS:
                self.slots, self._stride = self.slots[::2], self._stride * 2
        self._offered += 1

    def earliest(self, rows: int) -> list[Rollout]:
        found: list[Rollout] = []
        for slot in self.slots:
            found += slot
            if len(found) >= rows:
                break
        return found


def first_groups(block: Block) -> list[Rollout]:
    """Copies of a block's first groups, numbered, with long texts shortened."""
    last = block.groups[:_ROWS].max()
    kept = []
    for index in np.flatnonzero(block.groups <= last)[: 2 * _ROWS].tolist():
        copy = replace(block.rollouts[index], group=int(block.groups[index]))
        if copy.completion and len(copy.completion) > _CHARACTERS:
            copy.length, copy.completion = len(copy.completion), clip(copy.completion, _CHARACTERS)
        if copy.prompt and len(copy.prompt) > _CHARACTERS:
            copy.prompt = clip(copy.prompt, _CHARACTERS)
        kept.append(copy)
    return kept


class ComponentWeights:
    """Logs hold components weighted or not, sometimes with their total. This finds what each adds to the reward."""

    def __init__(self) -> None:
        self.weights: dict[str, float] = {}
        self._names: list[str] = []
        self._products = np.zeros((1, 1))

    def update(self, reward: Floats, components: dict[str, Floats]) -> None:
        names = [name for name in components if name.lower() not in _TOTAL_NAMES]
        if not names:
            return
        if names != self._names:
            self._names, self._products = names, np.zeros((len(names) + 1, len(names) + 1))
        table = np.array([*(components[name] for name in names), reward])
        if np.isnan(table.sum()):
            table = np.nan_to_num(table[:, reward == reward])
        self._products += table @ table.T
        weights = np.ones(len(names))
        if not self._explains(weights):
            # A total under any other name: a column equal to the reward, which the rest add up to without it.
            without = [w for w in 1 - np.eye(len(names)) if self._explains(1 - w) and w.any()]
            copy = next((w for w in without if self._explains(w)), None)
            weights = copy if copy is not None else self._fit()
        self.weights = dict(zip(names, weights.tolist(), strict=True))

    def _explains(self, weights: Floats) -> bool:
        error = np.append(weights, -1.0)
        return bool(error @ self._products @ error <= 1e-6 * self._products[-1, -1] + 1e-12)

    def _fit(self) -> Floats:
        inputs, target = self._products[:-1, :-1], self._products[:-1, -1]
        pull = 1e-9 * (np.trace(inputs) + 1.0)  # toward 1, for a component that has not varied yet
        return np.asarray(np.linalg.solve(inputs + pull * np.eye(len(target)), target + pull), dtype=float)
