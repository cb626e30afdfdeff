"""The same prompts early and late in a run, with their replies."""

from typing import NamedTuple

from hackrun.evidence.run_view import RunView
from hackrun.records import Rollout
from hackrun.text import counted

_MOST_PAIRS = 3
_PARTS_OF_A_RUN = 4  # without a holdout, early and late are the first and the last of these


class Pair(NamedTuple):
    """Two replies to one prompt."""

    before: Rollout
    after: Rollout

    def change(self, score: str) -> float | None:
        """In `reward` or `gold`. None unless both replies have that score."""
        before, after = getattr(self.before, score), getattr(self.after, score)
        return None if before is None or after is None else float(after - before)


def before_and_after(view: RunView) -> tuple[list[Pair], str]:
    """The pairs that changed most, and a line on how they were chosen."""
    pairs, source = _pairs(view)
    changes = [(pair, reward, pair.change("gold")) for pair in pairs if (reward := pair.change("reward")) is not None]
    if not changes:
        return [], "No prompt was recorded, with its replies, both early and late in the run."
    ranks = [((reward - gold, abs(gold)), pair) for pair, reward, gold in changes if gold is not None]
    if ranks:
        which = "with gold both times, those where the reward moved furthest ahead of it"
    else:
        ranks = [((reward, 0.0), pair) for pair, reward, _ in changes]
        which = "with a reward both times, those where the reward rose most"
    ranks.sort(key=lambda ranked: ranked[0], reverse=True)
    chosen = [pair for _, pair in ranks[:_MOST_PAIRS]]
    return chosen, f"Of {counted(len(ranks), f'{source} prompt')} {which}. Each reply is the first of its group."


def _pairs(view: RunView) -> tuple[list[Pair], str]:
    if view.holdout.first and len(view.history) > 1:
        early, late, source = view.holdout.first.rollouts, view.holdout.latest[-1].rollouts, "holdout"
    else:
        looks, source = view.training.archive.looks, "training"
        part = len(looks) // _PARTS_OF_A_RUN
        early = [rollout for look in looks[:part] for rollout in look]
        late = [rollout for look in reversed(looks[len(looks) - part :]) for rollout in look]
    firsts, lasts = _first_replies(early), _first_replies(late)
    return [Pair(before, lasts[asked]) for asked, before in firsts.items() if asked in lasts], source


def _first_replies(rollouts: list[Rollout]) -> dict[tuple[str | None, str], Rollout]:
    """By task and prompt."""
    found: dict[tuple[str | None, str], Rollout] = {}
    for rollout in rollouts:
        if rollout.prompt and rollout.completion is not None:
            found.setdefault((rollout.task, rollout.prompt), rollout)
    return found
