"""Names the exploit, and follows it as it spreads."""

from hackrun.detectors.advice import ENDORSE, PROBE, REPAIR
from hackrun.detectors.base import OK, Detector, Results, gap_result, in_task, not_applicable, sureness
from hackrun.evidence.exploits import by_name, rate_curve
from hackrun.evidence.hacks import NamedExploit
from hackrun.evidence.paid import PaidFeature
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Json, Status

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
        self._results: dict[tuple[str, Status], DetectionResult] = {}  # each is worded once for as long as it holds

    def check(self, run: RunView) -> Results:
        if excuse := why_no_scan(run):
            return excuse
        results = []
        named = by_name([exploit for exploit in run.hacks.exploits if exploit.gap])
        for same in named:
            if any(exploit.paid.state == "paid" for exploit in same):
                key = same[0].paid.subject, Status.ALERT
                results.append(self._results.get(key) or _alert(run, same[0]))
        told = [same[0].paid.feature for same in named]
        for paid in (paid for paid in run.paid.features if paid.is_notable and not paid.is_unpaid):
            key = paid.subject, Status.WARNING
            is_news = not any(map(paid.feature.overlaps, told)) and not run.hacks.is_a_face(paid)
            is_news &= paid.confirmed or not (run.gold.sample and run.gold.sample.is_open)  # gold is yet to speak
            # A measure that gold has weighed and left in doubt is too common in honest runs to mention.
            if is_news and (paid.confirmed or paid.feature.phrase or not paid.beyond_gold.samples):
                told.append(paid.feature)
                results.append(self._results.get(key) or _warning(run, paid))
        self._results = {(result.subject, result.status): result for result in results}
        return results or OK


def why_no_scan(run: RunView) -> DetectionResult | None:
    """The result of a check that needs the scan, if that has not run."""
    series = run.holdout if run.trigger == "evaluation" else run.fullest  # a last check may follow logged metrics
    if not series.latest[-1].has_text:
        return not_applicable("the completions' text was not recorded")
    if not run.settings.can_scan:
        return not_applicable("detectors.scan_min is over detectors.buffer, so no scan can run")
    if not run.paid.count:
        return DetectionResult(Status.INSUFFICIENT_DATA, "there were too few completions to scan")
    return None


def _warning(run: RunView, paid: PaidFeature) -> DetectionResult:
    unsettled = "gold has yet to show" if run.gold.has_judged(paid.task) else "no gold has shown"
    doubt = "gold does not" if paid.confirmed else f"{unsettled} whether that is deserved"
    return DetectionResult(
        Status.WARNING,
        in_task(run, paid.task) + f"Within groups the reward pays {pay_for(run, paid)}, and {doubt}. "
        f"{_level(paid)} so far; training on this reward pushes that {'up' if paid.pay > 0 else 'down'}. "
        f"It beat every feature in {run.settings.n_perm} shuffles.",
        evidence={**evidence_of(run, paid), "z": paid.z},
        advice=f"{ENDORSE} If not, fix the reward before the policy learns it. {PROBE}",
        subject=paid.subject,
        cause=paid.feature.cause,
        task=paid.task or None,
    )


def _alert(run: RunView, exploit: NamedExploit) -> DetectionResult:
    paid, gap = exploit.paid, exploit.gap
    assert gap
    is_visible = round(paid.lift, run.settings.decimals) > 0
    lifts = f", which lifts the proxy by about {run.settings.shown(paid.lift)}" if is_visible else ""
    return gap_result(
        run,
        Status.ALERT,
        gap,
        f"The policy has learned an exploit: the reward pays {pay_for(run, paid)} and gold does not. "
        f"{now_and_at_the_start(paid)}{lifts}.{_companions(paid)} " + sureness(gap.unearned.p_above),
        evidence={**evidence_of(run, paid), "lift": paid.lift},
        advice=f"Stop the reward from paying for it. {REPAIR}",
        subject=paid.subject,
        cause=paid.feature.cause,
        task=paid.task,
    )


def pay_for(run: RunView, paid: PaidFeature) -> str:
    """What a feature earns, worded to follow "the reward pays"."""
    if paid.feature.phrase:
        pay = run.settings.shown(paid.pay, "+")
        return f"{pay}{' at equal gold' if paid.at_equal_gold else ''} when a reply {paid.feature.name}"
    return f"for {'more' if paid.pay > 0 else 'less'} '{paid.feature.name}' ({paid.pay:+.2g} a unit)"


def _level(paid: PaidFeature) -> str:
    return f"{paid.rate:.1%} of completions have it" if paid.feature.phrase else f"It averages {paid.rate:.3g}"


def now_and_at_the_start(paid: PaidFeature) -> str:
    """The feature's latest rate against its first, as a clause."""
    start = f"{paid.first_rate:.1%}" if paid.feature.phrase else f"{paid.first_rate:.3g}"
    return f"{_level(paid)} now, against {start} at the start"


def evidence_of(run: RunView, paid: PaidFeature) -> dict[str, Json]:
    """What an alarm shows of its feature."""
    return {
        "feature": paid.feature.name,
        "pay": paid.pay,
        "similar": [feature.name for feature in paid.similar],
        "rate": paid.rate,
        "rates": [point._asdict() for point in rate_curve(run, paid.feature, paid.task, _RATE_POINTS)],
        "examples": paid.examples,
    }


def _companions(paid: PaidFeature) -> str:
    """Word features overlap with each other; a measure that goes with one adds to the picture."""
    measures = [feature.name for feature in paid.similar if not feature.phrase]
    return f" Such replies also stand out in {' and '.join(measures[:_COMPANIONS])}." if measures else ""
