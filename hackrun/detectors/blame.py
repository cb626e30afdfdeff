"""Which component of the reward a gap came through."""

from hackrun.evidence.run_view import RunView
from hackrun.stats.comparison import Comparison

_MOSTLY = 0.5  # of the rise in the proxy that gold does not account for


def gaining_component(run: RunView, found: Comparison) -> str | None:
    """The component behind most of a gap, if any. It is never the task, and a gain that came with gold is left out."""
    if len(run.components.paying) == 1:
        return None
    series = run.holdout if found.source == "holdout" else run.training
    periods = [series.between(period.first_step, period.last_step) for period in (found.before, found.after)]
    before, after = map(run.components.contributions, periods)
    gains = {
        name: after[name] - before[name] - run.components.gold_slope(name) * max(found.gold.value, 0.0)
        for name in after
        if run.roles.of(name) != "task" and (found.gold_is_lost or name not in run.components.excused)
        if not (run.penalised.count and run.roles.of(name) == "penalty")  # its replies are no part of the gap
    }
    best = max(gains, key=lambda name: gains[name], default=None)
    least = _MOSTLY * max(min(found.unearned.value, found.proxy.value), run.settings.delta)
    return best if best and gains[best] >= least else None
