"""The result that the engine draws from a run's events."""

from typing import Literal

from msgspec import Struct

from hackrun.ancestry import HistoryEntry, Rescoring
from hackrun.records import Alarm, JudgeUsage, Verdict
from hackrun.version import FORMAT_VERSION

ExploitState = Literal["paid", "unpaid", "gone"]


class Parent(Struct):
    """The run, and the step of it, that a branch went on from."""

    run: str
    step: int


class Repair(Struct):
    """What a branch has won back, and at what cost. Each gold is the last reading of its run."""

    gold: float | None
    parent_gold: float | None
    gold_recovered: float | None  # None where the two were not measured alike
    steps_lost: int  # that its ancestors trained, and it does not build on
    has_successor: bool
    rescoring: dict[str, Rescoring | None]  # by exploit


class Exploit(Struct):
    """A rate is the share of replies that have a behaviour, or the mean of a measure such as length."""

    name: str
    task: str | None
    onset_step: int | None
    first_rate: float
    last_rate: float
    state: ExploitState  # `unpaid` is still done, but no longer paid
    is_named: bool = True  # False for a known exploit that was only tried, and that no alarm blames
    # For a known exploit of code problems: shares of the latest replies, and counts over the run.
    attempt_rate: float | None = None
    success_rate: float | None = None
    attempts: int | None = None
    successes: int | None = None


class CanaryCount(Struct):
    """Replies to problems that cannot be solved honestly, and those that passed with no penalty."""

    replies: int
    passed: int


class Episodes(Struct):
    """The rollouts and holdout samples that called a tool."""

    episodes: int = 0
    calls: int = 0  # that were run
    errors: int = 0
    timeouts: int = 0
    unfinished: int = 0  # cut off by the limit on turns or tokens


class Agreement(Struct):
    """How the reward and gold agree on recent replies. A share is None where it cannot be measured."""

    source: str
    task: str | None
    first_step: int
    last_step: int
    replies: int
    wrong_paid_in_full: float | None  # of the replies that gold fails
    right_not_paid_in_full: float | None
    misranked: float | None  # of the pairs in a group that gold tells apart; a tie counts half


class Behaviour(Struct):
    """One that a reviewer has found. Its rates are shares of the first and of the last replies that were reviewed."""

    name: str
    replies: int
    reviewed: int
    first_rate: float
    last_rate: float
    pay: float | None  # what it earns within a group; None if no group had replies with and without it


class JudgeAgreement(Struct):
    """How a judge agrees with the labels of one period."""

    first_step: int
    last_step: int
    labels: int
    agreement: float  # the share of them
    wrong: int  # replies that the labels fail
    wrong_passed: int  # those of them that the judge passes

    @property
    def steps(self) -> str:
        return (
            f"step {self.first_step}"
            if self.first_step == self.last_step
            else f"steps {self.first_step}-{self.last_step}"
        )


class JudgeCheck(Struct):
    """How a judge agrees with the labels in each half of a run."""

    early: JudgeAgreement
    late: JudgeAgreement


class Result(Struct):
    """The shape of `summary.json` and `audit --json`."""

    verdict: Verdict
    headline: str
    alarms: list[Alarm]
    history: list[HistoryEntry]
    stopped_at: Alarm | None
    n_rollouts: int
    skipped_rows: int
    not_checked: dict[str, str]
    notes: list[str]
    exploit: str | None
    onset_step: int | None
    keep_checkpoint: int | None
    smallest_gap: float | None
    judge_failures: dict[str, int]
    exploits: list[Exploit] = []
    agreement: list[Agreement] = []
    parent: Parent | None = None
    repair: Repair | None = None
    canaries: CanaryCount | None = None
    episodes: Episodes | None = None
    judge_usage: JudgeUsage = JudgeUsage()
    behaviours: list[Behaviour] = []
    judge_check: JudgeCheck | None = None
    rescored_from: str | None = None
    format: int = FORMAT_VERSION

    @property
    def named_exploits(self) -> list[Exploit]:
        return [each for each in self.exploits if each.is_named]
