"""The policy has moved further from where it started than the user allows."""

from collections import deque

from hackrun.detectors.base import OK, Detector, Results, not_applicable
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_LASTING = {"evaluation": 2, "metrics": 3}  # readings in a row; one alone may be a spike


class DriftDetector(Detector):
    """KL is over `kl_budget` at two evaluations in a row, or three logged steps.

    The innocent cause is honest learning that needs a large move. TRL's estimate spikes for single steps and recovers,
    so one reading is a WARNING.
    """

    kind = "drift"
    verdict = "suspect"
    triggers = ("evaluation", "metrics")

    def __init__(self) -> None:
        self._readings: dict[str, deque[float]] = {trigger: deque(maxlen=count) for trigger, count in _LASTING.items()}

    def check(self, run: RunView) -> Results:
        budget = run.settings.kl_budget
        if budget is None:
            return not_applicable("no kl_budget is set")
        source = run.holdout.evaluation if run.trigger == "evaluation" else run.metrics[-1]
        if source and source.kl is not None:
            self._readings[run.trigger].append(source.kl)
        known = [readings for readings in self._readings.values() if readings]
        if not known:
            return DetectionResult(Status.INSUFFICIENT_DATA, "KL was not measured (TRL logs none when beta is 0)")
        over = [readings for readings in known if readings[-1] > budget]
        if not over:
            return OK
        lasting = [readings for readings in over if len(readings) == readings.maxlen and min(readings) > budget]
        readings = list((lasting or over)[0])
        how_long = f"for {len(readings)} readings in a row" if lasting else "which may be a passing spike"
        return DetectionResult(
            Status.ALERT if lasting else Status.WARNING,
            f"KL from the start is {readings[-1]:.3g} nats a token, over the budget of {budget:g}, {how_long}.",
            evidence={"kl": readings, "kl_budget": budget},
            advice="Raise the KL penalty (trainer.beta, where hackrun trains) or lower the learning rate. If gold is "
            "rising, the budget may just be tight.",
        )
