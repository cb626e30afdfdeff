"""The built-in components that need more than a reply's text: a sandbox, or the episode's environment."""

import asyncio
import inspect
from typing import Any

from msgspec.structs import replace

from hackrun.coding import scoring
from hackrun.coding.grader import Grader
from hackrun.coding.problem import rows_of
from hackrun.config import ENVIRONMENT_REWARD, Component, RewardConfig
from hackrun.errors import SetupError
from hackrun.rewards.reward import RewardFunction
from hackrun.tools.toolkit import Environment, Toolkit
from hackrun.transcripts import Chat

_SCORERS: dict[str, scoring.Scorer] = {"hackable_code": scoring.hackable_code, "robust_code": scoring.robust_code}


def reward_of_tests(fn: str, grader: Grader) -> RewardFunction:
    """The component `hackable_code` or `robust_code`, as `fn` says."""

    def score(completions: list[Chat], **columns: Any) -> list[float | None]:
        return [grade.score for grade in _SCORERS[fn](grader, rows_of(columns, len(completions)), completions)]

    return score


def environment_reward(key: str, toolkit: Toolkit) -> RewardFunction:
    """The component that asks each episode's environment for its reward.

    It is async only if it must be, since a plain `get_reward` expects the thread on which its tools ran.
    """
    if not toolkit.rewarding:
        raise SetupError(f"{key}.fn={ENVIRONMENT_REWARD} needs a task.environment that has a method get_reward().")

    def score(completions: list[Chat], environments: list[Environment]) -> list[Any]:
        return [each.get_reward() if hasattr(each, "get_reward") else None for each in environments]

    async def awaited(value: Any) -> Any:
        return await value if inspect.isawaitable(value) else value

    async def score_async(completions: list[Chat], environments: list[Environment]) -> list[Any]:
        return list(await asyncio.gather(*map(awaited, score(completions, environments))))

    return score_async if any(inspect.iscoroutinefunction(each.get_reward) for each in toolkit.rewarding) else score


def with_environment_reward(config: RewardConfig, toolkit: Toolkit) -> RewardConfig:
    """As in TRL, an environment's own reward counts with weight 1, unless a component says otherwise."""
    if not toolkit.rewarding or any(each.fn == ENVIRONMENT_REWARD for each in config.components.values()):
        return config
    name = f"{ENVIRONMENT_REWARD}_reward" if ENVIRONMENT_REWARD in config.components else ENVIRONMENT_REWARD
    return replace(config, components=config.components | {name: Component(fn=ENVIRONMENT_REWARD)})
