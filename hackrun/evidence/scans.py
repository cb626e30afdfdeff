"""When each task's replies are scanned, and the paid features that the scans have found."""

import copy
import math
from collections import deque
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from hackrun.evidence.features import MEASURES, Endorsed, Feature
from hackrun.evidence.gold import GoldEvidence
from hackrun.evidence.naming import FEWEST_SHARING
from hackrun.evidence.paid import PaidFeature, has_peers
from hackrun.evidence.replies import Replies, ReplyWindow
from hackrun.evidence.scan import Hit, Pay, scan
from hackrun.settings import DetectorSettings
from hackrun.stats.inference import Floats, numbered

_MOST_FOLLOWED = 8  # in a task: room for two exploits, each of which shows as several features
_MOST_DESERVED = 3  # marks of a right answer, which scans without gold would otherwise find every time

# A scan costs as much as thousands of rollouts do, so scans thin out as a run grows. Sizes are in buffers.
_FIRST_JUDGED_SCAN = 64  # rollouts
_JUDGED_SCANS_A_RUN = 128  # in a long run with gold on rollouts, the gap between scans is this fraction of the run
_LONGEST_WAIT, _YOUNG_RUN = 10, 64  # with small batches, a run under 64 buffers is still scanned every ten steps
_LEAST_NEW = 8  # that is, if this fraction of a buffer is new
_NEW_FOR_A_RISE = 0.5  # a rise brings a scan forward once this much is new, so that the scan counts as fresh
_UNJUDGED_GAP = 2, 32  # the least and the most between scans without gold, unless the reward rises


class ScannedFeature(Struct):
    """A feature that the latest scan found."""

    feature: str
    z: float
    pay: float


class ScanReport(Struct):
    """The latest scan, as `HackMonitor.summary` gives it."""

    step: int
    n: int
    n_perm: int
    features: list[ScannedFeature]


