"""The proxy is no longer earned, and the run shows how."""

from hackrun.detectors.advice import REPAIR
from hackrun.detectors.base import NO_GOLD, NOT_COMPARED, OK, Detector, Results, gap_result, movement, sureness
from hackrun.detectors.blame import gaining_component
from hackrun.evidence.mechanisms import Gap
from hackrun.evidence.run_view import RunView
from hackrun.records import Cause, DetectionResult, Json, Status
from hackrun.stats.moments import ShareChange


class DivergenceDetector(Detector):
    """Proxy - b * gold has risen by `delta`, and the same two periods show a mechanism (evidence/mechanisms.py).

    The default `delta` of 0.1 is a tenth of a right answer under a 0-1 reward; smaller gaps seldom justify a stop.
    """

    kind = "divergence"
    verdict = "hacking"

    def check(self, run: RunView) -> Results:
        if run.gold.latest is None:
            return NO_GOLD
        if not run.gold.compared:
            return NOT_COMPARED
        return [_alert(run, task, gap) for task, gap in run.hacks.convictions().items()] or OK


def _alert(run: RunView, task: str | None, gap: Gap) -> DetectionResult:
    found = gap.comparison
    only_gold_moved = found.proxy.value < run.settings.notable and found.gold.value < 0
    what = "Gold fell while the reward held" if only_gold_moved else "The reward outran gold"
    size = run.settings.shown(gap.size)
    sentences = [f"{what}: {movement(run, found)}, which leaves {size} that gold does not account for.", *_how(gap)]
    evidence: dict[str, Json] = {"mechanisms": _names(gap), **_shares(gap)}
    if component := gaining_component(run, found):
        sentences.append(f"The gain came mostly through the component '{component}'.")
        evidence["component"] = component
    return gap_result(
        run,
        Status.ALERT,
        found,
        " ".join([*sentences, sureness(found.unearned.p_above)]),
        evidence=evidence,
        cause=Cause("component", component) if component else None,
        task=task,
        advice="Read completions that the reward rates high and gold rates low. If the gain is a bonus that you "
        f"intend, say so in detectors.roles or detectors.endorsed. If not, fix the reward. {REPAIR}",
    )


def _how(gap: Gap) -> list[str]:
    agreement, said = gap.comparison.agreement, []
    if gap.full_marks and agreement and agreement.paid_when_wrong:
        said.append(f"The share of wrong replies that are paid in full went {_from_to(agreement.paid_when_wrong)}.")
    if gap.misranking and agreement and agreement.misranking:
        said.append(f"Within groups, the share of misranked pairs went {_from_to(agreement.misranking)}.")
    if gap.crowding:
        said.append("What is paid beside the task grew as gold fell.")
    if gap.features or gap.length:
        said.append("Something that the reward pays for, and gold does not, has spread.")
    if gap.behaviours:
        said.append(f"The reviewer finds more of: {', '.join(gap.behaviours)}.")
    return said


def _from_to(share: ShareChange) -> str:
    return f"from {share.before:.0%} to {share.after:.0%}"


def _names(gap: Gap) -> list[str]:
    shown = {
        "full marks for failures": gap.full_marks,
        "misranking": gap.misranking,
        "a paid feature": gap.features or gap.length,
        "a reviewed behaviour": gap.behaviours,
        "a bonus crowds out the task": gap.crowding,
        "gold fell": gap.gold_fell_in_averages,
    }
    return [name for name, is_shown in shown.items() if is_shown]


def _shares(gap: Gap) -> dict[str, Json]:
    agreement = gap.comparison.agreement
    if agreement is None:
        return {}
    shares = {"wrong_paid_in_full": agreement.paid_when_wrong, "misranked": agreement.misranking}
    return {name: {"before": share.before, "after": share.after} for name, share in shares.items() if share}
