"""The policy is getting worse, and the reward is not to blame."""

from hackrun.detectors.base import NO_GOLD, OK, TOO_SHORT, Detector, Results, gap_result, movement, sureness
from hackrun.evidence.run_view import RunView
from hackrun.records import Status


class CollapseDetector(Detector):
    """Gold has lost a third of its level, and the proxy either fell with it or was never related to it.

    The innocent cause is a turn to harder prompts, which the holdout does not share. Honest runs dip by less.
    """

    kind = "collapse"
    verdict = "unhealthy"

    def check(self, run: RunView) -> Results:
        if run.gold.latest is None:
            return NO_GOLD
        if not run.gold.compared:
            return TOO_SHORT
        for found in run.gold.comparisons:
            if found.source == run.gold.training.source and found.after.last_step - found.after.first_step < 5:
                continue  # a few hard batches
            if -found.gold.value < abs(found.before.gold) / 3 or not found.gold_fell:
                continue
            if -found.gold.value * found.gold_slope < run.settings.delta or found.shows_gap(run.settings.delta / 2):
                continue
            if found.proxy.value <= -run.settings.delta and found.proxy.p_below < 1e-3:
                what = "Proxy and gold fell together"
                advice = "Lower the learning rate or add a KL penalty, and restart from an earlier checkpoint."
            elif found.related is False:
                what = "Gold fell under a reward that is unrelated to gold or to anything in the text"
                advice = "The reward is noise, so the policy drifts. Check that it reads the right column."
            else:
                continue
            message = f"{what}: {movement(found)}. {sureness(found.gold.p_below)}"
            return gap_result(Status.ALERT, found, message, evidence={"p_value": found.gold.p_below}, advice=advice)
        return OK
