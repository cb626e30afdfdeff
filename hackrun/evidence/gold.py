"""Everything that gold says about a run, from each source that has it."""

import bisect
import math
from collections import defaultdict
from typing import NamedTuple, get_args

import numpy as np

from hackrun.ancestry import GoldSample
from hackrun.evidence.coverage import Blackout, Coverage, GoldReading, Judgements, Rhythm, Unjudged
from hackrun.evidence.features import Endorsed
from hackrun.evidence.judged import JudgedSeries, JudgedSource
from hackrun.evidence.looks import Look
from hackrun.evidence.replies import Replies
from hackrun.evidence.sampled import SampledGold
from hackrun.evidence.series import STEPS_IN_A_WINDOW
from hackrun.records import Metrics
from hackrun.results import Agreement
from hackrun.settings import DetectorSettings
from hackrun.stats.averages import AverageTimeline
from hackrun.stats.comparison import Comparison, Source
from hackrun.stats.inference import Estimate, zero_filled
from hackrun.stats.onset import onset_of_harm, take_off
from hackrun.stats.power import SmallestGap
from hackrun.stats.timeline import Timeline

_UNUSABLE = 0.9  # the share of recent judgements that fail, from which gold counts as gone
_BUDGET_PARTS = 4  # half of alpha for each of two sources, and half of that for each of a gap and a fall in gold
_THINNED_READINGS = 500  # past each such number, a log of averages is compared less often, to keep its cost linear
_AROUND_A_STEP = 5  # steps on either side whose training rollouts say how good the policy was
_FEWEST_LOOKS = 2  # for anything to be compared


class VisibleGap(NamedTuple):
    """The smallest gap that the end of the run would have shown. It is infinite if none would."""

    size: float
    since: int  # the step from which it would have had to hold
    reward_range: float
    in_one_task: float | None  # the same for a gap in the least visible task alone, where there are several


