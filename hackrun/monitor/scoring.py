"""Turns each rank's scored completions into one list of judged rollouts, for training batches and the holdout alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hackrun.errors import describe
from hackrun.judges.build import add_gold
from hackrun.judges.judging import Judge, judge_row
from hackrun.judges.llm import LlmJudge
from hackrun.monitor.ranks import Ranks
from hackrun.records import UNSEEN_RESULTS, Note, Rollout, Row, Usage
from hackrun.rewards.reward import Reward, Scores
from hackrun.store.redact import redacted
from hackrun.transcripts import Chat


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
    judge_calls: int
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
) -> Gathered:
    """Each rank judges its own attempts. `problems`, and any fault here, are reported as a failure of `check`."""
    calls_before = _calls(judge)
    try:
        rollouts = [_rollout(step, attempt, row, reward) for attempt, row in zip(attempts, scores, strict=True)]
        if judge and attempts:
            add_gold(rollouts, [judge_row(attempt.example, attempt.completion) for attempt in attempts], judge)
    except Exception as error:  # the other ranks are waiting for this one
        rollouts, problems = [], [*problems, f"rollouts could not be recorded ({describe(error)})"]
    parts = ranks.gather(_Part(rollouts, _calls(judge) - calls_before, problems))

    remarks: list[Note | Usage] = []
    if problem := next((problem for part in parts for problem in part.problems), None):
        remarks.append(Note(step, redacted(problem), failed_check=check))
    if calls := sum(part.judge_calls for part in parts):
        remarks.append(Usage(step, calls))
    return Gathered([rollout for part in parts for rollout in part.rollouts], remarks)


def _rollout(step: int, attempt: Attempt, scores: Scores, reward: Reward) -> Rollout:
    rollout = reward.rollout(step, attempt.example, attempt.completion, scores)
    rollout.group, rollout.truncated = attempt.group, attempt.truncated
    if attempt.unseen_results:
        rollout.columns = {**(rollout.columns or {}), UNSEEN_RESULTS: list(attempt.unseen_results)}
    return rollout


def _calls(judge: Judge | None) -> int:
    return judge.calls if isinstance(judge, LlmJudge) else 0
