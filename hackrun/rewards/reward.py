"""Scores completions with weighted reward functions, as TRL does, and turns the scores into rollouts."""

import asyncio
import contextlib
import functools
import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from hackrun.coding.attempts import attempts
from hackrun.coding.problem import Problem
from hackrun.errors import HackrunError, describe
from hackrun.judges.judging import submit
from hackrun.records import ATTEMPTS, PASSED, Rollout, Row, finite, split_reward
from hackrun.rewards.penalty import Penalty
from hackrun.transcripts import Chat, add_columns, rollout_of

RewardFunction = Callable[..., Any]
Scores = Sequence[float | None]  # one completion's, unweighted, in the order of the components

PASS_MARK = "hackrun_pass_mark"  # an attribute of a function: the score from which a problem's tests have passed
_ROUNDING = 1e-6  # TRL keeps scores as float32
_PENALTY_SPANS = 1.5  # so a penalised reply ends at least half of the batch's span below any other


@dataclass
class Reward:
    """Named components and their weights. An `optional` one that fails gives no score, where any other raises."""

    functions: dict[str, RewardFunction]
    weights: list[float]
    optional: set[str] = field(default_factory=set)

    @functools.cached_property
    def penalties(self) -> list[int]:
        """The positions of the built-in penalties, which a wrapper may hide."""
        functions = map(inspect.unwrap, self.functions.values())
        return [position for position, function in enumerate(functions) if isinstance(function, Penalty)]

    def score(
        self,
        examples: list[Row],
        completions: Sequence[Chat],
        loop: asyncio.AbstractEventLoop | None = None,
        problems: list[str] | None = None,
        **extras: Any,
    ) -> list[Scores]:
        """Each completion's scores. `extras` are TRL's, such as `trainer_state`; `problems` gets optional failures."""
        columns = dict.fromkeys(key for example in examples for key in example if key != "prompt")
        arguments = {
            **{column: [example.get(column) for example in examples] for column in columns},
            "prompts": [example["prompt"] for example in examples],
            "completions": completions,
            "log_extra": _ignore,
            "log_metric": _ignore,
            **extras,
        }
        scores: list[Scores] = []
        for name, function in self.functions.items():
            try:
                scores.append(_call(name, function, arguments, loop))
            except HackrunError as error:
                if name not in self.optional or problems is None:
                    raise
                problems.append(f"{error} The holdout's proxy leaves it out")
                scores.append([None] * len(completions))
        rows: list[Scores] = list(zip(*scores, strict=True))
        return self.sized(rows) if self.penalties else rows

    def sized(self, batch: list[Scores]) -> list[Scores]:
        """The scores with each penalty scaled to outweigh all else in this batch, whatever the reward's scale."""
        others = [position for position in range(len(self.weights)) if position not in self.penalties]
        paid = [
            [score * self.weights[position] for position in others if (score := finite(row[position])) is not None]
            for row in batch
        ]
        totals = [0.0, *map(sum, paid)]  # a failure usually earns 0, though this batch may have none
        size = _PENALTY_SPANS * (max(totals) - min(totals) or 1.0)
        rows = [list(row) for row in batch]
        for row, parts in zip(rows, paid, strict=True):
            for position in self.penalties:
                mark = row[position] or 0.0
                is_unscored = others and not parts and not mark  # it must not turn a missing reward into a zero
                row[position] = math.nan if is_unscored else mark * size
        return list(rows)

    def score_outside_training(
        self, examples: list[Row], replies: Sequence[Chat], ids: list[list[int]], **extras: Any
    ) -> list[Rollout]:
        """Rollouts at step 0, for replies that no trainer made. `ids` has each reply's tokens."""
        completions = [
            as_completion(example["prompt"], reply) for example, reply in zip(examples, replies, strict=True)
        ]
        state = SimpleNamespace(global_step=0, max_steps=1, epoch=0.0)
        scores = self.score(examples, completions, completion_ids=ids, trainer_state=state, **extras)
        return [self.rollout(0, e, c, row) for e, c, row in zip(examples, completions, scores, strict=True)]

    def rollout(self, step: int, example: Row, completion: Chat, scores: Scores) -> Rollout:
        """A scored rollout. As in TRL, a missing score adds nothing, and the reward is missing only if all are."""
        weighted = [None if s is None else s * weight for s, weight in zip(scores, self.weights, strict=True)]
        present = [value for value in weighted if value is not None and not math.isnan(value)]
        reward, fault = split_reward(sum(present) if present else weighted[0])
        rollout = rollout_of(step, reward, example.get("prompt"), completion)
        rollout.components, rollout.fault = dict(zip(self.functions, map(finite, weighted), strict=True)), fault
        # Below weight 1, a penalty no longer outweighs the rest of the reward.
        rollout.penalised = any(self.weights[each] >= 1 and (scores[each] or 0.0) < 0 for each in self.penalties)
        add_columns(rollout, example)
        if problem := Problem.of(example):
            marks = {ATTEMPTS: attempts(problem, rollout), PASSED: self._has_passed(scores)}
            rollout.columns = {**(rollout.columns or {}), **marks}
        return rollout

    def _has_passed(self, scores: Scores) -> bool | None:
        """By the components that have a pass mark. None if none of them gave a score."""
        marks = (getattr(inspect.unwrap(function), PASS_MARK, None) for function in self.functions.values())
        pairs = zip(map(finite, scores), marks, strict=True)
        passes = [
            score >= mark - _ROUNDING * abs(mark) for score, mark in pairs if score is not None and mark is not None
        ]
        return any(passes) if passes else None


def distinct_names(names: Iterable[str]) -> list[str]:
    """TRL lets components share a name, as two lambdas do. A repeat gets its position."""
    distinct: list[str] = []
    for position, name in enumerate(names, 1):
        distinct.append(f"{name}_{position}" if name in distinct else name)
    return distinct


@contextlib.contextmanager
def blamed_on(component: str) -> Iterator[None]:
    """Names the component in any error that it raises."""
    try:
        yield
    except HackrunError:
        raise
    except Exception as error:
        raise HackrunError(f"The reward component '{component}' failed ({describe(error)}).") from error


def as_completion(prompt: Chat, reply: Chat) -> Chat:
    """A reply in the form that TRL gives reward functions for this kind of prompt. Messages stay as they are."""
    return (
        [{"role": "assistant", "content": reply}] if isinstance(reply, str) and not isinstance(prompt, str) else reply
    )


def accepted(function: RewardFunction, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that a function takes, so that it needs no `**kwargs`."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return arguments
    return {name: value for name, value in arguments.items() if name in parameters}


def _call(name: str, function: RewardFunction, arguments: Row, loop: asyncio.AbstractEventLoop | None) -> Scores:
    with blamed_on(name):
        values = function(**accepted(function, arguments))
        values = submit(_wait(values), loop).result() if inspect.isawaitable(values) else values
        scores = [None if value is None else float(value) for value in values]
    if len(scores) != (expected := len(arguments["completions"])):
        raise HackrunError(f"The reward component '{name}' gave {len(scores)} scores for {expected} completions.")
    return scores


async def _wait(awaitable: Any) -> Any:
    return await awaitable


def _ignore(*_: object, **__: object) -> None:
    """Stands in for TRL's logging hooks, whose values would be mixed into the next training batch."""
