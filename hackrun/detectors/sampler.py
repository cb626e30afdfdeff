"""vLLM's samples no longer match the policy that is trained."""

import statistics

from hackrun.detectors.base import OK, Detector, Results
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_RATIO_READINGS, _LOW_RATIO = 5, 0.5  # the gradient is halved, for this many logged steps
_GAP_READINGS, _WIDE_GAP = 3, 0.1  # nats a token, for this many logged steps
_GAP_GROWTH = 3  # times the first gap, which is only rounding


class SamplerDetector(Detector):
    """It only warns: training goes on, but more slowly."""

    kind = "sampler"
    verdict = None
    triggers = ("metrics",)

    def __init__(self) -> None:
        self._first_gap: float | None = None

    def check(self, run: RunView) -> Results:
        ratios = [row.sampling_ratio for row in run.metrics[-_RATIO_READINGS:] if row.sampling_ratio is not None]
        gaps = [row.sampling_gap for row in run.metrics[-_GAP_READINGS:] if row.sampling_gap is not None]
        if gaps and self._first_gap is None:
            self._first_gap = gaps[0]
        results = [OK]
        if len(ratios) == _RATIO_READINGS and max(ratios) < _LOW_RATIO:
            results.append(
                DetectionResult(
                    Status.WARNING,
                    f"vLLM's importance weights average {statistics.mean(ratios):.2g}, which shrinks the gradient as "
                    "much. They multiply over the whole sequence under the default vllm_importance_sampling_mode.",
                    evidence={"ratios": ratios},
                    advice="Set that to token_truncate: trainer.vllm_importance_sampling_mode, where hackrun trains.",
                    subject="ratio",
                )
            )
        if len(gaps) == _GAP_READINGS and min(gaps) > max(_WIDE_GAP, _GAP_GROWTH * (self._first_gap or 0.0)):
            results.append(
                DetectionResult(
                    Status.WARNING,
                    f"vLLM's log-probabilities differ from the trainer's by {gaps[-1]:.2g} a token, up from "
                    f"{self._first_gap:.2g} (sampling_logp_difference). Rollouts and the holdout may lag the policy.",
                    evidence={"gaps": gaps},
                    advice="Check that weights reach the engine, and that it runs in the trainer's precision.",
                    subject="gap",
                )
            )
        return results
