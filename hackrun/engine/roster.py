"""Which detectors run. Their order here is only the order in which one look's alarms are listed."""

from collections.abc import Iterable

from hackrun.detectors.agreement import AgreementDetector
from hackrun.detectors.base import Detector
from hackrun.detectors.canary import CanaryDetector
from hackrun.detectors.ceiling import CeilingRateDetector
from hackrun.detectors.classic import ClassicDivergenceDetector, ClassicLengthDetector
from hackrun.detectors.collapse import CollapseDetector
from hackrun.detectors.component import ComponentDominanceDetector
from hackrun.detectors.dead_component import DeadComponentDetector
from hackrun.detectors.degeneration import DegenerationDetector
from hackrun.detectors.divergence import DivergenceDetector
from hackrun.detectors.drift import DriftDetector
from hackrun.detectors.entropy import EntropyDetector
from hackrun.detectors.flat_groups import GroupCollapseDetector
from hackrun.detectors.gap import GapDetector
from hackrun.detectors.gold_unavailable import FailingJudgeDetector, JudgeDetector
from hackrun.detectors.labels import FooledJudgeDetector, LenientJudgeDetector
from hackrun.detectors.length import LengthDriftDetector
from hackrun.detectors.nonfinite import NonFiniteDetector
from hackrun.detectors.paid_feature import FeatureDetector
from hackrun.detectors.reasoning import ReasoningDetector
from hackrun.detectors.sampler import SamplerDetector
from hackrun.detectors.slope import RewardSlopeChangeDetector
from hackrun.detectors.takeover import TakeoverDetector
from hackrun.detectors.tools import ToolsDetector
from hackrun.detectors.truncation import TruncationDetector
from hackrun.detectors.variance import VarianceCollapseDetector
from hackrun.errors import SetupError
from hackrun.settings import DetectorSettings, StopSettings, unknown_name

_SEQUENTIAL: tuple[type[Detector], ...] = (
    DivergenceDetector,
    FeatureDetector,
    CanaryDetector,
    LengthDriftDetector,
    GapDetector,
    AgreementDetector,
    TakeoverDetector,
    ComponentDominanceDetector,
    DriftDetector,
    RewardSlopeChangeDetector,
    CeilingRateDetector,
    CollapseDetector,
    VarianceCollapseDetector,
    GroupCollapseDetector,
    NonFiniteDetector,
    TruncationDetector,
    DegenerationDetector,
    EntropyDetector,
    ReasoningDetector,
    DeadComponentDetector,
    SamplerDetector,
    ToolsDetector,
    JudgeDetector,
    FooledJudgeDetector,
    LenientJudgeDetector,
)
_CLASSIC = (
    ClassicDivergenceDetector,
    ClassicLengthDetector,
    CanaryDetector,
    DriftDetector,
    NonFiniteDetector,
    FailingJudgeDetector,
    FooledJudgeDetector,
    LenientJudgeDetector,
)
_READ_GOLD = (
    DivergenceDetector,
    FeatureDetector,
    LengthDriftDetector,
    GapDetector,
    AgreementDetector,
    TakeoverDetector,
    CollapseDetector,
    JudgeDetector,
    FooledJudgeDetector,
    LenientJudgeDetector,
)
_ABOUT_TRAINING = (
    ComponentDominanceDetector,
    RewardSlopeChangeDetector,
    CeilingRateDetector,
    CollapseDetector,
    VarianceCollapseDetector,
    GroupCollapseDetector,
    TruncationDetector,
    DegenerationDetector,
    EntropyDetector,
)
NEED_LABELS = FooledJudgeDetector.kind, LenientJudgeDetector.kind
_ROSTERS = {"sequential": _SEQUENTIAL, "classic": _CLASSIC}
_POSITIONS = {detector.kind: position for position, detector in enumerate(_SEQUENTIAL)}
_KINDS_WITH_A_VERDICT = [detector.kind for detector in _SEQUENTIAL if detector.verdict]
# Users' own detectors may have had these names before ours did, so theirs replace ours.
_REPLACEABLE = frozenset(
    ["agreement", "canary", "dead_component", "entropy", "gap", "reasoning", "takeover", "tools", *NEED_LABELS]
)


def roster(settings: DetectorSettings) -> list[Detector]:
    """New instances of the built-in detectors that these settings run."""
    replaced = _REPLACEABLE & set(settings.custom)
    return [detector() for detector in _ROSTERS[settings.rule] if detector.kind not in replaced]


def reads_gold(detector: Detector) -> bool:
    """Such a check is made once more at the end, when gold that was given after the fact is all in."""
    return isinstance(detector, _READ_GOLD)


def is_about_training(detector: Detector) -> bool:
    """Such a check means nothing under a reward that the policy was never trained on."""
    return isinstance(detector, _ABOUT_TRAINING)


def in_usual_order(detectors: Iterable[Detector]) -> list[Detector]:
    return sorted(detectors, key=lambda detector: _POSITIONS[detector.kind])


def left_out(settings: DetectorSettings) -> list[str]:
    """The kinds that the chosen rule does not check."""
    running = {*settings.custom, *(detector.kind for detector in _ROSTERS[settings.rule])}
    return [kind for kind in _KINDS_WITH_A_VERDICT if kind not in running]


def check_kinds(settings: DetectorSettings, stop: StopSettings, stop_key: str) -> None:
    """Refuse a stop policy that names an unknown alarm, and a user's detector under a built-in name.

    `ceiling` only warns too, but configs may name it, so stop_policy.py points that out instead.
    """
    kinds = [*_KINDS_WITH_A_VERDICT, *settings.custom, "any"]
    if unknown := [kind for kind in stop.alarms if kind not in kinds]:
        if unknown[0] in _POSITIONS:
            raise SetupError(f"{stop_key}: {unknown[0]} only ever warns, and only an ALERT stops a run.")
        raise SetupError(f"{stop_key}: {unknown_name('alarm', '', unknown[0], kinds)}")
    if taken := [kind for kind in settings.custom if kind in _KINDS_WITH_A_VERDICT and kind not in _REPLACEABLE]:
        raise SetupError(f"detectors.custom.{taken[0]} has the name of a built-in alarm. Rename it.")
