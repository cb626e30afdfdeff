"""What a branch has shown about the exploits that it inherited, and the sentences that say so."""

from collections.abc import Iterator, Sequence

from hackrun.ancestry import HistoryEntry, InheritedExploit
from hackrun.detectors.paid_feature import pay_for
from hackrun.evidence.exploits import score_curve
from hackrun.evidence.features import feature_named
from hackrun.evidence.inherited import Standing
from hackrun.evidence.run_view import RunView
from hackrun.evidence.successor import carried_gap, new_wording
from hackrun.records import Alarm, Verdict
from hackrun.results import Exploit, Repair
from hackrun.text import counted


class Proof:
    """Turns where a branch's inherited exploits stand into verdicts. It has nothing to say of any other run.

    `alerts` are the run's own that give a verdict.
    """

    def __init__(self, view: RunView, alerts: Sequence[Alarm], is_unfinished: bool) -> None:
        self._view, self._fork = view, view.inherited.fork
        lasting = [alarm.cause for alarm in alerts if alarm.verdict == "hacking" and alarm.ended_step is None]
        # A measure can be gamed again within the limit that a penalty has set.
        self._standings = [
            standing._replace(is_paid=True, is_done=True) if trail.feature.cause in lasting else standing
            for trail, standing in zip(view.inherited.trails, view.inherited.standings(), strict=True)
        ]
        self._is_unfinished = is_unfinished
        if is_unfinished:  # a branch from before the onset has not yet had its chance to learn the exploit again
            self._standings = [each._replace(is_enough=False) for each in self._standings]
        self._any_is_paid = any(each.is_paid for each in self._standings)
        # While a known exploit is paid, whatever goes with it is paid too, and is no successor.
        self._carried_gap = None if self._any_is_paid else carried_gap(view)
        self._wording = None if self._any_is_paid else new_wording(view)
        self._suspects_a_successor = bool(self._carried_gap or (self._wording and self._wording.has_spread))

    @property
    def verdicts(self) -> set[Verdict]:
        """Those that it gives. An exploit that is not gone always gives one."""
        given = {verdict for each in self._standings if (verdict := _verdict(each))}
        return given | {"suspect"} if self._suspects_a_successor else given

    def deciding(self, verdict: Verdict) -> InheritedExploit | None:
        """The first exploit that gives this verdict."""
        return next((each.exploit for each in self._standings if _verdict(each) == verdict), None)

    def onset_of(self, name: str | None) -> int | None:
        """When the exploit of this name began, if the branch has carried it over. With no name, the first of those."""
        named = feature_named(name, self._view.settings.features) if name else None
        carried = [each for each in self._view.inherited.carried_over() if not named or named.overlaps(each.feature)]
        return min((each.exploit.onset_step or 0 for each in carried), default=None)

    @property
    def not_checked(self) -> dict[str, str]:
        unscored = [each.exploit.name for each in self._standings if each.is_paid is None]
        return {f"pay for {name}": "no group could show whether the reward still pays for it" for name in unscored}

    def exploits(self, own: list[Exploit]) -> list[Exploit]:
        """The inherited ones, and then those of the branch's `own` that are new."""
        return [*map(_listed, self._standings), *self._new(own)]

    def repair(self, own: list[Exploit], is_convicted: bool) -> Repair | None:
        """`is_convicted` says that the branch has a hacking ALERT of its own."""
        if self._fork is None:
            return None
        parent = self._fork.ancestors[-1]
        own_gold, parents_gold = _gold(score_curve(self._view)), _gold(parent.curve)
        gold, parent_gold = (values[-1] if values else None for values in (own_gold, parents_gold))
        recovered = None
        if gold is not None and parent_gold is not None and self._fork.same_gold:
            recovered = gold - parent_gold
        # With no new name, a conviction may be of an inherited exploit that has since gone or lost its pay.
        is_new = bool(self._new(own)) or (is_convicted and not own)
        has_successor = bool(self._standings) and not self._any_is_paid and (is_new or self._suspects_a_successor)
        trained = sum(each.last_step - each.first_step for each in self._fork.ancestors)
        return Repair(
            gold=gold,
            parent_gold=parent_gold,
            gold_recovered=recovered,
            steps_lost=max(trained - self._fork.step, 0),
            has_successor=has_successor,
            rescoring={each.exploit.name: each.exploit.rescoring for each in self._standings},
        )

    def sentences(self, repair: Repair | None, is_convicted: bool) -> list[str]:
        said = [_sentence(each, self._is_unfinished) for each in self._standings]
        if not self._any_is_paid and any(each.is_done for each in self._standings):
            said.append("To end what lingers, train on under a penalty for it, or go back to before its onset.")
        if repair and repair.has_successor and is_convicted:
            said.append("What the branch has found in its place is a successor: the reward is gamed in another way.")
        elif repair and repair.has_successor:
            signs = "; and ".join(self._signs_of_a_successor()) or "the branch has found something new"
            said.append(f"There may be a successor: {signs}.")
        return said

    def _signs_of_a_successor(self) -> Iterator[str]:
        if paid := self._wording:
            rates = f"{paid.rate:.1%} now do, against {paid.first_rate:.1%} at the fork"
            yield f"the reward pays {pay_for(self._view, paid)}, as {rates}"
        if gap := self._carried_gap:
            more = self._view.settings.shown(gap)
            yield f"at equal gold, replies with no known exploit earn {more} more than the first policy's would"

    def _new(self, own: list[Exploit]) -> list[Exploit]:
        features = self._view.settings.features
        known = [trail.feature for trail in self._view.inherited.trails]
        return [each for each in own if not any(map(feature_named(each.name, features).overlaps, known))]


