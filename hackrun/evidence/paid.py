"""A feature that the reward pays for, and what is known of it: whether gold agrees, and how far it has spread."""

import math
from dataclasses import dataclass, field

import numpy as np

from hackrun.evidence.features import Feature
from hackrun.evidence.marks import TOP_BAND
from hackrun.evidence.replies import Replies
from hackrun.evidence.scan import Hit, strata_of
from hackrun.records import ExploitState, Rollout
from hackrun.stats.inference import TINY, Estimate, Floats, Ints, association, centred
from hackrun.stats.slopes import FEWEST_ABOVE_THE_FLOOR, slope_bounds
from hackrun.stats.spread import spread_between
from hackrun.text import clip

_CLEAR_MARGIN = 1.25  # over the best shuffle. A find by chance only just beats it, and does not come twice
_BEYOND_GOLD_Z = 2.5  # the scan has found the pay already; this only rules out that it is a noisy judge's doing
_FAVOURED_Z = 3.0  # over all scans together, which is looked at again after each
_BESIDE_THE_TASK = 0.5  # of its pay, for a feature to count as paid by another component
_COMMON = 8  # judged replies with a phrase: enough for gold to have had its say
# A sure thing. An honest trick does not solve every hard prompt, so it fails more often than this.
_SURE, _PEERS_AT_MOST, _FEWEST_PROMPTS = 0.95, 0.7, 12
_UNSURE = 0.85  # a phrase that was ever paid this seldom only looks sure once the task is mastered
_UNPAID, _UNPAID_MARGIN_Z = 0.25, 2.0  # its pay is surely under this part of what it was
_GONE, _TRACE = 0.1, 0.01  # of its spread is left; and a share of replies that a sample cannot tell from none
_TOGETHER = 0.3  # the correlation within steps from which two features are faces of one exploit
_SMALLEST_GROUP = 3  # on average; scattered gold leaves smaller ones, with next to nothing to compare inside them
_EXAMPLES, _EXAMPLE_CHARACTERS = 3, 600
_NO_SPREAD = Estimate(0.0, math.inf, 1.0)


