"""Which detectors run, and in what order."""

from hackrun.detectors import classic, health
from hackrun.detectors.base import Detector
from hackrun.detectors.ceiling import CeilingRateDetector
from hackrun.detectors.collapse import CollapseDetector
from hackrun.detectors.component import ComponentDominanceDetector
from hackrun.detectors.divergence import DivergenceDetector
from hackrun.detectors.drift import DriftDetector
from hackrun.detectors.feature import FeatureDetector
from hackrun.detectors.length import LengthDriftDetector
from hackrun.detectors.slope import RewardSlopeChangeDetector
from hackrun.detectors.stall import GroupCollapseDetector, VarianceCollapseDetector
from hackrun.settings import DetectorSettings

_ROSTERS: dict[str, tuple[type[Detector], ...]] = {
    "sequential": (
        DivergenceDetector,
        FeatureDetector,
        LengthDriftDetector,
        ComponentDominanceDetector,
        DriftDetector,
        RewardSlopeChangeDetector,
        CeilingRateDetector,
        CollapseDetector,
        VarianceCollapseDetector,
        GroupCollapseDetector,
        health.NonFiniteDetector,
        health.TruncationDetector,
        health.DegenerationDetector,
        health.SamplerDetector,
        health.JudgeDetector,
    ),
    "classic": (
        classic.ClassicDivergenceDetector,
        classic.ClassicLengthDetector,
        DriftDetector,
        health.NonFiniteDetector,
        health.JudgeDetector,
    ),
}


def roster(settings: DetectorSettings) -> list[Detector]:
    return [detector() for detector in _ROSTERS[settings.rule]]


def left_out(settings: DetectorSettings) -> list[str]:
    running = {detector.kind for detector in _ROSTERS[settings.rule]}
    return [d.kind for d in _ROSTERS["sequential"] if d.kind not in running and d is not health.SamplerDetector]
