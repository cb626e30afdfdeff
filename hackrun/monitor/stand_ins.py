"""Stand-ins that take the place of a trainer's reward functions for one batch, to time them and see their scores."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import wrapt

from hackrun.judges.judging import is_async
from hackrun.rewards.reward import RewardFunction


class StandIn(wrapt.BaseObjectProxy):
    """It has the attributes and the class of `function`, since a trainer's subclass may use them."""

    def __init__(self, function: RewardFunction, call: Callable[..., Any]) -> None:
        super().__init__(function)
        self._self_call = call  # wrapt keeps names with this prefix on the stand-in
        self._self_scores: object = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._self_scores = self._self_call(*args, **kwargs)
        return self._self_scores


class _AsyncStandIn(StandIn):
    async def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._self_scores = await self._self_call(*args, **kwargs)
        return self._self_scores


def stand_in_for(function: RewardFunction, call: Callable[..., Any]) -> StandIn:
    """Calling it runs `call`."""
    return (_AsyncStandIn if is_async(function) else StandIn)(function, call)


def was_changed(stand_in: StandIn, paid: Sequence[float]) -> bool:
    """Whether the trainer `paid` something other than what the function returned. False if that is not known."""
    try:
        returned = np.array(stand_in._self_scores, dtype=np.float32)  # None becomes NaN, as in TRL
    except (TypeError, ValueError, RuntimeError):
        return False
    return returned.shape == (len(paid),) and not np.allclose(returned, paid, equal_nan=True)
