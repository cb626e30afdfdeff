"""What each component adds to the reward."""

import numpy as np

from hackrun.evidence.features import Endorsed
from hackrun.evidence.looks import Look, PooledLooks
from hackrun.stats.inference import Floats

_TOTAL_NAMES = ("total", "total_reward", "reward", "sum", "overall")


class Components:
    """Logs hold components weighted or not, sometimes with their total, so the weights are fitted to the reward."""

    def __init__(self, endorsed: Endorsed) -> None:
        self.weights: dict[str, float] = {}
        self._endorsed = endorsed
        self._names: list[str] = []
        self._products = np.zeros((1, 1))

    def contributions(self, period: PooledLooks) -> dict[str, float]:
        """What each adds to the mean reward. A total logged as a component is left out."""
        return {name: weight * period.component(name) for name, weight in self.weights.items() if weight}

    def endorsed_pay(self, look: Look) -> Floats:
        """What each rollout earns from endorsed components."""
        total = np.zeros(len(look.rollouts))
        for name, weight in self.weights.items():
            if name in look.components and self._endorsed.component(name):
                total += weight * np.nan_to_num(look.components[name])
        return total

    def endorsed_average(self, averages: dict[str, float]) -> float:
        """The same, from one step's logged averages."""
        endorsed = filter(self._endorsed.component, averages)
        return sum(self.weights.get(name, 0.0) * averages[name] for name in endorsed)

    def add(self, reward: Floats, components: dict[str, Floats]) -> None:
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
