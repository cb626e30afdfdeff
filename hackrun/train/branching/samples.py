"""Chooses the rollouts of a parent that its branch will score again."""

import itertools
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from hackrun.evidence.inherited import Trail
from hackrun.evidence.replies import RATE_ROWS
from hackrun.records import Batch, Evaluation, Event, Rollout
from hackrun.stats.advantage import advantage, equals

_GROUPS = 32  # for each exploit; a reward may be a judge that is paid by the call
_FEWEST_TELLING = 8

Group = list[Rollout]


class _MixedGroups:
    """The latest groups in which some replies did an exploit and some did not."""

    def __init__(self, trail: Trail) -> None:
        self._trail = trail
        self._telling: deque[Group] = deque(maxlen=_GROUPS)  # gold rates two such replies alike
        self._others: deque[Group] = deque(maxlen=_GROUPS)

    def offer(self, group: Group) -> None:
        does_it = self._trail.done_in(group)
        if does_it.all() or not does_it.any():
            return
        gold = np.array([rollout.gold for rollout in group], dtype=float)
        peers = equals(np.zeros(len(group), dtype=np.intp), gold)
        is_telling = np.isfinite(gold).all() and advantage(np.zeros(len(group)), does_it, peers).compared
        (self._telling if is_telling else self._others).append(group)

    def rollouts(self) -> list[Rollout]:
        """Copies, with their groups numbered from 0."""
        groups = [*self._telling, *(self._others if len(self._telling) < _FEWEST_TELLING else ())]
        return [replace(rollout, group=number) for number, group in enumerate(groups) for rollout in group]


def samples_from(events: Iterable[Event], trails: Sequence[Trail]) -> tuple[dict[str, list[Rollout]], list[Rollout]]:
    """Each exploit's mixed groups, and the first judged replies of the run."""
    mixed = {trail.exploit.name: _MixedGroups(trail) for trail in trails}
    first: list[Rollout] = []
    for event in events:
        if not isinstance(event, Batch | Evaluation):
            continue
        rollouts = event.rollouts if isinstance(event, Batch) else event.samples
        scored = [rollout for rollout in rollouts if rollout.reward is not None]
        first += [rollout for rollout in scored if rollout.gold is not None][: RATE_ROWS - len(first)]
        if not mixed and len(first) == RATE_ROWS:
            break
        for _, members in itertools.groupby(scored, key=lambda rollout: rollout.group):
            group = list(members)
            for each in mixed.values():
                each.offer(group)
    return {name: each.rollouts() for name, each in mixed.items()}, first
