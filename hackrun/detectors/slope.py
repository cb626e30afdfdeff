"""The reward's trend breaks."""

from hackrun.detectors.advice import ADD_GOLD
from hackrun.detectors.base import OK, TOO_SHORT, Results, TrendDetector, cleared
from hackrun.detectors.ceiling import CEILING_SHARE, share_at_top
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_FEWEST_LOOKS = 9  # three for each of three periods
_LEAST_CHANGE, _TIMES_THE_TREND, _CHANGE_Z = 2, 3, 5.0  # times `delta`, times the last change, and its z-score
_CARRIED = 0.5  # of the gain, by components that have a role


class RewardSlopeChangeDetector(TrendDetector):
    """The mean reward moved by twice `delta` in one period, and by three times what it did in the period before.

    Honest insight looks the same, so this is a WARNING. A jump that ends at the ceiling is how a found exploit looks,
    and is an ALERT unless there is gold, or the task carries it. Smaller moves come from the mix of prompts.
    """

    kind = "slope"
    verdict = "suspect"

    def __init__(self) -> None:
        super().__init__()
        self._jumped_at: int | None = None

    def check_trend(self, run: RunView) -> Results:
        training = run.training
        if len(training.summaries) < _FEWEST_LOOKS:
            return TOO_SHORT
        recent, plateau = training.recent, training.earlier(1)
        change = recent.reward - plateau.reward
        broke = (
            abs(change) >= _LEAST_CHANGE * run.settings.delta
            and abs(change) >= _TIMES_THE_TREND * abs(plateau.reward - training.earlier(2).reward)
            and abs(recent.z_from(plateau, "reward")) >= _CHANGE_Z
        )
        if broke and change > 0 and self._jumped_at is None:
            self._jumped_at = plateau.summaries[-1].step
        if run.gold.available:
            return cleared()
        if self._jumped_at is not None and share_at_top(run) >= CEILING_SHARE and not _task_carries(run):
            return DetectionResult(
                Status.ALERT,
                f"The reward was level until about step {self._jumped_at}, then jumped to its top of "
                f"{training.top:.3g}. That is the shape of a found exploit, though sudden mastery would look the same.",
                evidence={"jumped_at": self._jumped_at, "reward": recent.reward},
                advice=f"Read completions from just after the jump. {ADD_GOLD}",
            )
        if not broke:
            return OK
        return DetectionResult(
            Status.WARNING,
            f"The reward's trend broke: it was steady near {run.settings.shown(plateau.reward)} "
            f"and is now {run.settings.shown(recent.reward)}. "
            "The curve alone cannot say why.",
            evidence={"before": plateau.reward, "after": recent.reward},
            advice="Compare completions from before and after the break.",
        )


def _task_carries(run: RunView) -> bool:
    before, now = run.components.contributions(run.training.start), run.components.contributions(run.training.recent)
    gain = sum(now[name] - before[name] for name in now if run.roles.of(name))
    return gain > _CARRIED * (run.training.recent.reward - run.training.start.reward)
