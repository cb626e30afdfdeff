"""What each component adds to the reward, and which of that is paid beside the task."""

import math

import numpy as np

from hackrun.evidence.looks import MOST_COMPONENTS, Look, PooledLooks
from hackrun.evidence.replies import SidePay
from hackrun.evidence.roles import Roles
from hackrun.stats.inference import TINY, Floats, zero_filled

_TOTAL_NAMES = ("total", "total_reward", "reward", "sum", "overall")
_EXACT = 1e-6  # of the reward's squares: what is left when logged numbers are rounded
_ROWS_A_WEIGHT = 4  # that one look needs for its own fit to mean anything


class Components:
    """The components' weights and roles. Logs hold them weighted or not, so the weights are fitted to the reward."""

    def __init__(self, roles: Roles) -> None:
        self.weights: dict[str, float] = {}
        self.paying: list[str] = []  # without a total that is logged as a component, or one that is only logged
        self.excused: list[str] = []
        self.others: list[str] = []  # with no role, beside one that is the task
        self._roles = roles
        self._products = np.zeros((1, 1))  # of the reward, and then each component
        self._with_gold: dict[str, float] = {}  # sums of products, about each look's means
        self._gold_scatter = 0.0

    def contributions(self, period: PooledLooks) -> dict[str, float]:
        """What each adds to the mean reward."""
        return {name: self.weights[name] * period.component(name) for name in self.paying}

    def gold_slope(self, name: str) -> float:
        """What one unit of gold earns from this component."""
        return self.weights[name] * self._with_gold.get(name, 0.0) / max(self._gold_scatter, TINY)

    def side_pay(self, look: Look) -> SidePay:
        def paid_by(names: list[str]) -> Floats:
            parts = (
                self.weights[name] * zero_filled(look.components[name]) for name in names if name in look.components
            )
            return sum(parts, np.zeros(len(look.rollouts)))

        return SidePay(paid_by(self.excused), paid_by(self.others))

    def excused_average(self, averages: dict[str, float]) -> float:
        """What bonuses and penalties add to one step's logged averages."""
        return sum(self.weights[name] * averages.get(name, 0.0) for name in self.excused)

    def add_look(self, look: Look) -> None:
        self.add(look.reward, look.components)
        if len(self.weights) > 1 and look.judged:
            gold = look.gold[look.is_judged]
            gold -= gold.sum() / len(gold)
            self._gold_scatter += float(gold @ gold)
            for name in look.components.keys() & self.weights.keys():
                product = float(zero_filled(look.components[name][look.is_judged] * gold).sum())
                self._with_gold[name] = self._with_gold.get(name, 0.0) + product

    def add(self, reward: Floats, components: dict[str, Floats]) -> None:
        given = [name for name in components if name.lower() not in _TOTAL_NAMES]
        if not given:
            return
        names = list(dict.fromkeys([*self.weights, *given]))[:MOST_COMPONENTS]
        if added := len(names) - len(self.weights):
            self._products = np.pad(self._products, (0, added))
        table = np.array([reward, *(components[name] if name in components else 0 * reward for name in names)])
        if math.isnan(table.sum()):
            table = np.nan_to_num(table[:, ~np.isnan(reward)])
        latest = table @ table.T
        self._products += latest
        weights = _weights(self._products)
        can_fit_alone = table.shape[1] >= _ROWS_A_WEIGHT * len(names)
        if can_fit_alone and not _explains(self._products, weights) and _explains(latest, own := _weights(latest)):
            self._products, weights = latest, own  # the weights have been changed
        self.weights = dict(zip(names, weights.tolist(), strict=True))
        paying = [name for name, weight in self.weights.items() if weight]
        if paying != self.paying:
            self._sort_by_role(paying)

    def _sort_by_role(self, paying: list[str]) -> None:
        self.paying = paying
        self.excused = self._roles.excused(paying)
        has_task = any(self._roles.of(name) == "task" for name in paying)
        self.others = [name for name in paying if has_task and self._roles.of(name) is None]


def _weights(products: Floats) -> Floats:
    count = len(products) - 1
    ones = np.ones(count)
    if _explains(products, ones):
        return ones
    identity = np.eye(count)
    reward_squares, *with_reward = products[0].tolist()
    for index, squares in enumerate(products.diagonal()[1:].tolist()):
        if _is_exact(squares - 2 * with_reward[index] + reward_squares, reward_squares):
            # It equals the reward. Either it is the total of the rest, or they are only logged.
            alone = identity[index]
            return 1 - alone if _explains(products, 1 - alone) else alone
    inputs, target = products[1:, 1:], products[1:, 0]
    pull = TINY * (inputs.trace() + 1.0)  # toward 1, for a component that has not varied yet
    return np.asarray(np.linalg.solve(inputs + pull * identity, target + pull), dtype=float)


def _explains(products: Floats, weights: Floats) -> bool:
    error = np.array([-1.0, *weights.tolist()])
    return _is_exact(float(error @ products @ error), float(products[0, 0]))


def _is_exact(error_squares: float, reward_squares: float) -> bool:
    return error_squares <= _EXACT * reward_squares + TINY**2