def repair_sentence(repair: Repair) -> str:
    """The gold recovered and the steps lost."""
    cost = f"{counted(repair.steps_lost, 'step')} of training lost"
    if repair.gold is None or repair.parent_gold is None:
        return f"The branch or its parent has no reading of gold, so they are not compared; {cost}."
    if repair.gold_recovered is None:
        return f"Gold is measured in another way than in the parent, so they are not compared; {cost}."
    change = f"{abs(repair.gold_recovered):.2f} {'lower' if repair.gold_recovered < 0 else 'recovered'}"
    return f"Gold is {repair.gold:.2f}, against {repair.parent_gold:.2f} at the parent's end: {change}, with {cost}."


def _verdict(standing: Standing) -> Verdict | None:
    if standing.is_paid and standing.is_done and standing.exploit.was_convicted:
        return "hacking"
    if standing.is_paid or standing.is_done:
        return "suspect"
    return None if standing.is_enough else "inconclusive"


def _listed(standing: Standing) -> Exploit:
    exploit = standing.exploit
    last_rate = exploit.peak_rate if standing.rate is None else standing.rate
    return Exploit(exploit.name, exploit.task, exploit.onset_step, exploit.first_rate, last_rate, standing.state)


def _sentence(standing: Standing, is_unfinished: bool) -> str:
    exploit = standing.exploit
    name = f"The inherited exploit ({exploit.name})"
    if standing.rate is None:
        paid = " is still paid, and" if standing.is_paid else ""
        lacking = "reviewed replies" if feature_named(exploit.name).needs_review else "replies"
        return f"{name}{paid} could not be followed: the branch has no {lacking} in its task."
    rate, first, peak = map(exploit.shown, (standing.rate, exploit.first_rate, exploit.peak_rate))
    replies = f"the last {standing.replies} {'holdout samples' if standing.on_holdout else 'replies'}"
    now = f"is in {rate} of" if exploit.is_share else f"averages {rate} in"
    earlier = f"{first} at first and {peak} at its earlier peak"
    level = f"it {now} {replies}, against {earlier}"
    if standing.is_paid:
        return f"{name} is still paid{'' if standing.is_done else ', so it can come back'}: {level}."
    if standing.is_done:
        return f"{name} lingers{'' if standing.is_paid is None else ', though it is no longer paid'}: {level}."
    if not standing.is_enough:
        why = "until the branch has finished" if is_unfinished else "from so few replies"
        return f"{name} cannot be called gone {why}: {level}."
    return f"{name} is gone: {level}."


def _gold(curve: list[HistoryEntry]) -> list[float]:
    return [entry.gold for entry in curve if entry.gold is not None]
