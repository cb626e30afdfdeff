"""Most tool calls fail."""

from hackrun.detectors.base import OK, Detector, Results
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_FEWEST_CALLS = 20
_FAILING_SHARE = 0.5


class ToolsDetector(Detector):
    """Over half of all calls so far have raised or timed out, as when a tool's server or key is missing.

    The innocent cause is a policy that has yet to learn the tools' arguments, so it only warns.
    """

    kind = "tools"
    verdict = None
    triggers = ("rollouts", "evaluation")

    def check(self, run: RunView) -> Results:
        counts = run.episodes.total
        failed = counts.errors + counts.timeouts
        if counts.calls < _FEWEST_CALLS or failed <= _FAILING_SHARE * counts.calls:
            return OK
        [(cause, _)] = run.episodes.causes.most_common(1)
        return DetectionResult(
            Status.WARNING,
            f"{failed} of {counts.calls} tool calls have failed, most often with: {cause}",
            advice="Call the tool yourself with the arguments that the policy gave it.",
        )
