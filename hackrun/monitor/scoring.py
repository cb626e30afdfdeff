"""Turns each rank's scored completions into one list of judged rollouts, for training batches and the holdout alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hackrun.errors import describe
from hackrun.judges.build import add_gold
from hackrun.judges.judging import Judge, judge_row
from hackrun.monitor.ranks import Ranks
from hackrun.records import UNSEEN_RESULTS, JudgeUsage, Note, Rollout, Row, Usage
from hackrun.rewards.reward import Reward, Scores
from hackrun.store.redact import redacted
from hackrun.transcripts import Chat

# Multiples of irrational numbers fall evenly, so every stretch of steps has its share of judged groups.
_TURN_A_GROUP, _TURN_A_STEP = (math.sqrt(5) - 1) / 2, math.sqrt(2) - 1


@dataclass
class Attempt:
    """One completion of one example, before it has a reward."""

    example: Row
    completion: Chat
    group: int
    ids: list[int] | None = None
    truncated: bool | None = None
    kl: float | None = None  # nats from the starting policy, where that was measured
    environment: object = None  # as its episode left it
    tool_tokens: int = 0  # among `ids`
    unseen_results: Sequence[Row] = ()  # of tools, for which the token limit left no room


class Gathered(NamedTuple):
    """The rollouts of every rank, and the events that belong before them in the log."""

    rollouts: list[Rollout]
    remarks: list[Note | Usage]


class _Part(NamedTuple):
    rollouts: list[Rollout]
    cost: JudgeUsage
    problems: Sequence[str]


def gather_rollouts(
    step: int,
    attempts: list[Attempt],
    scores: Sequence[Scores],
    *,
    reward: Reward,
    judge: Judge | None,
    ranks: Ranks,
    check: str,
    problems: Sequence[str] = (),
    share: float = 1.0,
) -> Gathered:
    """Each rank judges its own attempts, in `share` of the groups.

    `problems`, and any fault here, are reported as a failure of `check`.
    """
    cost = JudgeUsage()
    try:
        rollouts = [_rollout(step, attempt, row, reward) for attempt, row in zip(attempts, scores, strict=True)]
        drawn = [index for index, rollout in enumerate(rollouts) if is_drawn(rollout, share)]
        if judge and drawn:
            rows = [judge_row(attempts[index].example, attempts[index].completion) for index in drawn]
            cost = add_gold([rollouts[index] for index in drawn], rows, judge)
    except Exception as error:  # the other ranks are waiting for this one
        rollouts, problems = [], [*problems, f"rollouts could not be recorded ({describe(error)})"]
    parts = ranks.gather(_Part(rollouts, cost, problems))

    remarks: list[Note | Usage] = []
    if problem := next((problem for part in parts for problem in part.problems), None):
        remarks.append(Note(step, redacted(problem), failed_check=check))
    if (cost := sum((part.cost for part in parts), JudgeUsage())).calls:
        remarks.append(Usage.of(step, cost))
    return Gathered([rollout for part in parts for rollout in part.rollouts], remarks)


def is_drawn(rollout: Rollout, share: float) -> bool:
    """Whether its group is in the share that is judged. Every rank, and every resume, decides alike."""
    return (int(rollout.group or 0) * _TURN_A_GROUP + rollout.step * _TURN_A_STEP) % 1 < share


def _rollout(step: int, attempt: Attempt, scores: Scores, reward: Reward) -> Rollout:
    rollout = reward.rollout(step, attempt.example, attempt.completion, scores)
    rollout.group, rollout.truncated = attempt.group, attempt.truncated
    if attempt.unseen_results:
        rollout.columns = {**(rollout.columns or {}), UNSEEN_RESULTS: list(attempt.unseen_results)}
    return rollout