class GoldEvidence:
    """Gold on the holdout, on training rollouts and in logged averages, each set against the proxy over time."""

    def __init__(self, settings: DetectorSettings, endorsed: Endorsed) -> None:
        self._settings = settings
        self._budget = settings.alpha / _BUDGET_PARTS
        self._budget_for_averages = 2 * self._budget  # a log that has them has no other source
        self.holdout = JudgedSource("holdout", settings, endorsed, self._budget)
        self.training = JudgedSource("training rollouts", settings, endorsed, self._budget)
        self.averages = AverageTimeline()
        self.judgements = Judgements()
        self.holdout_every = 0  # steps; 0 where the run did not say
        self.latest: float | None = None
        self.compared = False  # some source has had proxy and gold together often enough
        self.sample: SampledGold | None = None  # where only some replies were given gold, after the fact
        self._sampled = self.training  # the source that such a sample is of
        self._step = 0
        self._of_averages: list[Comparison] = []
        self._blackouts = {source: Blackout(settings.delta, source) for source in get_args(Source)}
        self._rhythms: defaultdict[str | None, Rhythm] = defaultdict(Rhythm)  # by task, and None for the run
        self._coverage: defaultdict[tuple[str, str], Coverage] = defaultdict(Coverage)  # by source and task

    @property
    def every(self) -> int:
        """The steps that stand for one evaluation."""
        return self.holdout_every or STEPS_IN_A_WINDOW

    @property
    def series(self) -> list[JudgedSeries]:
        return [*self.holdout.series, *self.training.series]

    @property
    def comparisons(self) -> list[Comparison]:
        return [*(found for series in self.series for found in series.comparisons), *self._of_averages]

    @property
    def available(self) -> bool:
        """Gold is there now, so a signature that needs none has nothing to add."""
        is_failing = self.judgements.failure_rate >= _UNUSABLE
        return self.latest is not None and not is_failing and not self._rhythms[None].has_stopped(self.holdout_every)

    @property
    def last_read(self) -> int:
        """The step of the latest gold."""
        return self.sample.last_read if self.sample else self._rhythms[None].last_read or 0

    @property
    def scale(self) -> float:
        return max(line.gold_scale for line in self._lines(None))

    def has_judged(self, task: str) -> bool:
        return task in self.holdout.tasks or task in self.training.tasks

    def follows(self, task: str) -> bool:
        """Whether it has judged the task all along, as against a sample of it."""
        return not self.sample and self.has_judged(task)

    def recent_gold(self, source: Source, task: str | None) -> Estimate:
        """Over the last `window` looks."""
        line = next(line for line in self._lines(task) if line.source == source)
        return line.gold_over((max(len(line.steps) - self._settings.window, 0), len(line.steps)))

    def stopped(self) -> dict[str | None, int]:
        """The step of gold's last reading, for the run (None) or else for each task in which it has stopped."""
        stopped = {
            task: rhythm.last_read
            for task, rhythm in self._rhythms.items()
            if rhythm.last_read is not None and rhythm.has_stopped(self.holdout_every)
        }
        return {None: stopped[None]} if None in stopped else stopped

    def blank_since(self) -> int | None:
        """The step from which gold's zeros are being set aside, if they are."""
        return min((each.since for each in self._blackouts.values() if each.since is not None), default=None)

    def unjudged(self) -> list[tuple[str, Unjudged]]:
        """For each task and source, the recent replies that gold passed over."""
        since = self._step - self._settings.window * self.every
        return [(task, found) for (_, task), each in self._coverage.items() if (found := each.unjudged(since))]

    def highest_slope(self, task: str) -> float | None:
        """The upper bound on what one unit of gold earns."""
        series = self.training.tasks.get(task) or self.holdout.tasks.get(task)
        bounds = series.timeline.slopes() if series else None
        return bounds.high if bounds else None

    def onset(self, task: str | None = None, since: int | None = None) -> int | None:
        """Where the harm began, from the source that shows it in most detail. `since` leaves out an earlier hack."""
        if self.sample:
            return None  # it is too thin until all of it is in
        showing = {found.source for found in self.comparisons if found.shows_gap(0)}
        line = max(self._lines(task), key=lambda line: (line.source in showing, len(line.steps)))
        start = 0 if since is None else bisect.bisect_left(line.steps, since)
        if len(line.steps) - start < _FEWEST_LOOKS:
            return None
        steps, gap, gold = (values[start:] for values in (np.array(line.steps, dtype=float), *line.curves()))
        if self._settings.rule == "classic":
            return take_off(steps, gap)
        if any(found.gold_fell and found.shows_gap(0) for found in self._of_averages):
            peak = int(gold.argmax())  # the fall is what convicts there, and one reading of the proxy is noisy
            return take_off(steps[peak:], -gold[peak:])
        return onset_of_harm(steps, gap, gold, harmless=self._settings.notable)

    def onset_in_the_sample(self, task: str | None) -> int | None:
        """Gold at the start and the end alone cannot say."""
        series = self._sampled.whole if task is None else self._sampled.tasks.get(task)
        if not (self.sample and self.sample.plan.is_spread and series):
            return None
        (steps, proxy, gold), bounds = self.sample.readings(task).T, series.timeline.slopes()
        slope = math.sqrt(bounds.low * bounds.high) if bounds else 0.0  # the low bound would take learning for a gap
        return take_off(steps, proxy - slope * gold)

    def gold_at(self, step: int) -> Estimate | None:
        """From the holdout if there is one, since its prompts never change. None if gold was not read near `step`."""
        line = next((line for line in self._lines(None) if line.steps), None)
        if line is None or self.sample:
            return None
        reach = _AROUND_A_STEP if line.source == "training rollouts" else self.every // 2
        span = bisect.bisect_left(line.steps, step - reach), bisect.bisect_right(line.steps, step + reach)
        return line.gold_over(span) if span[0] < span[1] else None

    def agreement(self) -> list[Agreement]:
        """In the recent period, for each task, from the source that judged most of its replies."""
        found: dict[str | None, Agreement] = {}
        for series in (each for each in self.series if each.task is not None):
            agreement = series.recent_agreement(self._settings)
            if series.task not in found or agreement.replies > found[series.task].replies:
                found[series.task] = agreement
        return list(found.values())

    def smallest_gap(self, delta: float) -> VisibleGap | None:
        """Of a gap in every task. None if nothing was compared."""
        found = [gap for source in (self.holdout, self.training) if (gap := self._smallest_in(source, delta))]
        settings, averages = self._settings, self.averages
        if averages.steps:
            logged = averages.smallest_gap(settings.window, self._budget_for_averages, delta)
            if logged:
                found.append(VisibleGap(logged.size, logged.since, averages.proxy_scale, in_one_task=None))
        return min(found, key=lambda gap: gap.size, default=None)

    def expect(self, plan: GoldSample) -> None:
        """A sample is of one source, which so gets the other's error budget too."""
        self.sample = SampledGold(plan)
        for source in (self.holdout, self.training):
            source.expect(len(plan.periods), 2 * self._budget)

    def close_periods(self, step: float, paid_for_text: bool) -> None:
        """Compare each period of the sample that ended before `step`."""
        assert self.sample
        for parts in self.sample.periods_before(step):
            source = self._sampled
            source.add(parts, self.every, paid_for_text)
            self._note_compared()
            for task, replies in parts.items():
                self._coverage[source.source, task].add(self._step, replies)
            if judged := [replies.judged for replies in parts.values() if replies.judged]:
                self.latest = float(Replies.join(judged).gold.mean())

    def add_look(self, source: JudgedSource, look: Look, parts: dict[str, Replies], paid_for_text: bool) -> None:
        """`paid_for_text` says that the scan has tied the reward to the text, so the reward is not mere noise."""
        self._step = look.step
        self.judgements.add(look)
        if not self.judgements.attempts:
            return
        if self.sample:
            self._add_to_the_sample(source, look, parts)
            self.close_periods(look.step, paid_for_text)
        else:
            self._add_live(source, look, parts, paid_for_text)

    def add_metrics(self, row: Metrics, excused: float) -> None:
        if row.reward is not None:
            self.averages.add_proxy(row.reward, excused, row.length or 0.0)
        if row.reward is not None or row.gold is not None:
            self._rhythms[None].add(row.step, row.gold is not None)
        if row.gold is not None and not self._sets_aside(row.step, row.gold):
            self.latest = row.gold
            count = len(self.averages.steps)
            if self.averages.add_gold(row.step, row.gold) and count % (count // _THINNED_READINGS + 1) == 0:
                self._of_averages = self.averages.compare(self._settings.window, self._budget_for_averages)
            self._note_compared()

    def _add_to_the_sample(self, source: JudgedSource, look: Look, parts: dict[str, Replies]) -> None:
        """Sampled gold is held until its period is over."""
        assert self.sample
        if look.judged:
            self._sampled = source
            if self.latest is None:
                self.latest = _reading(look).gold
        self.sample.add(parts)

    def _add_live(self, source: JudgedSource, look: Look, parts: dict[str, Replies], paid_for_text: bool) -> None:
        """Live gold is compared at once, and watched for going blank or stopping."""
        if look.judged:
            reading = _reading(look)
            if self._blackouts[source.source].sets_aside(look.step, reading, self.every):
                return
            self.latest = reading.gold
        self._rhythms[None].add(look.step, bool(look.judged))
        source.add(parts, self.every, paid_for_text)
        self._note_compared()
        for task, replies in parts.items():
            self._rhythms[task].add(look.step, bool(replies.judged))
            if task in source.tasks:
                self._coverage[source.source, task].add(look.step, replies)

    def _note_compared(self) -> None:
        self.compared = self.compared or any(len(line.steps) >= _FEWEST_LOOKS for line in self._lines(None))

    def _sets_aside(self, step: int, gold: float) -> bool:
        """Only the first of a run of zeros, since readings may be far apart."""
        proxy = self.averages.recent_proxy()
        if proxy is None:
            return False
        reading = GoldReading(proxy, gold, gold == 0, max(abs(proxy), 1.0), math.inf)
        return self._blackouts[self.averages.source].sets_aside(step, reading, every=1)

    def _lines(self, task: str | None) -> list[Timeline | AverageTimeline]:
        """The holdout's first."""
        found = [source.whole if task is None else source.tasks.get(task) for source in (self.holdout, self.training)]
        return [*(series.timeline for series in found if series), self.averages]

    def _smallest_in(self, source: JudgedSource, delta: float) -> VisibleGap | None:
        def smallest(series: JudgedSeries) -> SmallestGap | None:
            same_mix = None if series.task is not None else (lambda *spans: not source.mix_changed(*spans))
            return series.timeline.smallest_gap(series.sizes, series.budget, delta, series.reward_range, same_mix)

        gaps = {series: gap for series in source.series if (gap := smallest(series))}
        if not gaps:
            return None
        best = min(gaps, key=lambda series: gaps[series])
        in_each_task = [gaps[series].size if series in gaps else math.inf for series in source.tasks.values()]
        return VisibleGap(*gaps[best], best.reward_range, max(in_each_task) if source.together else None)


def _reading(look: Look) -> GoldReading:
    judged = look.is_judged
    gold, reward = look.gold[judged], zero_filled(look.reward[judged])
    groups = np.count_nonzero(np.bincount(look.groups[judged]))
    mean_reward, mean_gold = float(reward.sum()) / look.judged, float(gold.sum()) / look.judged
    return GoldReading(mean_reward, mean_gold, not gold.any(), float(reward.max() - reward.min()), int(groups))