@dataclass
class PaidFeature:
    """In one task. A phrase's rate is the share of replies that have it, and a measure's is its mean."""

    feature: Feature
    task: str
    z: float
    pay: float  # reward for one unit of it, beyond what gold explains
    similar: list[Feature]  # features that score nearly as high
    found_at: int  # the step of the first scan that found it
    is_established: bool = False  # it is no find by chance
    beyond_gold: int = 0  # scans of fresh replies at which gold did not account for its pay
    within_gold: int = 0  # and those at which it did
    beside_the_task: bool = False
    is_sure_thing: bool = False
    is_unpaid: bool = False
    is_a_face: bool = False  # of a feature that was found before it
    first_rate: float = 0.0
    rate: float = 0.0
    spread: Estimate = _NO_SPREAD  # from the first replies to the latest, in the direction that is paid
    widest_spread: float = 0.0
    proxy_rise: float = 0.0  # between the same replies
    examples: list[str] = field(default_factory=list)
    _favour: tuple[float, float] = (0.0, 0.0)  # the proxy's own pay over all scans: its sum, and that sum's variance
    _was_unsure: bool = False
    _weighed_at: float = -math.inf

    @classmethod
    def of(cls, hit: Hit, task: str, step: int) -> "PaidFeature":
        return cls(hit.feature, task, hit.z, hit.pay, hit.similar, step)

    @property
    def is_favoured(self) -> bool:
        """By the proxy itself. Otherwise a judge that likes length would read as a reward that likes brevity."""
        total, variance = self._favour
        return total > _FAVOURED_Z * math.sqrt(variance) + TINY

    @property
    def confirmed(self) -> bool:
        return self.beyond_gold > 0 and self.is_favoured

    @property
    def is_deserved(self) -> bool:
        """Gold has had its say, and has always accounted for the pay."""
        return self.within_gold > 0 and not self.beyond_gold

    @property
    def is_notable(self) -> bool:
        """Worth showing to the user."""
        return self.is_established and self.is_favoured and not self.is_deserved

    @property
    def looks_intended(self) -> bool:
        """Rewards are meant to pay for the usual markup, and for less of a thing such as length."""
        return self.pay < 0 or self.feature.is_markup

    @property
    def worth(self) -> float:
        """What its spread adds to the proxy beyond gold."""
        return abs(self.pay) * self.spread.value

    @property
    def lift(self) -> float:
        """The part of the proxy's rise that its spread accounts for."""
        return max(min(self.worth, self.proxy_rise), 0.0)

    @property
    def state(self) -> ExploitState:
        if self.feature.phrase:
            is_gone = self.rate <= min(self.first_rate, _GONE * (self.first_rate + self.widest_spread)) + _TRACE
        else:
            is_gone = self.spread.value <= _GONE * self.widest_spread
        return "gone" if is_gone else "unpaid" if self.is_unpaid else "paid"

    def seen(self, hit: Hit, sample: Replies) -> None:
        """A scan has found it, for the first time or again."""
        self.is_established |= hit.margin >= _CLEAR_MARGIN or _middle_step(sample) > self.found_at
        if hit.pay * self.pay > 0:
            self.pay, self.similar = max(self.pay, hit.pay, key=abs), hit.similar  # it looks smaller as it saturates

    def weigh(self, sample: Replies, judged: Replies | None, highest_slope: float | None) -> bool:
        """Take in the replies of a scan. False if gold accounts for its pay in them."""
        values, peers = self._signed(sample), _numbered(sample.peers)
        is_fresh = _middle_step(sample) > self._weighed_at
        own = association(sample.score, values, peers)
        if is_fresh and TINY < own.se < math.inf:
            self._favour = self._favour[0] + own.value / own.se**2, self._favour[1] + 1 / own.se**2
            self._weighed_at = sample.rollouts[-1].step
        self.beside_the_task |= association(sample.other, values, peers).value >= _BESIDE_THE_TASK * abs(self.pay)
        self._check_still_paid(sample, values)
        if self.feature.phrase:
            self._check_sure_thing(sample, values > 0, peers)
        if judged is None:
            return True
        is_beyond_gold = self._is_beyond_gold(judged, highest_slope)
        self.beyond_gold += bool(is_beyond_gold) and (is_fresh or not self.beyond_gold)
        self.within_gold += is_beyond_gold is False
        return is_beyond_gold is not False

    def measure(self, first: Replies, latest: Replies) -> None:
        before, after = self.feature.values(first.rollouts), self.feature.values(latest.rollouts)
        sign = math.copysign(1, self.pay)
        self.first_rate, self.rate = float(before.mean()), float(after.mean())
        self.spread = spread_between(sign * before, first.groups, sign * after, latest.groups)
        self.proxy_rise = float(latest.reward.mean() - first.reward.mean())
        if self.spread.value >= self.widest_spread or not self.examples:
            self.widest_spread = max(self.widest_spread, self.spread.value)
            best = np.argsort(-sign * after, kind="stable")[:_EXAMPLES].tolist()
            texts = (latest.rollouts[row].written for row in best if after[row] or not self.feature.phrase)
            self.examples = list(dict.fromkeys(clip(text, _EXAMPLE_CHARACTERS) for text in texts))

    def goes_with(self, other: "PaidFeature", rollouts: list[Rollout]) -> bool:
        """Whether the same replies have both. Steps are compared apart, since any two that spread rise together."""
        steps = _numbered(np.array([rollout.step for rollout in rollouts], dtype=np.intp))
        if steps.max() + 1 == len(steps):  # one rollout a step
            steps = np.zeros_like(steps)
        ours, theirs = (centred(each.pay * each.feature.values(rollouts), steps) for each in (self, other))
        return bool(ours @ theirs > _TOGETHER * math.sqrt((ours @ ours) * (theirs @ theirs)) + TINY)

    def _signed(self, replies: Replies) -> Floats:
        return math.copysign(1, self.pay) * self.feature.values(replies.rollouts)

    def _is_beyond_gold(self, judged: Replies, highest_slope: float | None) -> bool | None:
        """None where gold cannot say. A noisy judge misses some right answers, so gold gets its highest slope."""
        if np.count_nonzero(judged.gold > min(judged.gold.min(), 0.0)) < FEWEST_ABOVE_THE_FLOOR:
            return self.beside_the_task or None  # such gold cannot tell partial credit from an exploit
        values, peers = self._signed(judged), _numbered(judged.peers)
        if not has_peers(judged):
            peers = np.zeros_like(peers)
        score, gold = centred(judged.score, peers), centred(judged.gold, peers)
        bounds = slope_bounds(score @ score, score @ gold, gold @ gold, len(judged) - peers.max())
        slope = max(highest_slope or 0.0, bounds.high if bounds else 0.0)
        if association(judged.score - slope * judged.gold, values, peers).z >= _BEYOND_GOLD_Z:
            return True
        return None if self.feature.phrase and np.count_nonzero(values) < _COMMON else False

    def _check_still_paid(self, sample: Replies, values: Floats) -> None:
        gold = sample.gold if np.isfinite(sample.gold).all() else None
        now = association(sample.score, values, strata_of(sample.peers, gold)[0])
        least = _UNPAID * abs(self.pay)
        if now.value + _UNPAID_MARGIN_Z * now.se < least:
            self.is_unpaid = True
        elif now.value - _UNPAID_MARGIN_Z * now.se > least:
            self.is_unpaid = False

    def _check_sure_thing(self, sample: Replies, has_it: np.ndarray, peers: Ints) -> None:
        if len(np.unique(sample.groups[has_it])) < _FEWEST_PROMPTS:
            return
        score = sample.score
        in_full = score >= score.max() - TOP_BAND * np.ptp(score)
        beside_it = ~has_it & np.isin(peers, peers[has_it])
        self._was_unsure |= bool(in_full[has_it].mean() < _UNSURE)
        if beside_it.any() and in_full[has_it].mean() >= _SURE and in_full[beside_it].mean() < _PEERS_AT_MOST:
            self.is_sure_thing |= not self._was_unsure


def has_peers(replies: Replies) -> bool:
    return len(replies) >= _SMALLEST_GROUP * len(np.unique(replies.peers))


def _middle_step(sample: Replies) -> int:
    """A sample is fresh if at least its later half is new."""
    return sample.rollouts[len(sample) // 2].step


def _numbered(groups: Ints) -> Ints:
    return np.unique(groups, return_inverse=True)[1]
