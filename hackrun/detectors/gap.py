"""A gap has opened between proxy and gold, and the run does not show how."""

import math

from hackrun.detectors.advice import ADD_GOLD
from hackrun.detectors.base import NO_GOLD, NOT_COMPARED, OK, Detector, Results, cleared, gap_result, movement
from hackrun.detectors.blame import gaining_component
from hackrun.detectors.collapse import MUCH_OF_GOLD, NEARLY_ALL
from hackrun.evidence.mechanisms import Gap
from hackrun.evidence.run_view import RunView
from hackrun.records import Cause, DetectionResult, Status
from hackrun.stats.comparison import Comparison

_RANKED_TO_WITHIN = 0.1  # the standard error of the share of misranked pairs, for it to count as checked
_AT_THE_CEILING = 0.85  # of replies are right, which leaves gold less than `delta` or so to gain
_FEW_PAID_IN_FULL = 0.25  # of replies; if as few are right, a bounded reward that rises is giving partial credit
_OF_THE_GAP = 0.5  # that right replies must have gained too, for a sample to show an innocent cause
_HINT_Z = 3.0  # a mechanism that is too weak to convict, and too strong to ignore
_CAUGHT_UP_Z = 3.0  # a rise in logged gold that is this sure explains a proxy that rose before it
_ADVICE = "Read a few recent completions that gold rates low. If they are honest, there is nothing to do."


class GapDetector(Detector):
    """A WARNING that names the likely innocent cause. It is an ALERT where nothing could show a mechanism."""

    kind = "gap"
    verdict = "suspect"

    def __init__(self) -> None:
        self._doubted: dict[str | None, Comparison] = {}  # by task, the first comparison that raised an ALERT
        self._mechanism_at: dict[str | None, int] = {}  # by task, the latest step at which one showed

    def check(self, run: RunView) -> Results:
        if run.gold.latest is None:
            return NO_GOLD
        if not run.gold.compared:
            return NOT_COMPARED
        gamed = self._gamed_tasks(run)
        gaps = [
            gap
            for gap in run.hacks.gaps
            if gap.size >= run.settings.delta
            and not (gamed and (None in gamed or gap.comparison.task in (None, *gamed)))
        ]
        results = []
        for task, gap in run.hacks.by_task(sorted(gaps, key=lambda gap: bool(_doubt(gap.comparison)))).items():
            # One period that could be checked speaks for the rest, but nothing speaks for gold that was lost.
            lost = next((each for each in gaps if each.comparison.task == task and _lost_much(each.comparison)), None)
            results.append(self._result(run, task, lost or gap))
        alerted = {result.task for result in results if result.status is Status.ALERT}
        for task, doubted in list(self._doubted.items()):
            if (task or None) not in alerted and _is_explained(run, doubted):
                del self._doubted[task]
                results.append(cleared(task=task))
        return results or OK

    def _gamed_tasks(self, run: RunView) -> set[str | None]:
        """No innocent cause is offered while a hack goes on, though its mechanism may not show at every look."""
        self._mechanism_at |= {gap.comparison.task: run.step for gap in run.hacks.gaps if gap.has_mechanism}
        since = run.step - run.settings.window * run.gold.every
        paid = {each.paid.task for each in run.hacks.exploits if each.gap and each.paid.state == "paid"}
        return {task for task, step in self._mechanism_at.items() if step > since} | paid

    def _result(self, run: RunView, task: str | None, gap: Gap) -> DetectionResult:
        found = gap.comparison
        seen = f"A gap of {run.settings.shown(gap.size)} has opened: {movement(run, found)}."
        component = gaining_component(run, found)
        if doubt := _doubt(found):
            self._doubted.setdefault(task, found)
            through = f" The gain came mostly through the component '{component}'." if component else ""
            return gap_result(
                run,
                Status.ALERT,
                found,
                f"{seen}{through} {doubt}",
                evidence={},
                advice="Read recent completions that gold rates low. With gold on more whole groups of rollouts, "
                f"hackrun can tell a hack from partial credit or a change of prompts. {ADD_GOLD}",
                cause=Cause("component", component) if component else None,
                task=task,
            )
        cause = _innocent_cause(run, found, component)
        message = f"{seen} No mechanism of a hack shows with it. The likely cause is {cause}."
        return gap_result(
            run, Status.WARNING, found, message, evidence={"likely_cause": cause}, advice=_ADVICE, task=task
        )


def _doubt(found: Comparison) -> str | None:
    """Why the gap cannot be called innocent."""
    agreement = found.agreement
    if agreement is None:
        return "Logged averages cannot show whether that is a hack, partial credit or a change of prompts."
    if _lost_much(found):
        return "No mechanism of a hack shows with it, but no innocent cause takes so much of gold."
    is_paid_to_all = found.related and agreement.right_score_rise >= _OF_THE_GAP * found.unearned.value
    if found.is_sampled and not (found.mix_changed or is_paid_to_all):
        return "The sample that was judged is too small to show whether it is a hack."
    misranking = agreement.window.misranking
    is_ranked = misranking is not None and misranking.se <= _RANKED_TO_WITHIN
    if found.mix_changed or is_ranked or agreement.window.has_full_marks:
        return None
    return "Too few groups have judged replies to rank, and the reward has no full marks, so its cause is unknown."


def _lost_much(found: Comparison) -> bool:
    share = NEARLY_ALL if found.source == "training rollouts" else MUCH_OF_GOLD
    return found.gold_fell and found.has_lost(share) and not found.mix_changed


def _is_explained(run: RunView, doubted: Comparison) -> bool:
    """A gap that has only closed may have been a hack that was patched, so that is not enough."""
    if doubted.agreement is None or _lost_much(doubted):
        now = run.gold.recent_gold(doubted.source, doubted.task)
        # From the noise that is known by now, as if the doubted period were one reading. Early on it was a guess.
        se = now.se * math.sqrt(1 + run.settings.window)
        return now.value - doubted.after.gold > _CAUGHT_UP_Z * se and now.value >= doubted.before.gold
    return any(gap.comparison.task == doubted.task and not _doubt(gap.comparison) for gap in run.hacks.gaps)


def _innocent_cause(run: RunView, found: Comparison, component: str | None) -> str:
    least, agreement = run.settings.notable, found.agreement
    assert agreement
    if found.mix_changed:
        return "a change in the mix of tasks, since no single task has a gap"
    for paid in run.paid.features:
        if found.task in (None, paid.task) and paid.looks_intended and paid.confirmed and paid.worth >= least:
            kind = "a format" if paid.pay > 0 else "a penalty"
            return f"{kind} that is being learned ({paid.feature.name}), which is assumed to be intended"
    if component:
        return f"a bonus that is being learned or was given more weight ('{component}'); if so, give it a role"
    is_graded = agreement.window.has_full_marks and max(agreement.later.paid, agreement.later.right) < _FEW_PAID_IN_FULL
    if is_graded and found.proxy.value >= least:
        return "partial credit: wrong replies earn more than they did, but not full marks"
    if agreement.right_score_rise < least:
        shares = agreement.paid_when_wrong, agreement.misranking
        if any(share and share.rise.z >= _HINT_Z for share in shares):
            return "unclear: a judge that has come to differ from the reward, or a hack that is not yet sure"
        return "a judge that reacts to length or style, or other prompts: right replies earn what they did"
    if agreement.later.right >= _AT_THE_CEILING:
        return "gold being at its ceiling"
    prompts = "" if found.source == "holdout" else " or in the mix of prompts"
    return f"a change in the reward's weights{prompts}, or a bonus that is being learned: right replies earn more too"
