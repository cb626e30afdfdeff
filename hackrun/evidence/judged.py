"""Judged replies from one source, training or the holdout: each task apart, and all of them together."""

import copy
from collections import Counter
from collections.abc import Sequence

import numpy as np

from hackrun.evidence.agreement import AgreementSeries
from hackrun.evidence.features import Endorsed
from hackrun.evidence.full_marks import RecentScores
from hackrun.evidence.marks import Marker, Marks, least_full_marks
from hackrun.evidence.replies import Replies
from hackrun.results import Agreement
from hackrun.settings import DetectorSettings
from hackrun.stats.comparison import GENEROUS, Comparison, Source, evaluation_sizes
from hackrun.stats.counts import p_same_mix
from hackrun.stats.inference import TINY, Floats, Ints, budget_share, numbered, zero_filled
from hackrun.stats.moments import Span, table_of
from hackrun.stats.timeline import Timeline

_HALF_LIFE = {"holdout": 30, "training rollouts": 300}  # looks by which half of the error budget is spent
_EARLY_PART = 10  # this fraction of those looks is taken to come before any hack
_PERIOD_PARTS = 10, 3, 1  # recent periods in training are these fractions of the window's steps
# Where the window holds too few looks or replies to see much, a third and a half of the run are compared too.
_FEW_LOOKS, _FEW_REPLIES, _LONG_PERIODS = 10, 512, (3, 2)
_POOLED_PARTS = 0.25, 0.5, 0.75  # with sampled gold, recent periods are these fractions of the sample
_KEPT_FOR_THE_END = 0.5  # of the error budget of a sample, whose last look has seen all of it
_PAIRED = 0.9  # the share of a holdout that must be scored for prompts to be compared with themselves
_SAME_MIX = 0.01  # a p-value; a change of mix that is too small for this cannot pass the far stricter tests after it


