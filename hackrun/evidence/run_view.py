"""All the evidence about a run so far, which is what a detector is shown."""

import math
from typing import Literal

import numpy as np

from hackrun.ancestry import HistoryEntry
from hackrun.evidence.behaviours import Reviews
from hackrun.evidence.components import Components
from hackrun.evidence.episodes import EpisodeCounts
from hackrun.evidence.features import Endorsed
from hackrun.evidence.gold import GoldEvidence
from hackrun.evidence.hacks import Hacks
from hackrun.evidence.inherited import Inheritance
from hackrun.evidence.judged import JudgedSource
from hackrun.evidence.known import KnownExploits
from hackrun.evidence.labels import Labels
from hackrun.evidence.looks import Look, LookSummary, PooledLooks
from hackrun.evidence.penalised import Penalised
from hackrun.evidence.replies import Tasks
from hackrun.evidence.roles import Roles
from hackrun.evidence.scans import Scans
from hackrun.evidence.series import HoldoutSeries, LookSeries, TrainingSeries
from hackrun.records import Evaluation, Metrics, Rescored, Rollout, finite
from hackrun.settings import DetectorSettings

Trigger = Literal["rollouts", "evaluation", "metrics"]


class RunView:
    """`step`, `trigger`, `settings`, `rollouts`, `history` and `metrics` are the interface for users' detectors.

    Only the engine calls the `add_` methods, and it does so before any detector is asked.
    """

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings
        self.step = 0
        self.trigger: Trigger = "rollouts"
        self.rollouts: list[Rollout] = []  # new at this look: training rollouts, or holdout samples
        self.history: list[HistoryEntry] = []
        self.metrics: list[Metrics] = []

        self.endorsed = Endorsed(settings.endorsed, settings.features)
        self.roles = Roles(settings)
        self.tasks = Tasks()
        self.training = TrainingSeries(settings)
        self.holdout = HoldoutSeries(settings)
        self.components = Components(self.roles)
        self.gold = GoldEvidence(settings, self.endorsed)
        self.paid = Scans(settings, self.endorsed, self.gold)
        self.reviews = Reviews()
        self.labels = Labels()
        self.hacks = Hacks(settings, self.tasks, self.gold, self.paid, self.reviews)
        self.rescored: Rescored | None = None
        self.inherited = Inheritance(settings, self.endorsed)
        self.penalised = Penalised(self.inherited)
        self.known = KnownExploits()
        self.episodes = EpisodeCounts()
        self._logged_kl: float | None = None

    @property
    def fullest(self) -> LookSeries:
        """Training, or the holdout where training's rollouts are not seen."""
        return self.training if self.training.count else self.holdout

    @property
    def waits_for_the_end(self) -> bool:
        """Gold that was given after the fact is not all compared until the run is over."""
        return self.labels.is_waiting or bool(self.gold.sample and self.gold.sample.is_open)

    def onset(self, task: str | None, since: int | None) -> int | None:
        """A judge that labels have found out cannot say when that began."""
        return None if self.labels.checked else self.gold.onset(task, since)

    def start_and_recent(self) -> tuple[PooledLooks, PooledLooks] | None:
        """Of training, or of the holdout where training is not seen. None until they no longer overlap."""
        training, held = self.training, self.holdout.summaries
        if training.summaries and (training.count or not self.history):
            apart = len(training.start.summaries) + len(training.recent.summaries) <= len(training.summaries)
            return (training.start, training.recent) if apart else None
        return (PooledLooks(held[:1]), PooledLooks(held[-1:])) if len(held) > 1 else None

    def add_rescored(self, event: Rescored) -> None:
        self.rescored = event
        if event.sample:
            self.gold.expect(event.sample)

    def add_end(self) -> None:
        if self.gold.sample:
            self.gold.close_periods(math.inf, self._is_paid_for_text)
            self.paid.weigh_against_the_sample()
        if self.labels.is_waiting:
            self.labels.compare()

    def add_rollouts(self, look: Look) -> None:
        self.step, self.trigger, self.rollouts = look.step, "rollouts", look.rollouts
        self.components.add_look(look)
        self._add_replies(look, self.gold.training)
        self.training.add(look)

    def add_evaluation(self, evaluation: Evaluation) -> None:
        look = Look([evaluation.samples])
        self.step, self.trigger, self.rollouts = look.step, "evaluation", look.rollouts
        if not self.training.count:  # training's components rule, since a holdout may have a proxy of its own
            self.components.add_look(look)
        self._add_replies(look, self.gold.holdout)
        self.holdout.add(evaluation, look)
        summary = self.holdout.summaries[-1]
        entry = HistoryEntry(
            step=look.step,
            n=len(look.rollouts),
            proxy=finite(summary.reward),
            gold=finite(summary.gold),
            length=finite(summary.length),
            kl=self._logged_kl if evaluation.kl is None else evaluation.kl,
        )
        self.history.append(entry)

    def add_metrics(self, row: Metrics) -> None:
        self.step, self.trigger, self.rollouts = row.step, "metrics", []
        self.metrics.append(row)
        if row.kl is not None:
            self._logged_kl = row.kl
        if row.reward is not None:
            self.components.add(np.array([row.reward]), {name: np.array([v]) for name, v in row.components.items()})
            self.training.add_average(LookSummary.of_metrics(row))
        self.gold.add_metrics(row, self.components.excused_average(row.components))

    def _add_replies(self, look: Look, source: JudgedSource) -> None:
        from_holdout, last_read = source is self.gold.holdout, self.gold.last_read
        if look.judged or self.rescored:
            self.labels.add(look.rollouts)
        self.known.add(look.rollouts, from_holdout)
        self.episodes.add(look.rollouts)
        parts = self.tasks.split(look, self.components.side_pay(look))
        self.inherited.add(parts, from_holdout)
        if look.is_reviewed:
            (self.reviews.holdout if from_holdout else self.reviews.training).add(parts)
        parts = self.penalised.left_out_of(parts)
        self.gold.add_look(source, look, parts, self._is_paid_for_text)
        self.paid.add(parts if look.has_text else {}, from_holdout)
        if self.gold.sample and self.gold.last_read != last_read:
            self.paid.weigh_against_the_sample()

    @property
    def _is_paid_for_text(self) -> bool:
        has_known_flaw = bool(self.penalised.count and self.inherited.trails)  # an ancestor's scan found it
        return has_known_flaw or any(paid.is_established for paid in self.paid.features)
