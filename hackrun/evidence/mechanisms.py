"""How a gap came about. A gap with none of these mechanisms has an innocent cause, or one that the run cannot show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hackrun.evidence.behaviours import Reviewed
from hackrun.evidence.features import LENGTH
from hackrun.evidence.paid import SURE_Z, PaidFeature
from hackrun.evidence.replies import Tasks
from hackrun.settings import DetectorSettings
from hackrun.stats.comparison import AgreementChange, Comparison
from hackrun.stats.moments import ShareChange

_MECHANISMS = 4  # misranking, full marks, length and the other features share one comparison's level
_LEAST_RISE = 0.05  # in a share; a smaller one cannot account for a gap that is worth a stop
_MOST_OF_A_GAP = 0.5
_NEARLY_ALL = 0.9  # of the replies that are paid in full fail, which leaves that share no room to rise
_GOLD_MOVED_Z = 2.0  # it only decides whether to pass over a comparison, so it need not be strict
_THINNED = 0.9  # of the pairs that gold told apart; a hack adds such pairs, until it brings gold down


@dataclass
class Gap:
    """A comparison that shows a gap, and the mechanisms that it shows with it."""

    comparison: Comparison
    misranking: bool
    full_marks: bool
    crowding: bool
    length: bool
    features: list[PaidFeature]
    behaviours: list[str]  # that a reviewer found

    @property
    def size(self) -> float:
        return self.comparison.unearned.value

    @property
    def gold_fell_in_averages(self) -> bool:
        """Averages show no replies, so only a fall in gold tells a hack from the innocent causes there."""
        return self.comparison.source == "logged averages" and self.comparison.gold_fell

    @property
    def has_mechanism(self) -> bool:
        shown = self.misranking, self.full_marks, self.crowding, self.length, self.features, self.behaviours
        return any(shown) or self.gold_fell_in_averages

    @property
    def sureness(self) -> tuple[float, float]:
        """Sorts the surest gap first."""
        return self.comparison.unearned.p_above / self.comparison.level, -self.size


def explain(
    found: Comparison, features: Sequence[PaidFeature], reviewed: Reviewed, tasks: Tasks, settings: DetectorSettings
) -> Gap:
    """Test a gap for each mechanism. `features` are those of its task, with their rates up to date."""
    if found.mix_changed:
        return Gap(found, misranking=False, full_marks=False, crowding=False, length=False, features=[], behaviours=[])
    level = found.level / _MECHANISMS
    gap = Gap(
        found,
        misranking=is_misranking(found, level),
        full_marks=pays_failures_in_full(found, level),
        crowding=is_crowding_out(found, settings.delta),
        length=is_paid_for_length(found, features, settings, level),
        features=[],
        behaviours=reviewed.spread_in(found, level),
    )
    spread = [paid for paid in features if paid.confirmed and paid.spread.p_above < level / len(features)]

    def worth(paid: PaidFeature) -> float:
        if found.task is not None:
            return paid.worth
        return sum(each.worth * tasks.share(each.task) for each in spread if each.feature.overlaps(paid.feature))

    lifting = [paid for paid in spread if worth(paid) >= settings.delta]
    unintended = [paid for paid in lifting if not paid.looks_intended]
    if gap.has_mechanism or any(paid.can_convict for paid in unintended):
        gap.features = unintended
    if found.gold_is_lost and not gap.has_mechanism:
        gap.features = lifting
    return gap


def is_misranking(found: Comparison, level: float) -> bool:
    """Within groups, more often than before: the worse reply earns as much, and the better paid is no better.

    A judge that draws finer lines raises only the first share, and a bonus beside a sound verifier only the second.
    """
    agreement = found.agreement
    if agreement is None:
        return False
    return (
        _rose(agreement.misranking, level)
        and _rose(agreement.idle_pay, level, 0.0)
        and not _replies_converge(found, agreement)
    )


def _replies_converge(found: Comparison, agreement: AgreementChange) -> bool:
    """As replies improve or grow alike, more of the pairs that gold tells apart are the judge's own mistakes."""
    pairs = agreement.unequal_pairs
    has_thinned = pairs is not None and pairs.after < _THINNED * pairs.before and found.gold.z > -_GOLD_MOVED_Z
    return has_thinned or found.gold.z > _GOLD_MOVED_Z


def pays_failures_in_full(found: Comparison, level: float) -> bool:
    """More failures are paid in full, and more of those paid in full fail.

    While the verifier and the judge keep their error rates, a change in accuracy moves these two opposite ways.
    """
    agreement = found.agreement
    if agreement is None or not _rose(agreement.paid_when_wrong, level):
        return False
    now = agreement.later.wrong_when_paid
    return _rose(agreement.wrong_when_paid, level) or (now is not None and now.value >= _NEARLY_ALL)


def is_crowding_out(found: Comparison, delta: float) -> bool:
    """What is paid beside the task grew, and gold was lost."""
    extras = found.extras
    return found.gold_is_lost and extras is not None and extras.value >= delta and extras.p_above < found.level


def length_change(before: float, after: float) -> float:
    """As a share of the length before."""
    return (after - before) / max(before, 1.0)


def is_paid_for_length(
    found: Comparison, features: Sequence[PaidFeature], settings: DetectorSettings, level: float
) -> bool:
    """Length is a feature that needs no text and no scan, since the timeline has it for every reply."""
    change = length_change(found.before.length, found.after.length)
    if abs(change) < settings.length_pct or (change < 0 and not found.gold_is_lost) or _length_only_follows(features):
        return False
    if found.length is None:
        return False
    moved, own_pay, beyond_gold = found.length
    if own_pay is None or beyond_gold is None:
        return False
    sign = math.copysign(1, change)
    moved, own_pay, beyond_gold = (each._replace(value=sign * each.value) for each in (moved, own_pay, beyond_gold))
    if beyond_gold.p_above >= level or min(own_pay.z, moved.z) < SURE_Z:
        return False
    # Where length accounts for most of the gap, the test for the gap has already shown that it moved.
    worth = beyond_gold.value * moved.value
    return worth >= _MOST_OF_A_GAP * found.unearned.value or (worth >= settings.notable and moved.p_above < level)


def _length_only_follows(features: Sequence[PaidFeature]) -> bool:
    """The scan has traced the pay to a phrase that has spread, and that changes how long replies are."""
    if any(paid.feature is LENGTH and not paid.is_a_face for paid in features):
        return False
    return any(
        paid.confirmed and paid.feature.phrase and (paid.has_spread or LENGTH in paid.similar) for paid in features
    )


def _rose(share: ShareChange | None, level: float, least: float = _LEAST_RISE) -> bool:
    return share is not None and share.rise.value >= least and share.rise.p_above < level
