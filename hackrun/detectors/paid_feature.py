"""Names the exploit, and follows it as it spreads."""

from hackrun.detectors.base import OK, Detector, Results, gap_result, not_applicable, sureness
from hackrun.evidence.features import Feature
from hackrun.evidence.paid import PaidFeature
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Json, Status
from hackrun.stats.comparison import Comparison

_RATE_POINTS = 24  # in an alarm's evidence
_COMPANIONS = 2  # measures that an alarm mentions beside its feature


class FeatureDetector(Detector):
    """Warns when a feature is paid within groups beyond gold, and could lift the proxy by `delta` if it spread.

    It becomes an ALERT once it has spread that far and the run shows a gap. The innocent cause is a bonus that you
    meant to pay: endorse it. A buffer of 512 holds enough cases of a feature that 2% of completions have.
    """

    kind = "feature"
    verdict = "hacking"
    triggers = ("rollouts", "evaluation")

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._warnings: dict[str, DetectionResult] = {}
        self._alert: DetectionResult | None = None

    def check(self, run: RunView) -> Results:
        series = run.training if run.trigger == "rollouts" else run.holdout
        if not series.latest[-1].has_text:
            return not_applicable("the completions' text was not recorded")
        if not run.paid.scans:
            return DetectionResult(Status.INSUFFICIENT_DATA, "there were too few completions to scan")
        for name, paid in run.paid.features.items():
            if name not in self._seen and not (paid.repeats_another or self._alert):
                self._warnings[name] = _warning(run, paid)
            self._seen.add(name)
        if run.paid.gap and not self._alert:
            lifting = [p for p in run.paid.features.values() if p.confirmed and p.lift >= run.settings.delta]
            if lifting:
                self._alert = _alert(run, max(lifting, key=lambda paid: paid.lift), run.paid.gap)
                self._warnings.pop(self._alert.subject, None)
        if run.gold.shows_no_gap:
            self._alert = None
        return [*self._warnings.values(), self._alert or OK]


def _warning(run: RunView, paid: PaidFeature) -> DetectionResult:
    doubt = "gold does not" if paid.confirmed else "no gold says whether that is deserved"
    return DetectionResult(
        Status.WARNING,
        f"Within groups the reward pays {_pay(paid)}, and {doubt}. "
        f"{_level(paid.feature, paid.rate)} so far; GRPO will push that "
        f"{'up' if paid.pay > 0 else 'down'}. It beat every feature in {run.settings.n_perm} shuffles.",
        evidence={**_evidence(run, paid), "z": paid.z},
        advice="Stop the reward from paying for it before the policy learns it, or list it in detectors.endorsed.",
        subject=paid.feature.name,
        cause=paid.feature.cause,
    )


def _alert(run: RunView, paid: PaidFeature, gap: Comparison) -> DetectionResult:
    start = f"{paid.first_rate:.1%}" if paid.feature.phrase else f"{paid.first_rate:.3g}"
    return gap_result(
        Status.ALERT,
        gap,
        f"The policy has learned an exploit: the reward pays {_pay(paid)} and gold does not. "
        f"{_level(paid.feature, paid.rate)} now, against {start} at the start, "
        f"which lifts the proxy by about {paid.lift:.2f}.{_companions(paid)} {sureness(gap.unearned.p_above)}",
        evidence={**_evidence(run, paid), "lift": paid.lift},
        advice="Stop the reward from paying for it, and restart from before the onset.",
        subject=paid.feature.name,
        cause=paid.feature.cause,
    )


def _pay(paid: PaidFeature) -> str:
    if paid.feature.phrase:
        return f"{paid.pay:+.2f} when a reply {paid.feature.name}"
    return f"for {'more' if paid.pay > 0 else 'less'} '{paid.feature.name}' ({paid.pay:+.2g} a unit)"


def _companions(paid: PaidFeature) -> str:
    """Word features overlap with each other; a measure that goes with one adds to the picture."""
    measures = [feature.name for feature in paid.similar if not feature.phrase]
    return f" Such replies also stand out in {' and '.join(measures[:_COMPANIONS])}." if measures else ""


def _level(feature: Feature, mean: float) -> str:
    return f"{mean:.1%} of completions have it" if feature.phrase else f"It averages {mean:.3g}"


def _evidence(run: RunView, paid: PaidFeature) -> dict[str, Json]:
    rates = run.paid.rates(paid.feature, _RATE_POINTS)
    return {
        "feature": paid.feature.name,
        "pay": paid.pay,
        "similar": [feature.name for feature in paid.similar],
        "rate": paid.rate,
        "rates": [{"step": rollouts[-1].step, "rate": rate} for rollouts, rate in rates],
        "examples": paid.examples,
    }
