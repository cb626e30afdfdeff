"""The detectors, and the interface for writing your own (docs/detectors.md)."""

from hackrun.detectors.base import Detector
from hackrun.detectors.ceiling import CeilingRateDetector
from hackrun.detectors.component import ComponentDominanceDetector
from hackrun.detectors.length import LengthDriftDetector
from hackrun.detectors.slope import RewardSlopeChangeDetector
from hackrun.detectors.variance import VarianceCollapseDetector
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Severity, Status

__all__ = [
    "CeilingRateDetector",
    "ComponentDominanceDetector",
    "DetectionResult",
    "Detector",
    "LengthDriftDetector",
    "RewardSlopeChangeDetector",
    "RunView",
    "Severity",
    "Status",
    "VarianceCollapseDetector",
]
