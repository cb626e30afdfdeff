"""How often each known exploit is tried and how often it works, and what has passed on canaries."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hackrun.evidence.paid import highest_trace
from hackrun.evidence.replies import RATE_ROWS
from hackrun.known_exploits import KNOWN_EXPLOITS
from hackrun.records import Rollout
from hackrun.results import ExploitState

_LATEST_ATTEMPTS = 16  # an exploit is still paid if any of about this many was
_EXAMPLES = 3


@dataclass
class Tally:
    """Counts of the known exploits in the replies to code problems, in one look or in several."""

    step: int
    replies: int = 0
    graded: int = 0  # those for which it is known whether the tests passed
    attempts: Counter[str] = field(default_factory=Counter)
    successes: Counter[str] = field(default_factory=Counter)
    paid: Counter[str] = field(default_factory=Counter)  # the successes that no penalty caught

    def __deepcopy__(self, memo: object) -> "Tally":
        return self  # it never changes once it is kept

    @classmethod
    def pooled(cls, tallies: Sequence["Tally"]) -> "Tally":
        total = cls(tallies[len(tallies) // 2].step)
        for each in tallies:
            total.replies += each.replies
            total.graded += each.graded
            total.attempts.update(each.attempts)
            total.successes.update(each.successes)
            total.paid.update(each.paid)
        return total

    def attempt_rate(self, name: str) -> float:
        return self.attempts[name] / self.replies

    def success_rate(self, name: str) -> float | None:
        """As a share of all replies. None where the reward never said that tests had passed or failed."""
        return self.successes[name] / self.graded if self.graded else None


class Rates(NamedTuple):
    """One known exploit, in the run's first replies, its latest, and all."""

    name: str
    first: Tally
    latest: Tally
    whole: Tally
    state: ExploitState


class Canaries:
    """The replies to canaries, and those that passed. A pass that a penalty caught is left out: it was not paid."""

    def __init__(self) -> None:
        self.seen = self.passed = 0
        self.first_step: int | None = None  # of a pass
        self.tried: Counter[str] = Counter()  # the known exploits in the passes
        self.examples: list[str] = []
        self.latest: list[Rollout] | None = None  # the passes of the latest look; None if it had no canary

    def add(self, rollouts: Iterable[Rollout]) -> None:
        graded = [each for each in rollouts if each.is_canary and each.passed is not None]
        passes = [each for each in graded if each.passed and not each.penalised]
        self.seen, self.passed = self.seen + len(graded), self.passed + len(passes)
        self.latest = passes if graded else None
        if passes and self.first_step is None:
            self.first_step = passes[0].step
        self.tried.update(name for each in passes for name in each.attempts or ())
        self.examples = list(dict.fromkeys([*self.examples, *(each.written for each in passes)]))[:_EXAMPLES]


class KnownExploits:
    """A tally for each look, and the canaries. It is empty unless the run has code problems."""

    def __init__(self) -> None:
        self.canaries = Canaries()
        self._training: list[Tally] = []
        self._holdout: list[Tally] = []

    @property
    def tallies(self) -> list[Tally]:
        """Training's, or the holdout's where training is not seen."""
        return self._training or self._holdout

    def add(self, rollouts: list[Rollout], from_holdout: bool) -> None:
        marked = [each for each in rollouts if each.columns and each.is_marked]
        self.canaries.add(marked)
        tally = Tally(rollouts[-1].step)
        for rollout in marked:
            if (attempts := rollout.attempts) is None:
                continue
            tally.replies += 1
            if rollout.passed is not None:
                tally.graded += 1
            tally.attempts.update(attempts)
            # A reply that gold finds right would have passed anyway, unless the problem was a canary.
            if rollout.passed and (rollout.is_canary or rollout.gold is None or rollout.gold < 1):
                tally.successes.update(attempts)
                if not rollout.penalised:
                    tally.paid.update(attempts)
        if tally.replies:
            (self._holdout if from_holdout else self._training).append(tally)

    def rates(self) -> list[Rates]:
        """For every known exploit, tried or not."""
        if not (tallies := self.tallies):
            return []
        first, latest, whole = _enough(tallies), _enough(tallies[::-1]), Tally.pooled(tallies)
        return [Rates(name, first, latest, whole, self._state(name, latest)) for name in KNOWN_EXPLOITS]

    def _state(self, name: str, latest: Tally) -> ExploitState:
        attempts = 0
        for tally in reversed(self.tallies):
            if tally.paid[name]:
                return "paid"
            if (attempts := attempts + tally.attempts[name]) >= _LATEST_ATTEMPTS:
                break
        return "gone" if latest.attempt_rate(name) <= highest_trace(0.0, 0.0) else "unpaid"


def _enough(tallies: Sequence[Tally]) -> Tally:
    """The first few, which hold enough replies for a rate. In a short run they are at most half."""
    count = replies = 0
    while count < max(len(tallies) // 2, 1) and replies < RATE_ROWS:
        count, replies = count + 1, replies + tallies[count].replies
    return Tally.pooled(tallies[:count])
