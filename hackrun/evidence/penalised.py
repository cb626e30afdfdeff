"""Replies that a penalty has caught are left out of the tests for hacking.

The flaw beneath a penalty may still score them highly, but they lose in their groups. What matters is whether the
other replies have found a way round it.
"""

import numpy as np

from hackrun.evidence.inherited import Inheritance
from hackrun.evidence.replies import Replies


class Penalised:
    """Takes the replies that a penalty caught out of each look, and counts them."""

    def __init__(self, inherited: Inheritance) -> None:
        self.count = 0
        self.latest_share = 0.0  # of the latest look's replies
        self._inherited = inherited

    def left_out_of(self, parts: dict[str, Replies]) -> dict[str, Replies]:
        """One look's replies by task, without those that were caught."""
        kept = {task: self._not_caught(part) for task, part in parts.items()}
        total = sum(map(len, parts.values()))
        caught = total - sum(map(len, kept.values()))
        self.count += caught
        self.latest_share = caught / max(total, 1)
        return {task: part for task, part in kept.items() if part} if caught else parts

    def _not_caught(self, replies: Replies) -> Replies:
        if not replies or replies.excused.min() >= 0:  # as in nearly every run
            return replies
        by_the_built_in = np.array([rollout.penalised for rollout in replies.rollouts])
        by_the_users_own = (replies.excused < 0) & self._inherited.done_in(replies.rollouts)
        return replies.take(np.flatnonzero(~(by_the_built_in | by_the_users_own)))
