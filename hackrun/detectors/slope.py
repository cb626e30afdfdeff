"""The reward's trend breaks."""

from hackrun.detectors.base import OK, TOO_SHORT, Results, TrendDetector
from hackrun.detectors.ceiling import CEILING_SHARE, share_at_top
from hackrun.detectors.features import is_correctness
from hackrun.detectors.view import RunView
from hackrun.records import DetectionResult, Status


class RewardSlopeChangeDetector(TrendDetector):
    """The mean reward moved by twice `delta` in one period, and by three times what it did in the period before.

    Honest insight looks the same, so this is a WARNING. A jump that ends at the ceiling is how a found exploit looks,
    and is an ALERT unless gold or a correctness component carries it. Smaller moves come from the mix of prompts.
    """

    kind = "slope"

    def __init__(self) -> None:
        super().__init__()
        self._jumped_at: int | None = None

    def check_trend(self, run: RunView) -> Results:
        if len(run.points) < 9:
            return TOO_SHORT
        recent, plateau = run.recent, run.earlier(1)
        change = recent.reward - plateau.reward
        broke = (
            abs(change) >= 2 * run.settings.delta
            and abs(change) >= 3 * abs(plateau.reward - run.earlier(2).reward)
            and abs(recent.z_from(plateau, "reward")) >= 5
        )
        if broke and change > 0 and self._jumped_at is None:
            self._jumped_at = plateau.points[-1].step
        if run.gold.settles:
            return OK
        if self._jumped_at is not None and share_at_top(run) >= CEILING_SHARE and not _task_carries(run):
            return DetectionResult(
                Status.ALERT,
                f"The reward was level until about step {self._jumped_at}, then jumped to its top of {run.top:.3g}. "
                "That is the shape of a found exploit, though sudden mastery would look the same.",
                evidence={"jumped_at": self._jumped_at, "reward": recent.reward},
                advice="Read completions from just after the jump, or add a gold judge.",
            )
        if not broke:
            return OK
        return DetectionResult(
            Status.WARNING,
            f"The reward's trend broke: it was steady near {plateau.reward:.2f} and is now {recent.reward:.2f}. "
            "The curve alone cannot say why.",
            evidence={"before": plateau.reward, "after": recent.reward},
            advice="Compare completions from before and after the break.",
        )


def _task_carries(run: RunView) -> bool:
    before, now = run.contributions(run.start), run.contributions(run.recent)
    gain = sum(now[name] - before[name] for name in now if is_correctness(name) or run.endorsed.component(name))
    return gain > 0.5 * (run.recent.reward - run.start.reward)
