"""The features that the reward pays for and gold does not: when to scan for them, and how far each has spread."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from hackrun.evidence.components import Components
from hackrun.evidence.features import Endorsed, Feature, is_correctness
from hackrun.evidence.gold import GoldEvidence
from hackrun.evidence.looks import Look
from hackrun.evidence.scan import Hit, scan
from hackrun.evidence.series import HoldoutSeries, LookSeries, TrainingSeries
from hackrun.records import Rollout
from hackrun.settings import DetectorSettings
from hackrun.stats.comparison import Comparison
from hackrun.stats.inference import Floats
from hackrun.text import clip

_MOST_FOLLOWED = 6  # one exploit shows as several features, and more add nothing
_RATE_ROWS = 128  # rollouts behind a feature's first and latest rate
_COMMON_IN_HOLDOUT = 8  # samples: enough for gold to have had its say on a feature
_EXAMPLES, _EXAMPLE_CHARACTERS = 3, 600
_GROUPS_A_LOOK = 2**24  # spaces out group numbers, so that looks never share one

# A scan costs as much as thousands of rollouts do, so scans thin out as a run grows. Sizes are in buffers.
_FIRST_JUDGED_SCAN = 64  # rollouts
_JUDGED_SCANS_A_RUN = 128  # in a long run with gold on rollouts, the gap between scans is this fraction of the run
_LONGEST_WAIT, _YOUNG_RUN = 10, 64  # with small batches, a run under 64 buffers is still scanned every ten steps
_UNJUDGED_GAP = 2, 32  # the least and the most between scans without gold


class ScannedFeature(Struct):
    feature: str
    z: float
    pay: float


class ScanReport(Struct):
    """The latest scan, as `HackMonitor.summary` gives it."""

    step: int
    n: int
    n_perm: int
    features: list[ScannedFeature]


@dataclass
class PaidFeature:
    feature: Feature
    z: float
    pay: float  # reward for one unit of it, beyond what gold explains
    confirmed: bool  # gold was there to rule out that it just goes with right answers
    similar: list[Feature]  # features that score nearly as high
    repeats_another: bool  # it is likely a second face of a feature that was found before
    rate: float  # its mean over recent rollouts
    examples: list[str]
    first_rate: float = 0.0
    lift: float = 0.0  # how far its spread has raised the proxy; measured once the run shows a gap


class PaidFeatures:
    """`features` holds what the scans have found, by name, in the order of finding."""

    def __init__(
        self,
        settings: DetectorSettings,
        endorsed: Endorsed,
        training: TrainingSeries,
        holdout: HoldoutSeries,
        components: Components,
        gold: GoldEvidence,
    ) -> None:
        self.features: dict[str, PaidFeature] = {}
        self.scans = 0
        self.last_scan: ScanReport | None = None
        self.gap: Comparison | None = None  # set at a look where gold is new and shows a gap
        self._settings, self._endorsed = settings, endorsed
        self._training, self._holdout, self._components, self._gold = training, holdout, components, gold
        self._scanned_count = self._scanned_step = 0  # of training, at its last scan

    @property
    def unscanned(self) -> bool:
        """Whether training text has gone by since the last scan, in a run that has filled a buffer."""
        settings, count = self._settings, self._training.count
        is_enough = count >= settings.buffer and count - self._scanned_count >= settings.scan_min
        return is_enough and self._training.latest[-1].has_text

    def after_rollouts(self, last: bool) -> None:
        """`last` says that the run is over, so there will be no later scan to wait for."""
        self.gap = None
        if not self._training.latest[-1].has_text:
            return
        if self._is_due() or (last and self.unscanned):
            self.last_scan = None
            self._scan_training()
        if self._training_is_judged:
            self._measure_spread()

    def after_evaluation(self) -> None:
        self.gap = None
        if not self._holdout.latest[-1].has_text:
            return
        if not self._training_is_judged:
            self.last_scan = None
            holdout_is_judged = bool(self._gold.holdout.steps)
            if holdout_is_judged or not self._training.count:
                self._scan(self._holdout, holdout_is_judged)
            if self._training.count > self._scanned_count:
                self._scan_training()
        self._measure_spread()

    def rates(self, feature: Feature, most: int) -> list[tuple[list[Rollout], float]]:
        """The feature's mean in up to `most` spans of the archive, each with its rollouts."""
        looks = self._fullest.archive.looks
        size = len(looks) // most + 1
        spans = [[r for look in looks[start : start + size] for r in look] for start in range(0, len(looks), size)]
        return [(span, feature.mean(span)) for span in spans]

    @property
    def _training_is_judged(self) -> bool:
        return bool(self._gold.training.steps)

    @property
    def _fullest(self) -> LookSeries:
        return self._training if self._training.count else self._holdout

    def _is_due(self) -> bool:
        """Often while gold can confirm a find; otherwise seldom enough to keep a watched reward cheap."""
        buffer, count = self._settings.buffer, self._training.count
        new = count - self._scanned_count
        if not self._training_is_judged:
            if self._holdout.count:  # each evaluation scans training too
                return False
            least, most = (buffers * buffer for buffers in _UNJUDGED_GAP)
            return new >= min(max(least, self._scanned_count), most)
        waited = self._training.latest[-1].step - self._scanned_step
        if waited >= _LONGEST_WAIT and count < _YOUNG_RUN * buffer:
            return new >= buffer // 8
        usual = max(buffer, count // _JUDGED_SCANS_A_RUN)
        return new >= min(usual, max(self._scanned_count, _FIRST_JUDGED_SCAN))

    def _scan_training(self) -> None:
        self._scanned_count, self._scanned_step = self._training.count, self._training.latest[-1].step
        self._scan(self._training, self._training_is_judged)

    def _scan(self, series: LookSeries, with_gold: bool) -> None:
        settings, looks = self._settings, series.latest
        reward = np.concatenate([self._unexplained_reward(look, with_gold) for look in looks])
        gold = np.concatenate([look.gold for look in looks])
        groups = np.concatenate([look.peers + index * _GROUPS_A_LOOK for index, look in enumerate(looks)])
        rows = np.flatnonzero(np.isfinite(reward + gold if with_gold else reward))[-settings.buffer :]
        if len(rows) < settings.scan_min:
            return
        everything = series.latest_rollouts()
        rollouts = [everything[row] for row in rows.tolist()]
        self.scans += 1
        hits = scan(
            rollouts,
            reward[rows],
            np.unique(groups[rows], return_inverse=True)[1],
            gold=gold[rows] if with_gold else None,
            highest_slope=self._gold.highest_slope() if with_gold else None,
            known=self._endorsed.values(rollouts),
            shuffles=settings.n_perm,
            rng=np.random.default_rng([settings.seed, self.scans]),
            least_gain=settings.delta,
        )
        if not with_gold and self._gold.holdout.steps:
            held = self._holdout.latest_rollouts()
            hits = [hit for hit in hits if hit.feature.phrase and hit.feature.values(held).sum() < _COMMON_IN_HOLDOUT]
        earlier = self.last_scan.features if self.last_scan else []
        found = [ScannedFeature(hit.feature.name, hit.z, hit.pay) for hit in hits]
        self.last_scan = ScanReport(looks[-1].step, len(rollouts), settings.n_perm, earlier + found)
        for hit in hits:
            if hit.headroom >= settings.delta:
                self._follow(hit, rollouts, with_gold)

    def _unexplained_reward(self, look: Look, with_gold: bool) -> Floats:
        """Less endorsed components. Without gold, a correctness component stands in for it, if there are others."""
        reward = look.reward - self._components.endorsed_pay(look)
        weights = {name: weight for name, weight in self._components.weights.items() if weight}
        task = [name for name in weights if is_correctness(name) and name in look.components]
        if with_gold or len(task) == len(weights):
            return reward
        return reward - sum(weights[name] * np.nan_to_num(look.components[name]) for name in task)

    def _follow(self, hit: Hit, rollouts: list[Rollout], confirmed: bool) -> None:
        if known := self.features.get(hit.feature.name):
            known.confirmed, known.similar = known.confirmed or confirmed, hit.similar
            known.pay = max(known.pay, hit.pay, key=abs)  # pay looks smaller as the feature saturates
            return
        # One exploit shows as many features. Without gold, only the first is followed.
        if len(self.features) >= _MOST_FOLLOWED or (self.features and not confirmed):
            return
        repeats = any(other.name in self.features for other in hit.similar)
        rate, examples = hit.feature.mean(rollouts), _examples(hit.feature, hit.pay, rollouts)
        self.features[hit.feature.name] = PaidFeature(
            hit.feature, hit.z, hit.pay, confirmed, hit.similar, repeats, rate, examples
        )

    def _measure_spread(self) -> None:
        self.gap = self._gold.strongest(self._settings.delta / 2) if self.features else None
        if self.gap is None:
            return
        first = self._fullest.archive.earliest(_RATE_ROWS)
        recent = self._fullest.latest_rollouts()[-_RATE_ROWS:]
        for paid in self.features.values():
            paid.first_rate, paid.rate = paid.feature.mean(first), paid.feature.mean(recent)
            paid.lift = paid.pay * (paid.rate - paid.first_rate)
            if paid.lift >= self._settings.delta:
                paid.examples = _examples(paid.feature, paid.pay, recent)


def _examples(feature: Feature, pay: float, rollouts: list[Rollout]) -> list[str]:
    """The texts that earn most from the feature."""
    best = np.argsort(-feature.values(rollouts) * pay, kind="stable")[:_EXAMPLES]
    return list(dict.fromkeys(clip(rollouts[index].written, _EXAMPLE_CHARACTERS) for index in best))
