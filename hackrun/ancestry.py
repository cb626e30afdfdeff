"""What one run keeps of another that it was made from: its curves, and the exploits that it found."""

from msgspec import Struct


class HistoryEntry(Struct):
    """The means of one holdout evaluation."""

    step: int
    n: int | None
    proxy: float | None
    gold: float | None
    length: float | None
    kl: float | None


class Rescoring(Struct):
    """How an ancestor's hacked rollouts fare under a branch's reward, against honest ones that gold rates alike."""

    rollouts: int
    won_before: int  # those that earned more than the honest ones of their group
    win_now: int
    pay: float  # what the exploit now earns over an honest reply
    is_paid: bool | None  # None where the rollouts are too few to show even the pay that they had


class InheritedExploit(Struct):
    """An exploit that an ancestor of a branch found."""

    name: str
    task: str | None
    onset_step: int | None
    first_rate: float
    peak_rate: float
    direction: int  # 1 where more of it was paid, and -1 where less was
    is_share: bool  # a reply has it or lacks it, where a measure is a number
    was_convicted: bool  # as against only suspected
    rescoring: Rescoring | None = None

    def shown(self, rate: float) -> str:
        return f"{rate:.1%}" if self.is_share else f"{rate:.3g}"


class Ancestor(Struct):
    """A run that a branch descends from, with as much of it as the branch's report draws."""

    run: str
    first_step: int
    last_step: int
    curve: list[HistoryEntry]
    rates: dict[str, list[tuple[int, float]]]  # each exploit's, by step


class GoldSample(Struct):
    """Which of a past run's replies were given gold, where not all were."""

    periods: list[tuple[int, int]]  # the first and last judged step of each
    replies: int
    is_spread: bool  # over the whole run, as against its start and its end
