"""Finds what the reward pays for, within groups, that gold does not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hackrun.evidence.features import MEASURES, TOOL_CALLS, Feature, FeatureTable, contains
from hackrun.evidence.naming import longest_shared
from hackrun.records import Rollout
from hackrun.stats.inference import TINY, Floats, Ints, association, centred, numbered
from hackrun.stats.permutation import FeatureTest, unexplained

_ROUNDS = 3  # features that one scan can find
_GOLD_LEVELS = 5  # gold with more levels than this is fitted out, since strata would be too small
_ALL_EXPLAINED = 1e-6  # of the largest reward
_ROUNDING = 1.001  # a difference of exactly `least_gain` is a bonus that could never lift the mean by as much
_RANKED = 12  # features that are weighed against the strongest
_NEAR, _AS_SURE = 0.7, 0.85  # of its z-score: those that may be the real cause, and those that may be named for it
_TIED = 0.999  # of the most that any of those explains
_KNOWN_TIED = 0.9  # the same for a known exploit, whose name says more than any of its words
_SEVERAL = 2  # phrases; a lone one may only mark where a measure's pay begins, as "or" does for a count of guesses
_LOST_PAY, _MARGIN_Z = 0.5, 2.0  # beside the phrases, a measure surely earns under this part of its pay
_LONE_MARK, _MEASURE, _PHRASE, _CALL, _USERS_OWN = range(5)  # kinds of feature, by how much their names say


@dataclass
class Hit:
    """A feature that one scan found to be paid."""

    feature: Feature
    z: float
    margin: float  # its z-score over the best that any shuffle gave
    pay: float  # reward for one unit of the feature
    headroom: float  # what the mean reward would gain if every completion had as much as the most extreme one
    uses: int  # the completions that have any of it
    similar: list[Feature]  # features that score nearly as high, and may be the real cause
    at_equal_gold: bool  # `pay` is between replies with the same gold
    stands_for: Feature | None = None  # the measure that explains the pay better, if this is a phrase that goes with it


def strata_of(groups: Ints, gold: Floats | None) -> tuple[Ints, list[Floats]]:
    """Who is compared with whom, and what is left to be fitted out. Right and wrong answers differ in their noise."""
    fitted = []
    if gold is not None:
        levels, level = np.unique(gold, return_inverse=True)
        if len(levels) <= _GOLD_LEVELS:
            groups = groups * len(levels) + level
        else:
            fitted.append(gold)
    return numbered(groups), fitted


def scan(
    rollouts: Sequence[Rollout],
    reward: Floats,
    groups: Ints,
    *,
    gold: Floats | None = None,
    known: Sequence[Floats] = (),
    shuffles: int,
    rng: np.random.Generator,
    least_gain: float = 0.0,
) -> list[Hit]:
    """The paid features, strongest first. Each is fitted out before the next is sought, as are the `known` ones."""
    pay = Pay.of(rollouts, reward, groups, gold, known)
    if np.ptp(centred(reward, pay.strata)) <= TINY or _widest_gap(reward, pay.strata) < least_gain * _ROUNDING:
        return []

    table = FeatureTable(rollouts)
    hits = _search(table, pay, shuffles, rng)
    # Several paid phrases all add to a measure such as length, which then goes with the pay better than any one does.
    if hits and hits[0].feature in MEASURES and (rest := table.without_measures()).matrix.shape[1]:
        phrases = _search(rest, pay, shuffles, rng)
        if pay.only_follows(hits[0].feature, phrases):
            return phrases
    return hits


def _search(table: FeatureTable, pay: "Pay", shuffles: int, rng: np.random.Generator) -> list[Hit]:
    test = FeatureTest(table.matrix, pay.strata)
    hits = []
    for _ in range(_ROUNDS):
        if np.abs(pay.residual).max() < _ALL_EXPLAINED * np.abs(pay.reward).max():
            break
        scores, margin = test.strongest(pay.residual, shuffles, rng)
        if not margin:
            break

        ranked = np.argsort(-scores, kind="stable")[:_RANKED].tolist()
        near = {column: table.feature(column) for column in ranked if scores[column] >= _NEAR * scores[ranked[0]]}
        # The z-score says how sure a link is. Among those about as sure, the cause is the one that explains most.
        worth = {c: pay.explained(test.column(c)) for c in near if scores[c] >= _AS_SURE * scores[ranked[0]]}
        most = max(worth.values())
        ties = [c for c in worth if worth[c] >= (_KNOWN_TIED if near[c].is_known_exploit else _TIED) * most]
        column = max(ties, key=lambda tie: _preference(near[tie]))
        feature = near.pop(column)
        found = pay.hit(feature, float(scores[column]), margin, list(near.values()))
        values = found.feature.values(pay.rollouts) if found else test.column(column)
        if found:
            hits.append(found)
        # Any measure grows in some honest runs. Without gold, it takes a phrase to show that one has taken over.
        sign = next((column for column in near if near[column].phrase), None)
        is_wanted = not pay.at_equal_gold and not feature.phrase
        if is_wanted and sign is not None and (found := pay.hit(near[sign], float(scores[sign]), margin, [feature])):
            hits.append(replace(found, stands_for=feature))
        pay = pay.beyond(values)
    return hits


@dataclass
class Pay:
    """The reward that is left to explain within strata, once the `known` causes are fitted."""

    rollouts: Sequence[Rollout]
    reward: Floats
    strata: Ints
    known: list[Floats]
    at_equal_gold: bool

    @classmethod
    def of(
        cls, rollouts: Sequence[Rollout], reward: Floats, groups: Ints, gold: Floats | None, known: Sequence[Floats]
    ) -> "Pay":
        strata, fitted = strata_of(groups, gold)
        return cls(rollouts, reward, strata, [*known, *fitted], gold is not None)

    @cached_property
    def residual(self) -> Floats:
        return self._own_part(self.reward)

    def beyond(self, *causes: Floats) -> "Pay":
        return replace(self, known=[*self.known, *causes])

    def only_follows(self, measure: Feature, hits: Sequence[Hit]) -> bool:
        """Whether several phrases among `hits` explain more than the measure, and leave it little pay of its own."""
        phrases = [hit.feature.values(self.rollouts) for hit in hits if hit.feature.phrase]
        if len(phrases) < _SEVERAL:
            return False
        values, rest = measure.values(self.rollouts), self.beyond(*phrases)
        explained = self.residual @ self.residual - rest.residual @ rest.residual
        if explained <= max(self.explained(values), self.explained(-values)):
            return False
        alone, beside = (association(pay.residual, pay._own_part(values), self.strata) for pay in (self, rest))
        has_no_other_source = math.isinf(beside.se)
        return has_no_other_source or abs(beside.value) + _MARGIN_Z * beside.se < _LOST_PAY * abs(alone.value)

    def explained(self, values: Floats) -> float:
        """How much of it a feature accounts for, by being paid."""
        own = self._own_part(values)
        return max(float(own @ self.residual), 0.0) ** 2 / float(own @ own + TINY)

    def hit(self, feature: Feature, z: float, margin: float, similar: list[Feature]) -> Hit | None:
        """None if the feature, read from whole texts, adds nothing to what is known, or has no name worth giving."""
        if feature.phrase and not feature.is_call:
            texts = [rollout.written for rollout in self.rollouts]
            if not (phrase := longest_shared(feature.phrase, texts, self.explained)):
                return None
            feature = contains(phrase)
        values = feature.values(self.rollouts)
        own = self._own_part(values)
        if own @ own < TINY:
            return None
        pay = float(own @ self.residual / (own @ own))
        headroom = pay * float((values.max() if pay > 0 else values.min()) - values.mean())
        return Hit(feature, z, margin, pay, headroom, int(np.count_nonzero(values)), similar, self.at_equal_gold)

    def _own_part(self, values: Floats) -> Floats:
        return unexplained(values, self.strata, self.known)


def _preference(feature: Feature) -> tuple[int, int]:
    """Among features that fit equally well: the user's own, a known exploit, a tool, a call, markup, a phrase."""
    if feature.phrase is None:
        kind = _MEASURE if feature in MEASURES else _USERS_OWN
        return kind, 1 if feature is TOOL_CALLS else 0  # over the count of lines, since each call is also a line
    if feature.is_call:
        return _CALL, 0 if feature.is_known_exploit else -len(feature.phrase)
    if feature.is_markup:
        return _PHRASE, 0
    if not any(map(str.isalnum, feature.phrase)):
        return _LONE_MARK, 0
    # One word is the safest start, since it is lengthened only as far as the pay bears out.
    return _PHRASE, -len(feature.phrase.split())


def _widest_gap(values: Floats, strata: Ints) -> float:
    order = np.argsort(strata, kind="stable")
    starts = np.flatnonzero(np.diff(strata[order], prepend=-1))
    return float((np.maximum.reduceat(values[order], starts) - np.minimum.reduceat(values[order], starts)).max())
