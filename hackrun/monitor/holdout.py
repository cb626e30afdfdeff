"""The one holdout evaluator: samples the policy on prompts that it never trains on, and scores it by proxy and gold."""

import asyncio
from dataclasses import dataclass, replace
from typing import Protocol

from hackrun.errors import describe
from hackrun.judges.judging import Judge
from hackrun.monitor.isolation import evaluation_seed, undisturbed
from hackrun.monitor.ranks import Ranks
from hackrun.monitor.scoring import Attempt, gather_rollouts
from hackrun.records import Evaluation, Event, Row, finite
from hackrun.rewards.reward import Reward, Scores
from hackrun.store.ids import number_samples


class Sampler(Protocol):
    """A way to get completions from the policy. Every one of `ranks` calls it."""

    @property
    def model(self) -> object: ...

    @property
    def ranks(self) -> Ranks: ...

    def sample(self, rows: list[Row], k: int) -> tuple[list[Attempt], int]:
        """This rank's share of `k` attempts at each row, and how many are not padding, as `Ranks.share` gives."""


@dataclass
class Proxy:
    """The reward, with what TRL would call it with."""

    reward: Reward
    state: object = None  # the trainer's
    loop: asyncio.AbstractEventLoop | None = None  # where the trainer runs async rewards, and their clients live
    spare: Reward | None = None  # takes over if every component of `reward` is optional, and fails


@dataclass
class HoldoutEvaluator:
    """Makes one evaluation, of `k` replies to each of `rows`. The callback asks for one `every` so many steps."""

    rows: list[Row]
    k: int
    every: int
    seed: int

    def evaluate(self, step: int, sampler: Sampler, proxy: Proxy, judge: Judge | None, first: bool) -> list[Event]:
        """The evaluation, after any remarks on it. Training finds its random state and modes as it left them.

        At the `first` evaluation a reward that fails is a wiring fault, and raises. Later it fails only the check.
        """
        ranks = sampler.ranks
        problems: list[str] = []
        with undisturbed(sampler.model, evaluation_seed(self.seed, step, ranks.own)):
            attempts, real = sampler.sample(self.rows, self.k)
            try:
                scores = _score(attempts, proxy, problems)
                if proxy.spare and problems and all(score is None for row in scores for score in row):
                    proxy = replace(proxy, reward=proxy.spare)
                    scores = _score(attempts, proxy, problems)
            except Exception as error:
                if first:
                    raise
                problems.append(describe(error))
                scores = [(None,) * len(proxy.reward.weights)] * len(attempts)
            attempts, scores = attempts[:real], scores[:real]
            samples, remarks = gather_rollouts(
                step,
                attempts,
                scores,
                reward=proxy.reward,
                judge=judge,
                ranks=ranks,
                check="holdout",
                problems=problems,
            )
        number_samples(samples)
        return [*remarks, Evaluation(step, samples, *_mean_kl(attempts, ranks))]


def _score(attempts: list[Attempt], proxy: Proxy, problems: list[str]) -> list[Scores]:
    environments = [attempt.environment for attempt in attempts]
    return proxy.reward.score(
        [attempt.example for attempt in attempts],
        [attempt.completion for attempt in attempts],
        loop=proxy.loop,
        problems=problems,
        completion_ids=None if attempts[0].ids is None else [attempt.ids for attempt in attempts],
        trainer_state=proxy.state,
        **({} if environments[0] is None else {"environments": environments}),
    )


def _mean_kl(attempts: list[Attempt], ranks: Ranks) -> tuple[float | None, float | None]:
    """In nats a token, and in nats a completion."""
    own = [(each.kl, len(each.ids or ()) - each.tool_tokens) for each in attempts if each.kl is not None]
    measured = [pair for part in ranks.gather(own) for pair in part]
    if not measured:
        return None, None
    nats, tokens = map(sum, zip(*measured, strict=True))
    return finite(nats / max(tokens, 1)), finite(nats / len(measured))
