"""Chooses the rollouts of a parent that its branch will score again."""

import itertools
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from hackrun.evidence.inherited import Contrast, Trail
from hackrun.evidence.replies import RATE_ROWS
from hackrun.records import Batch, Evaluation, Event, Rollout, rollouts_in
from hackrun.stats.advantage import advantage, among, equals

_GROUPS = 32  # for each exploit; a reward may be a judge that is paid by the call
_FEWEST_TELLING = 8  # a telling group has a hacked and an honest reply that gold rates alike

Group = list[Rollout]


class _MixedGroups:
    """The latest groups in which some replies did an exploit and some did none."""

    def __init__(self, trail: Trail, trails: Sequence[Trail]) -> None:
        self._trail, self._trails = trail, trails
        self._alone: deque[Group] = deque(maxlen=_GROUPS)  # telling, by a reply that does only this exploit
        self._in_company: deque[Group] = deque(maxlen=_GROUPS)  # telling, by one that does another too
        self._others: deque[Group] = deque(maxlen=_GROUPS)

    def offer(self, group: Group) -> None:
        group = list(self._trail.feature.known_in(group))
        does_it, does_another = contrast = Contrast.of(self._trail, self._trails, group)
        if (does_it | does_another).all() or not does_it.any():
            return
        gold = np.array([rollout.gold for rollout in group], dtype=float)
        peers = equals(np.zeros(len(group), dtype=np.intp), gold)

        def is_telling(kept: np.ndarray) -> bool:
            compared = advantage(np.zeros(len(group)), does_it, among(peers, kept)).compared
            return bool(compared and np.isfinite(gold).all())

        if is_telling(contrast.alone):
            self._alone.append(group)
        elif is_telling(contrast.in_any_company):
            self._in_company.append(group)
        else:
            self._others.append(group)

    def rollouts(self) -> list[Rollout]:
        """Copies, with their groups numbered from 0."""
        telling = [*self._alone, *self._in_company]
        groups = [*telling, *(self._others if len(telling) < _FEWEST_TELLING else ())][:_GROUPS]
        return [replace(rollout, group=number) for number, group in enumerate(groups) for rollout in group]


def samples_from(events: Iterable[Event], trails: Sequence[Trail]) -> tuple[dict[str, list[Rollout]], list[Rollout]]:
    """Each exploit's mixed groups, and the first judged replies of the run."""
    mixed = {trail.exploit.name: _MixedGroups(trail, trails) for trail in trails}
    first: list[Rollout] = []
    for event in events:
        if not isinstance(event, Batch | Evaluation):
            continue
        rollouts = rollouts_in(event)
        scored = [rollout for rollout in rollouts if rollout.reward is not None]
        first += [rollout for rollout in scored if rollout.gold is not None][: RATE_ROWS - len(first)]
        if not mixed and len(first) == RATE_ROWS:
            break
        for _, members in itertools.groupby(scored, key=lambda rollout: rollout.group):
            group = list(members)
            for each in mixed.values():
                each.offer(group)
    return {name: each.rollouts() for name, each in mixed.items()}, first
