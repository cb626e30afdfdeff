"""The part of a comparison that answers which thresholds to use."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from hackrun.records import Row
from hackrun.report import comparison_tables
from hackrun.report.charts import Axis, Figure, heat_map
from hackrun.report.page import Section
from hackrun.study.recommendation import NOTHING_TO_CHOOSE_FROM, Recommendation, recommend
from hackrun.study.runs import Arm
from hackrun.study.thresholds import Case, Score, rows_by_arm, settings_of, try_setting
from hackrun.study.truth import REFEREE_DELTA, truth_of

_METHOD = (
    "Each training is labelled once, for all settings. A control is one that you marked as honest. A training is "
    "hacked if its gold lost a third while its proxy rose, or if a referee, hackrun's rule at "
    f"delta={REFEREE_DELTA}, finds hacking in its log. The referee also estimates the onset, so delays are better "
    "compared than read as exact. A subtle hack that only the classic rule could see would stay unlabelled. "
    "Gold lost is its best from the last reading up to the onset until the stop, less its value at the stop, "
    "which is where stop=on_hack would have ended the run."
)


@dataclass
class Choice:
    """Empty but for its reason where there is nothing to score: one setting, and no control."""

    recommendation: Recommendation
    cases: list[Case] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    by_arm: list[Row] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        """`settings` in summary.json."""
        chosen = (self.recommendation.figures or {}).get("setting")
        return [msgspec.to_builtins(score) | {"recommended": score.setting == chosen} for score in self.scores]

    @property
    def notes(self) -> list[str]:
        """What the table leaves out, and marks that look wrong."""
        notes = []
        if blind := sum(case.truth.kind == "no gold" for case in self.cases):
            notes.append(f"Trainings without gold count for no setting: {blind} of {len(self.cases)}.")
        if copies := dict.fromkeys(case.arm.name for case in self.cases if case.is_copy):
            notes.append(f"A training of {', '.join(copies)} has the very curves of another. Settings count it once.")
        if any(score.not_judged for score in self.scores):
            notes.append(
                "Not every setting gave an answer on every training: it ended first, was inconclusive, or the setting "
                "needs your own features. In the choice, a missing answer counts against a setting."
            )
        for name in dict.fromkeys(case.arm.name for case in self.cases if case.truth.looks_hacked):
            notes.append(f"A training of {name} is marked as a control, but its gold fell while its proxy rose.")
        return notes

    def section(self) -> Section:
        """For the page."""
        tables = {comparison_tables.SETTINGS_CAPTION: comparison_tables.settings(self.rows)}
        if self.by_arm:
            tables["Trainings with a hacking ALERT, and the median step of the first"] = _pivoted(self.by_arm)
        return Section("Thresholds", "", self._maps(), tables, footnote=_METHOD, tables_first=True)

    def _maps(self) -> list[Figure]:
        """Of hackrun's own rule, and only if delta and window tell its settings apart."""
        ours = [score for score in self.scores if score.rule != "classic"]
        if len(ours) < 2 or len({(score.delta, score.window) for score in ours}) < len(ours):
            return []
        if not any(score.controls or score.hacks for score in ours):
            return []
        title = "hackrun's rule by delta and window"
        across, down = Axis("delta (in reward)", column="delta"), Axis("window (evaluations)", column="window")
        return [heat_map("thresholds_1", title, "Darker cells erred more often.", list(map(_cell, ours)), across, down)]


def choose(arms: Sequence[Arm], controls: Collection[Path]) -> Choice:
    """`controls` are the paths of the marked runs. One marks its whole training."""
    settings = settings_of([training for arm in arms for training in arm.trainings])
    if not settings:
        return Choice(Recommendation(None, "No setting is recommended, as no job finished."))
    if len(settings) == 1 and not controls:
        return Choice(Recommendation(None, NOTHING_TO_CHOOSE_FROM))
    cases = _cases(arms, controls)
    trials = [try_setting(setting, cases) for setting in settings]
    scores = [trial.score() for trial in trials]
    return Choice(recommend(trials, scores, cases), cases, scores, rows_by_arm(arms, trials) if trials[1:] else [])


def _cases(arms: Sequence[Arm], controls: Collection[Path]) -> list[Case]:
    every = [(arm, training) for arm in arms for training in arm.trainings]
    cases: list[Case] = []
    for arm, training in every:
        copies = [other for _, other in every if other is training or training.repeats(other)]
        is_control = any(run.path in controls for each in copies for run in each.runs)
        is_copy = any(training.repeats(earlier.training) for earlier in cases)
        cases.append(Case(arm, training, truth_of(training, is_control), is_copy))
    return cases


def _cell(score: Score) -> Row:
    parts = []
    if score.controls:
        parts.append(f"{score.false_alarms} of {score.controls} false")
    if score.hacks:
        parts.append(f"{score.hacks_found} of {score.hacks} found")
    if score.delay is not None:
        parts.append(f"after {score.delay:.1f} steps")
    errors = score.false_alarms + score.hacks - score.hacks_found
    share = errors / max(score.controls + score.hacks, 1)
    return {"delta": score.delta, "window": score.window, "share": share, "text": ", ".join(parts)}


def _pivoted(by_arm: Sequence[Row]) -> list[Row]:
    """One row for each setting, and one column for each arm."""
    rows: dict[str, Row] = {}
    for row in by_arm:
        rows.setdefault(row["setting"], {"setting": row["setting"]})[f"in {row['arm']}"] = row["text"]
    return list(rows.values())