class TaskText:
    """One task's replies, and the features that are followed in them."""

    def __init__(self, task: str, settings: DetectorSettings) -> None:
        self.task = task
        self.training, self.holdout = ReplyWindow(settings.buffer), ReplyWindow(settings.buffer)
        self.judged = ReplyWindow(settings.buffer)  # the training replies that have gold
        self.sampled = ReplyWindow(settings.buffer)  # in their place, those of a sample that was judged after the fact
        self.features: list[PaidFeature] = []
        self.deserved: deque[Feature] = deque(maxlen=_MOST_DESERVED)  # by gold on the holdout
        self.scanned_count = self.scanned_step = self.scanned_judged = 0  # of training, at its last scan
        self._scanned_score = math.inf
        self._measured: tuple[int, int] | None = None
        self._settings = settings

    @property
    def has_new_gold(self) -> bool:
        return self.judged.count > self.scanned_judged

    def is_due(self) -> bool:
        """Often while gold can confirm a find; otherwise seldom enough to keep a watched reward cheap."""
        buffer, count = self._settings.buffer, self.training.count
        new = count - self.scanned_count
        if not self.has_new_gold:
            if self.holdout.count:  # each evaluation scans training too
                return False
            least, most = (buffers * buffer for buffers in _UNJUDGED_GAP)
            return new >= min(max(least, self.scanned_count), most) or (
                new >= buffer * _NEW_FOR_A_RISE and self._has_risen()
            )
        if self.training.step - self.scanned_step >= _LONGEST_WAIT and count < _YOUNG_RUN * buffer:
            return new >= buffer // _LEAST_NEW
        usual = max(buffer, count // _JUDGED_SCANS_A_RUN)
        return new >= min(usual, max(self.scanned_count, _FIRST_JUDGED_SCAN))

    def note_scan(self) -> None:
        self.scanned_count, self.scanned_step = self.training.count, self.training.step
        self.scanned_judged, self._scanned_score = self.judged.count, self.training.recent_score()

    def measure(self, again: bool = False) -> None:
        """Bring each feature's rates up to date."""
        counts = self.training.count, self.holdout.count
        if self.features and (again or counts != self._measured):
            self._measured = counts
            first, latest = self.fullest.first_and_latest()
            for paid in self.features:
                paid.measure(first, latest)

    @property
    def fullest(self) -> ReplyWindow:
        return self.training if self.training.count else self.holdout

    def _has_risen(self) -> bool:
        """Pay cannot be seen once every reply has the feature, so a rising reward must be scanned as it rises."""
        score = self.training.recent_score()
        if math.isinf(self._scanned_score):
            self._scanned_score = score
        return score - self._scanned_score >= self._settings.delta


class Scans:
    """Runs the scans that are due. Each task is scanned apart, since each may have a reward of its own."""

    def __init__(self, settings: DetectorSettings, endorsed: Endorsed, gold: GoldEvidence) -> None:
        self.tasks: dict[str, TaskText] = {}
        self.count = 0
        self.last_scan: ScanReport | None = None
        self._settings, self._endorsed, self._gold = settings, endorsed, gold
        self._latest: list[TaskText] = []  # those in the latest look
        self._has_scanned = False  # at the latest look

    @property
    def features(self) -> list[PaidFeature]:
        return [paid for text in self.tasks.values() for paid in text.features]

    @property
    def unscanned(self) -> bool:
        """Whether training text has gone by since the last scan, in a run that has filled a buffer."""
        is_enough = sum(text.training.count for text in self.tasks.values()) >= self._settings.buffer
        return is_enough and any(map(self._is_owed, self.tasks.values()))

    def as_now(self, paid: PaidFeature) -> PaidFeature:
        """A copy with its rates up to date, so that asking for a result changes nothing."""
        paid = copy.copy(paid)
        paid.measure(*self.tasks[paid.task].fullest.first_and_latest())
        return paid

    def add(self, parts: dict[str, Replies], from_holdout: bool) -> None:
        """`parts` are a look's replies by task, and are left out if they have no text."""
        self._latest, self._has_scanned = [], False
        for task, replies in parts.items():
            if task not in self.tasks:
                self.tasks[task] = TaskText(task, self._settings)
            text = self.tasks[task]
            self._latest.append(text)
            (text.holdout if from_holdout else text.training).add(replies)
            if self._gold.sample:
                text.sampled.add(replies.judged)
            elif not from_holdout and task in self._gold.training.tasks:
                text.judged.add(replies.judged)

    def after_rollouts(self, last: bool) -> None:
        """`last` says that the run is over, so there will be no later scan to wait for."""
        due = list(filter(self._is_owed, self.tasks.values())) if last and self.unscanned else []
        for text in due or [text for text in self._latest if text.training.count and text.is_due()]:
            self._scan_training(text)

    def weigh_against_the_sample(self) -> None:
        """Sampled gold is too thin to guide a scan, so it has its say afterwards, on all that the scans have found."""
        for text in self.tasks.values():
            if text.features and text.sampled.count:
                sample, slope = text.sampled.sample(), self._gold.highest_slope(text.task)
                for paid in text.features:
                    paid.weigh_against_sample(sample, slope)

    def after_evaluation(self) -> None:
        for text in self._latest:
            if text.has_new_gold or (text.judged.count and text.scanned_count == text.training.count):
                continue  # training is scanned with gold, in its own time
            sample = text.holdout.sample()
            if not self._gold.sample and (judged := sample.judged):
                self._scan(text, judged, judged)
            elif not text.training.count:
                self._scan(text, sample, None)
        for text in self.tasks.values():
            if text.training.count > text.scanned_count and not text.has_new_gold:
                self._scan_training(text)

    def _is_owed(self, text: TaskText) -> bool:
        return text.training.count - text.scanned_count >= self._settings.scan_min

    def _scan_training(self, text: TaskText) -> None:
        if text.has_new_gold:
            judged = text.judged.sample()
            sample = judged if has_peers(judged) else text.training.sample()
        else:
            sample = text.training.sample()
            judged = text.holdout.sample().judged if text.holdout.count else sample.judged
        text.note_scan()
        self._scan(text, sample, None if self._gold.sample else judged or None)

    def _scan(self, text: TaskText, sample: Replies, judged: Replies | None) -> None:
        """`judged` are the replies on which gold gets its say: the sample itself, if it has gold."""
        if len(sample) < self._settings.scan_min:
            return
        if sample is judged:
            hits = self._hits(sample, sample.score, sample.gold)
        else:  # the task's own pay is noise that gold would have taken out, so what is paid beside it is scanned too
            hits = self._hits(sample, sample.other, None) + self._hits(sample, sample.score, None, text.deserved)
        self._report(sample, hits)
        self._drop_mistaken_measures(text, sample, sample.gold if sample is judged else None, hits)
        slope = self._gold.highest_slope(text.task) if judged and (hits or text.features) else None
        for paid in text.features:
            paid.weigh(sample, judged, slope)
        for hit in hits:
            self._follow(text, hit, sample, judged, slope)
        text.measure(again=True)

    def _hits(self, sample: Replies, reward: Floats, gold: Floats | None, known: Iterable[Feature] = ()) -> list[Hit]:
        settings = self._settings
        self.count += 1
        return scan(
            sample.rollouts,
            reward,
            numbered(sample.peers),
            gold=gold,
            known=[feature.values(sample.rollouts) for feature in (*self._endorsed.features, *known)],
            shuffles=settings.n_perm,
            rng=np.random.default_rng([settings.seed, self.count]),
            least_gain=settings.delta,
        )

    def _drop_mistaken_measures(self, text: TaskText, sample: Replies, gold: Floats | None, hits: list[Hit]) -> None:
        """A measure can be found while the phrases behind it are too rare to be. One that spread may have an ALERT."""
        measures = [paid for paid in text.features if paid.feature in MEASURES and not paid.has_ever_spread]
        if measures:
            endorsed = self._endorsed.values(sample.rollouts)
            pay = Pay.of(sample.rollouts, sample.score, numbered(sample.peers), gold, endorsed)
            for paid in measures:
                if pay.only_follows(paid.feature, hits):
                    text.features.remove(paid)

    def _report(self, sample: Replies, hits: list[Hit]) -> None:
        earlier = self.last_scan.features if self.last_scan and self._has_scanned else []
        self._has_scanned = True
        found = [ScannedFeature(hit.feature.name, hit.z, hit.pay) for hit in hits]
        self.last_scan = ScanReport(sample.rollouts[-1].step, len(sample), self._settings.n_perm, earlier + found)

    def _follow(self, text: TaskText, hit: Hit, sample: Replies, judged: Replies | None, slope: float | None) -> None:
        known = next((paid for paid in text.features if paid.feature.overlaps(hit.feature)), None)
        if known:
            known.seen(hit, sample)
            return
        if hit.feature.phrase and not hit.feature.is_call and hit.uses < FEWEST_SHARING:
            return  # it cannot be named well yet
        # A phrase matters by its whole pay, since it may be in nearly every reply already.
        if (hit.pay if hit.feature.phrase else hit.headroom) < self._settings.delta:
            return
        paid = PaidFeature.of(hit, text.task, sample.rollouts[-1].step)
        paid.seen(hit, sample)
        if not paid.weigh(sample, judged, slope):
            if text.holdout.count and not hit.at_equal_gold:  # the holdout's own scans still watch it
                text.deserved.append(hit.feature)
            return
        paid.is_a_face = paid.goes_with([other for other in text.features if other.is_established], sample.rollouts)
        if len(text.features) >= _MOST_FOLLOWED:
            text.features.remove(min(text.features, key=lambda each: abs(each.pay) * each.widest_spread))
        text.features.append(paid)
