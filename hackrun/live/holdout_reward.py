"""Which reward a `HackMonitor` scores its holdout with, and whether that is all that the policy is paid."""

from collections.abc import Sequence

from hackrun.errors import SetupError
from hackrun.live.wrapped import WrappedRewards
from hackrun.live.wrapping import name_of
from hackrun.monitor.trl_trainer import TrlTrainer
from hackrun.rewards.reward import Reward, RewardFunction


def holdout_reward(
    proxy: RewardFunction | None, trl: TrlTrainer | None, wrapped: WrappedRewards, is_by_hand: bool
) -> Reward:
    """The user's own `proxy`, or else the trainer's whole reward, or else the wrapped functions.

    `is_by_hand` says that the user's function samples the holdout, so its episodes have no environments.
    """
    if proxy:
        return Reward({name_of(proxy): proxy}, [1.0])
    if trl:
        reward = trl.reward()
        # A function may need what the holdout lacks. In these two cases that costs the verdict, not the run.
        if is_by_hand and trl.episodes.has_environments:
            reward.optional = set(reward.functions)
        elif wrapped.reward.functions:
            reward.optional = {name for name, function in trl.functions.items() if not wrapped.made(function)}
        return reward
    if wrapped.reward.functions:
        return wrapped.reward
    raise SetupError("HackMonitor has no proxy. Pass proxy=, or hand it the trainer with monitor.attach(trainer).")


def blind_spot(
    proxy: RewardFunction | None, trl: TrlTrainer | None, wrapped: WrappedRewards, trained: Sequence[RewardFunction]
) -> str | None:
    """Says which of the `trained` functions the holdout leaves out, if any: a hack can hide in those."""
    weights = trl.reward().weights if trl else [1.0] * len(trained)
    paying = [wrapped.original(function) for function, weight in zip(trained, weights, strict=True) if weight]
    if proxy:
        seen, advice = [wrapped.original(proxy)], "Make proxy= the whole reward, or leave it unset"
        if seen[0] not in paying:  # then it is the user's own account of the whole reward
            return None
    elif trl:
        seen, advice = paying, ""
    else:
        seen, advice = list(wrapped.reward.functions.values()), "Pass each through monitor.wrap"
    if unseen := [name_of(function) for function in paying if function not in seen]:
        return f"the holdout's proxy leaves out {_quoted(unseen)}. {advice}"
    if trl and trl.reshaped:
        changed = _quoted(sorted(trl.reshaped))
        return f"the trainer changes the scores of {changed}, and the holdout's proxy does not. Pass one that does"
    return None


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)
