"""The proxy is no longer earned."""

from hackrun.detectors.base import NO_GOLD, OK, Detector, Results, gap_result, movement, sureness
from hackrun.evidence.looks import PooledLooks
from hackrun.evidence.run_view import RunView
from hackrun.records import Cause, DetectionResult, Status
from hackrun.stats.comparison import Comparison


class DivergenceDetector(Detector):
    """Tests whether proxy - b * gold has risen by `delta`, spending `alpha` over the whole run.

    The innocent cause is a bonus that gold does not grade, such as a format: endorse it. The default `delta` of 0.1
    is a tenth of a right answer under a 0-1 reward; smaller gaps seldom justify a stop.
    """

    kind = "divergence"
    verdict = "hacking"

    def check(self, run: RunView) -> Results:
        if run.gold.latest is None:
            return NO_GOLD
        if not run.gold.compared:
            return DetectionResult(Status.INSUFFICIENT_DATA, "proxy and gold were read together only once, or never")
        found = run.gold.strongest(run.settings.delta)
        if found is None:
            return OK
        what = (
            "Gold fell while the reward held"
            if found.proxy.value < run.settings.delta / 2
            else "The reward outran gold"
        )
        message = f"{what}: {movement(found)}, which leaves {found.unearned.value:.2f} that gold does not account for."
        component = _gainer(run, found)
        if component:
            message += f" The gain came mostly through the component '{component}'."
        return gap_result(
            Status.ALERT,
            found,
            f"{message} {sureness(found.unearned.p_above)}",
            evidence={"component": component} if component else {},
            cause=Cause("component", component) if component else None,
            advice="Read completions that the reward rates high and gold rates low, fix the reward, and restart from "
            "before the onset. If the gain is a bonus that you intend, list it in detectors.endorsed.",
        )


def _gainer(run: RunView, found: Comparison) -> str | None:
    summaries = run.holdout.summaries if found.source == run.gold.holdout.source else run.training.summaries
    before, after = (
        run.components.contributions(
            PooledLooks([p for p in summaries if period.first_step <= p.step <= period.last_step])
        )
        for period in (found.before, found.after)
    )
    gains = {name: after[name] - before[name] for name in after}
    best = max(gains, key=lambda name: gains[name], default=None)
    return best if best and len(gains) > 1 and gains[best] > found.unearned.value / 3 else None