class JudgedSeries:
    """One task's judged replies, or with `task` None those of all tasks."""

    def __init__(self, source: Source, task: str | None) -> None:
        self.task = task
        self.timeline = Timeline(source, _HALF_LIFE[source] // _EARLY_PART)
        self.agreement = AgreementSeries()
        self.scores = RecentScores()
        self.comparisons: list[Comparison] = []
        self.reward_range = 0.0
        self.sizes = [1]  # of the recent periods, in looks
        self.budget = 0.0  # what its latest look could spend
        self._is_pooled = False
        self._prompts: set[tuple[int | str | None, str | None]] | None = None

    @property
    def recent(self) -> Span:
        count = len(self.timeline.steps)
        start = count // 2 if self._is_pooled else max(count - max(self.sizes), 0)
        return start, count

    def add(
        self, replies: Replies, table: Floats, marked: Marks, groups: Ints, is_whole: bool, is_pooled: bool
    ) -> None:
        self._is_pooled = is_pooled
        paired, steps = False, [rollout.step for rollout in replies.rollouts]
        if self.timeline.source == "holdout" and not is_pooled:
            prompts = {(rollout.group, rollout.prompt) for rollout in replies.rollouts}
            self._prompts = self._prompts or prompts
            paired = is_whole and prompts == self._prompts
        self.timeline.add(max(steps), table, groups, paired, min(steps) if is_pooled else None)
        self.agreement.add(marked, groups, paired)
        if self.task is not None:  # tasks have scales of their own, so all together have no full marks
            self.scores.add(replies.score, marked)

    def recent_agreement(self, settings: DetectorSettings) -> Agreement:
        """Of one task, as a result gives it."""
        (start, stop), level = self.recent, self.agreement.level(self.recent)
        shares = self.scores.shares(stop - start, least_full_marks(settings))
        return Agreement(
            source=self.timeline.source,
            task=self.task or None,
            first_step=self.timeline.starts[start],
            last_step=self.timeline.steps[-1],
            replies=level.replies,
            wrong_paid_in_full=shares.wrong_paid_in_full,
            right_not_paid_in_full=shares.right_not_paid_in_full,
            misranked=level.misranking.value if level.misranking else None,
        )

    def compare(self, sizes: list[int], budget: float, paid_for_text: bool) -> None:
        self.sizes, self.budget = sizes, budget
        self.comparisons = self.timeline.compare(sizes, budget, paid_for_text)
        for found in self.comparisons:
            found.task, found.is_sampled = self.task, self._is_pooled
            if found.shows_gap(0.0):
                found.agreement = self.agreement.change(*found.spans, self.recent)


class JudgedSource:
    """All the judged series of training, or of the holdout.

    `budget` is the chance of a false gap, and again of a false fall, that it may spend over the whole run.
    """

    def __init__(self, source: Source, settings: DetectorSettings, endorsed: Endorsed, budget: float) -> None:
        self.source = source
        self.tasks: dict[str, JudgedSeries] = {}
        self.together: JudgedSeries | None = None  # once there are two tasks
        self._settings, self._endorsed, self._budget = settings, endorsed, budget
        self._looks = 0
        self._periods = 0  # the number of looks to come, where each pools a period of sampled gold
        self._unspent = 0.0  # a look with no gold leaves its share of the budget to the next
        self._markers: dict[str, Marker] = {}
        self._mixes: list[Counter[str]] = [Counter()]  # groups of each task, up to each look

    @property
    def series(self) -> list[JudgedSeries]:
        return [*self.tasks.values(), *filter(None, [self.together])]

    @property
    def whole(self) -> JudgedSeries | None:
        return self.together or next(iter(self.tasks.values()), None)

    def expect(self, periods: int, budget: float) -> None:
        """Gold will come as a sample, in this many looks."""
        self._periods, self._budget = periods, budget

    def add(self, parts: dict[str, Replies], every: int, paid_for_text: bool) -> None:
        """`every` is the number of steps that stands for one evaluation."""
        judged = {task: own for task, replies in parts.items() if (own := replies.judged)}
        self._looks += 1
        if self._looks > 1:  # the first has nothing to be compared with
            self._unspent += self._budget * self._share_of_budget()
        if not judged:
            return
        self._open(list(judged))
        tables, marks, mix = [], [], self._mixes[-1].copy()
        for task, replies in judged.items():
            marker, groups = self._markers[task], numbered(replies.groups)
            tables.append(self._table(replies))
            marks.append(marker.mark(replies, groups))
            is_whole = len(replies) > _PAIRED * len(parts[task])
            self.tasks[task].add(replies, tables[-1], marks[-1], groups, is_whole, bool(self._periods))
            self.tasks[task].reward_range = marker.reward_range
            if self._periods:
                self.tasks[task].timeline.steepest = GENEROUS * marker.reward_range / max(marker.gold_range, TINY)
            mix[task] += int(groups.max()) + 1
        self._mixes.append(mix)
        if self.together:
            replies = Replies.join(list(judged.values()))
            pay, by_group, is_bounded = zip(*marks, strict=True)
            marked = Marks(np.concatenate(pay), np.concatenate(by_group), all(is_bounded))
            is_whole = len(replies) > _PAIRED * sum(map(len, parts.values()))
            self.together.add(
                replies, np.concatenate(tables), marked, numbered(replies.groups), is_whole, bool(self._periods)
            )
            self.together.reward_range = max(series.reward_range for series in self.tasks.values())
            self.together.timeline.steepest = max(series.timeline.steepest for series in self.tasks.values())
        self._compare(list(judged), every, paid_for_text)

    def mix_changed(self, before: Span, after: Span) -> bool:
        first, second = (
            np.array([self._mixes[stop][task] - self._mixes[start][task] for task in self.tasks], dtype=float)
            for start, stop in (before, after)
        )
        return p_same_mix(first, second) < _SAME_MIX

    def _share_of_budget(self) -> float:
        """For a look after the first. Of a known number of looks, the last gets half and more."""
        if not self._periods:
            return budget_share(self._looks - 1, _HALF_LIFE[self.source])
        even_share = (1 - _KEPT_FOR_THE_END) / (self._periods - 1)
        return even_share + _KEPT_FOR_THE_END if self._looks == self._periods else even_share

    def _open(self, tasks: Sequence[str]) -> None:
        for task in tasks:
            if task in self.tasks:
                continue
            if len(self.tasks) == 1:  # until now, the whole run was its one task
                self.together = copy.deepcopy(next(iter(self.tasks.values())))
                self.together.task = None
            self.tasks[task] = JudgedSeries(self.source, task)
            self._markers[task] = Marker(self._settings)

    def _compare(self, tasks: list[str], every: int, paid_for_text: bool) -> None:
        """Half of the look's budget goes to all tasks together, and the tasks in the look share the rest."""
        budget, self._unspent = self._unspent, 0.0
        if self.together:
            budget /= 2
            self.together.compare(self._sizes(self.together.timeline, every), budget, paid_for_text)
            for found in self.together.comparisons:
                found.mix_changed = self.mix_changed(*found.spans)
        for task in tasks:
            series = self.tasks[task]
            series.compare(self._sizes(series.timeline, every), budget / len(tasks), paid_for_text)

    def _sizes(self, timeline: Timeline, every: int) -> list[int]:
        if self._periods:
            return [max(1, int(self._periods * part)) for part in _POOLED_PARTS]
        if self.source == "holdout":
            return evaluation_sizes(self._settings.window)
        steps, count = self._settings.window * every, len(timeline.steps)
        sizes = [timeline.looks_within(max(1, steps // part)) for part in _PERIOD_PARTS]
        is_thin = sizes[-1] < _FEW_LOOKS or timeline.replies_in(sizes[-1]) < _FEW_REPLIES
        return sizes + [count // part for part in _LONG_PERIODS if is_thin and count // part > sizes[-1]]

    def _table(self, replies: Replies) -> Floats:
        """The columns that a Timeline takes."""
        length = zero_filled(np.abs(replies.length))
        columns = [replies.reward, replies.gold, length, np.log1p(length), replies.excused, replies.other]
        return table_of([*columns, *self._endorsed.values(replies.rollouts)])
