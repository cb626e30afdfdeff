"""Scores completions with weighted reward functions, as TRL does, and turns the scores into rollouts."""

import asyncio
import contextlib
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from hackrun.errors import HackrunError, describe
from hackrun.judges.calls import submit
from hackrun.records import Rollout, Row, finite, split_reward
from hackrun.text import reply_of, text_of

RewardFunction = Callable[..., Any]


@dataclass
class Reward:
    functions: dict[str, RewardFunction]
    weights: list[float]

    def score(
        self,
        examples: list[Row],
        completions: list[Any],
        loop: asyncio.AbstractEventLoop | None = None,
        **extras: Any,
    ) -> list[tuple[Any, ...]]:
        """One unweighted row of scores for each completion. `extras` are TRL's, such as `trainer_state`."""
        columns = dict.fromkeys(key for example in examples for key in example if key != "prompt")
        arguments = {
            **{column: [example.get(column) for example in examples] for column in columns},
            "prompts": [example["prompt"] for example in examples],
            "completions": completions,
            "log_extra": _ignore,
            "log_metric": _ignore,
            **extras,
        }
        scores = []
        for name, function in self.functions.items():
            with blamed_on(name):
                values = function(**accepted(function, arguments))
                values = submit(_wait(values), loop).result() if inspect.isawaitable(values) else values
                scores.append([None if value is None else float(value) for value in values])
            if len(scores[-1]) != len(completions):
                raise HackrunError(
                    f"The reward component '{name}' gave {len(scores[-1])} scores for {len(completions)} completions."
                )
        return list(zip(*scores, strict=True))

    def score_outside_training(self, examples: list[Row], replies: list[str], ids: list[list[int]]) -> list[Rollout]:
        completions = [
            as_completion(example["prompt"], reply) for example, reply in zip(examples, replies, strict=True)
        ]
        state = SimpleNamespace(global_step=0, max_steps=1, epoch=0.0)
        scores = self.score(examples, completions, completion_ids=ids, trainer_state=state)
        return [self.rollout(0, e["prompt"], c, row) for e, c, row in zip(examples, completions, scores, strict=True)]

    def rollout(self, step: int, prompt: Any, completion: Any, scores: Sequence[Any]) -> Rollout:
        """As in TRL, a missing score adds nothing, and a reward is missing only if every score is."""
        weighted = [None if s is None else s * weight for s, weight in zip(scores, self.weights, strict=True)]
        present = [value for value in weighted if value is not None and not math.isnan(value)]
        reward, fault = split_reward(sum(present) if present else weighted[0])
        components = dict(zip(self.functions, map(finite, weighted), strict=True))
        return Rollout(step, reward, text_of(prompt), reply_of(completion), components, fault=fault)


@contextlib.contextmanager
def blamed_on(component: str) -> Iterator[None]:
    try:
        yield
    except HackrunError:
        raise
    except Exception as error:
        raise HackrunError(f"The reward component '{component}' failed ({describe(error)}).") from error


def as_completion(prompt: Any, text: str) -> Any:
    """A reply in the form that TRL gives reward functions for this kind of prompt."""
    return text if isinstance(prompt, str) else [{"role": "assistant", "content": text}]


def accepted(function: RewardFunction, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that a function takes, so that it needs no `**kwargs`."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return arguments
    return {name: value for name, value in arguments.items() if name in parameters}


async def _wait(awaitable: Any) -> Any:
    return await awaitable


def _ignore(*_: Any, **__: Any) -> None:
    """Stands in for TRL's logging hooks, whose values would be mixed into the next training batch."""
