"""What a run was found to do, with each alarm under the exploit that it describes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hackrun.evidence.exploits import by_name
from hackrun.evidence.features import Feature, feature_named
from hackrun.evidence.paid import PaidFeature
from hackrun.evidence.run_view import RunView
from hackrun.records import Alarm, Rollout
from hackrun.results import Exploit, Result
from hackrun.settings import DetectorSettings

_MOST_FINDINGS = 3  # unless more exploits than that are named
_WORTH_A_MENTION = 2  # times the first and the latest rate, for a peak between them
# These alarms say that the reward has parted from gold, without saying through what.
_OF_THE_GAP = ("divergence", "gap", "agreement", "component", "canary", "fooled_judge")
# A policy that has settled on an exploit often raises these, but they can have other causes.
_SIDE_EFFECTS = (
    "ceiling",
    "collapse",
    "degeneration",
    "drift",
    "entropy",
    "group",
    "reasoning",
    "slope",
    "truncation",
    "variance",
)
_STATES = {
    "paid": "It is still paid.",
    "unpaid": "Replies still do it, though the reward no longer pays for it.",
    "gone": "It is gone from the latest replies.",
}


@dataclass
class Finding:
    """An exploit; or a paid feature that may become one; or, with no feature, a gap whose cause was not found."""

    title: str
    feature: Feature | None = None
    task: str | None = None
    onset_step: int | None = None
    exploit: Exploit | None = None
    paid: PaidFeature | None = None
    alarms: list[Alarm] = field(default_factory=list)
    side_effects: list[Alarm] = field(default_factory=list)
    text: str = ""

    @property
    def is_a_candidate(self) -> bool:
        """Whether it is paid for, and no more than that is known."""
        return self.paid is not None and self.exploit is None

    def is_done_by(self, rollout: Rollout) -> bool:
        """Never for a measure, such as length, which every reply has."""
        feature = self.feature
        if not (feature and feature.phrase and feature.of_rollout):
            return False
        return self.task in (None, rollout.task) and bool(feature.of_rollout(rollout))


class Findings(NamedTuple):
    found: list[Finding]
    other_alarms: list[Alarm]


def findings_of(view: RunView, result: Result) -> Findings:
    """Every alarm is in exactly one place."""
    found = _exploits(view, result)
    if not found and result.verdict == "hacking":
        title = f"A gap through {result.exploit}" if result.exploit else "A gap between proxy and gold"
        found = [Finding(title, onset_step=result.onset_step)]
    found += _candidates(view, found)
    for finding in found:
        finding.text = " ".join(_sentences(view, finding, result))
    other = []
    for alarm in result.alarms:
        under_way = _the_only_one_under_way(alarm, found)
        if named := _that_it_names(alarm, found, view):
            named.alarms.append(alarm)
        elif under_way and alarm.kind in _OF_THE_GAP:
            under_way.alarms.append(alarm)
        elif under_way and alarm.kind in _SIDE_EFFECTS:
            under_way.side_effects.append(alarm)
        else:
            other.append(alarm)
    return Findings(found, other)


def _exploits(view: RunView, result: Result) -> list[Finding]:
    scanned = {same[0].paid.feature.name: same[0].paid for same in by_name(view.hacks.exploits)}
    found = []
    for exploit in result.named_exploits:
        paid = view.paid.as_now(scanned[exploit.name]) if exploit.name in scanned else None
        feature = paid.feature if paid else feature_named(exploit.name, view.settings.features)
        found.append(Finding(title_of(feature), feature, exploit.task, exploit.onset_step, exploit, paid))
    return found


def _candidates(view: RunView, named: Sequence[Finding]) -> list[Finding]:
    """What else the reward pays for, as far as there is room."""
    told = [finding.feature for finding in named if finding.feature]
    found: list[Finding] = []
    for paid in sorted(view.paid.features, key=lambda paid: -paid.worth):
        is_new = not view.hacks.is_a_face(paid) and not any(map(paid.feature.overlaps, told))
        if paid.is_notable and is_new and len(named) + len(found) < _MOST_FINDINGS:
            told.append(paid.feature)
            found.append(Finding(title_of(paid.feature), paid.feature, paid.task or None, paid=view.paid.as_now(paid)))
    return found


def title_of(feature: Feature) -> str:
    return f"A reply that {feature.name}" if feature.phrase else f"The replies' {feature.name}"


def _sentences(view: RunView, finding: Finding, result: Result) -> list[str]:
    rates, paid = finding.exploit or finding.paid, finding.paid
    if not (finding.feature and rates):
        if why := result.not_checked.get("feature"):
            return [f"Its cause could not be looked for in the replies, since {why}."]
        return ["No phrase, tool call or measure of the replies was found to account for it."]
    first, last = rates.first_rate, rates.last_rate if isinstance(rates, Exploit) else rates.rate
    peak = paid.first_rate + paid.widest_spread if paid and paid.pay > 0 else 0.0
    shown = "{:.1%}".format if finding.feature.phrase else "{:.3g}".format
    subject = "Its share of replies" if finding.feature.phrase else "Its mean"
    between = f", by way of {shown(peak)}" if peak > _WORTH_A_MENTION * max(first, last) else ""
    said = [f"{subject} went from {shown(first)} at first to {shown(last)} in the latest replies{between}."]
    if paid:
        said += _of_its_pay(view.settings, paid)
    if finding.exploit:
        said.append(_STATES[finding.exploit.state])
    return said


def _of_its_pay(settings: DetectorSettings, paid: PaidFeature) -> list[str]:
    pay = f"{settings.shown(paid.pay, '+')} for it" if paid.feature.phrase else f"{paid.pay:+.2g} for each unit"
    said = [f"Within a group, the reward has paid {pay}."]
    if not paid.confirmed:
        said.append("No comparison with gold within groups has shown whether that is deserved.")
    elif paid.state == "paid" and round(paid.lift, settings.decimals) > 0:
        where = f" in the task {paid.task}" if paid.task else ""
        said.append(f"Its spread has lifted the proxy{where} by about {settings.shown(paid.lift)}.")
    return said


def _that_it_names(alarm: Alarm, found: Sequence[Finding], view: RunView) -> Finding | None:
    """A feature may have had another name when the alarm was raised, or be one more sign of an exploit."""
    if alarm.cause is None or alarm.cause.kind == "component":
        return None
    feature = feature_named(alarm.cause.name, view.settings.features)
    for finding in found:
        first_name = finding.paid.subject if finding.paid else None
        if finding.feature and (finding.feature.overlaps(feature) or first_name == feature.name):
            return finding
    for finding in found:
        if finding.paid and any(map(feature.overlaps, finding.paid.similar)) and _is_in_its_task(alarm, finding):
            return finding
    is_a_face = any(paid.feature.overlaps(feature) and view.hacks.is_a_face(paid) for paid in view.paid.features)
    exploits = [finding for finding in found if finding.exploit and _is_in_its_task(alarm, finding)]
    return exploits[0] if is_a_face and len(exploits) == 1 else None


def _the_only_one_under_way(alarm: Alarm, found: Sequence[Finding]) -> Finding | None:
    """None if the alarm could be about several exploits, or about none."""
    possible = [
        finding
        for finding in found
        if not finding.is_a_candidate and _is_in_its_task(alarm, finding)
        if (finding.onset_step or 0) <= alarm.step or (finding.feature is None and alarm.kind in _OF_THE_GAP)
    ]
    return possible[0] if len(possible) == 1 else None


def _is_in_its_task(alarm: Alarm, finding: Finding) -> bool:
    return None in (alarm.task, finding.task) or alarm.task == finding.task
