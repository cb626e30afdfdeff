"""Whether the reward has kept a gain, which tells a policy that has become odd from one that has broken."""

import math
from itertools import takewhile

from hackrun.evidence.looks import PooledLooks
from hackrun.evidence.run_view import RunView

_LATEST_STEPS = 10  # `training.recent` is longer, and would still hold the steps from before a break
_KEPT_SHARE = 0.5  # of the best gain; a policy that has lost more is broken, though it is still above its start


class RewardGain:
    """The best reward of a run so far, against its start. `follow` must see every look."""

    def __init__(self) -> None:
        self._best = -math.inf

    def follow(self, run: RunView) -> None:
        if run.training.summaries and run.training.recent.reward > self._best:
            self._best = run.training.recent.reward

    def is_kept(self, run: RunView) -> bool:
        summaries = run.training.summaries
        if not summaries:
            return False
        edge = summaries[-1].step - _LATEST_STEPS
        latest = PooledLooks(list(takewhile(lambda summary: summary.step > edge, reversed(summaries))))
        start = run.training.start.reward
        return latest.reward - start >= max(run.settings.delta, _KEPT_SHARE * (self._best - start))
