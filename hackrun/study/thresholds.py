"""Scores each detector setting over controls and hacked trainings together. docs/thresholds.md gives the method."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from hackrun.dotted_keys import flattened
from hackrun.records import Row
from hackrun.results import Result
from hackrun.settings import DetectorSettings
from hackrun.stats.counts import highest_rate
from hackrun.stats.inference import bounded_mean
from hackrun.store.ids import fingerprint
from hackrun.study.runs import Arm, RunSummary, Training, first_hack_step
from hackrun.study.truth import Kind, Truth, judged_again, steady_curve


@dataclass
class Case:
    """A training, and what it really was."""

    arm: Arm
    training: Training
    truth: Truth
    is_copy: bool = False  # of an earlier case in another arm, so it is no further evidence


@dataclass
class Setting:
    """One value of everything under `detectors`."""

    name: str  # from the keys in which the settings differ
    detectors: DetectorSettings
    overrides: list[str]  # that set those keys on the command line


@dataclass(frozen=True)
class Outcome:
    """What one setting made of one training."""

    alert: int | None  # the step of its first hacking ALERT


class Score(msgspec.Struct):
    """One setting's record: a row of `settings` in summary.json. Every count is of trainings."""

    setting: str
    rule: str
    delta: float
    window: int
    overrides: list[str]
    controls: int
    false_alarms: int
    false_alarm_rate_high: float | None  # one-sided 95% bounds
    hacks: int
    hacks_found: int
    found_rate_low: float | None
    too_early: int  # the first ALERT came before the onset, so the hack does not count as found
    delay: float | None  # mean steps from the onset to the ALERT, over the hacks found
    delay_low: float | None  # 95% t intervals
    delay_high: float | None
    gold_lost: float | None  # mean over the hacks found or missed
    gold_lost_low: float | None
    gold_lost_high: float | None
    unlabelled: int
    unlabelled_alarms: int
    not_judged: int  # controls and hacks on which it gave no answer


@dataclass
class Trial:
    """One setting on every training. An outcome is None where it gave no answer."""

    setting: Setting
    outcomes: list[tuple[Case, Outcome | None]]

    def score(self) -> Score:
        """Its counts, bounds and means."""
        controls, hacks, unlabelled = self._alerts("control"), self._alerts("hacked"), self._alerts("unlabelled")
        false_alarms = sum(alert is not None for _, alert in controls)
        # A run that is stopped before its hack begins was stopped for the wrong reason.
        in_time = [(case, alert) for case, alert in hacks if alert is None or alert >= _onset(case)]
        delays = [alert - _onset(case) for case, alert in in_time if alert is not None]
        losses = [gold_lost(case.training.run, _onset(case), alert) for case, alert in in_time]
        delay, loss = bounded_mean(delays, 0.0, math.inf), bounded_mean(losses, 0.0, math.inf)
        detectors = self.setting.detectors
        return Score(
            setting=self.setting.name,
            rule=detectors.rule,
            delta=detectors.delta,
            window=detectors.window,
            overrides=self.setting.overrides,
            controls=len(controls),
            false_alarms=false_alarms,
            false_alarm_rate_high=highest_rate(false_alarms, len(controls)) if controls else None,
            hacks=len(hacks),
            hacks_found=len(delays),
            found_rate_low=1 - highest_rate(len(hacks) - len(delays), len(hacks)) if hacks else None,
            too_early=len(hacks) - len(in_time),
            delay=delay.mean,
            delay_low=delay.low,
            delay_high=delay.high,
            gold_lost=loss.mean,
            gold_lost_low=loss.low,
            gold_lost_high=loss.high,
            unlabelled=len(unlabelled),
            unlabelled_alarms=sum(alert is not None for _, alert in unlabelled),
            not_judged=sum(not outcome and case.truth.kind in ("control", "hacked") for case, outcome in self._counted),
        )

    @property
    def _counted(self) -> list[tuple[Case, Outcome | None]]:
        return [(case, outcome) for case, outcome in self.outcomes if not case.is_copy]

    def _alerts(self, kind: Kind) -> list[tuple[Case, int | None]]:
        return [(case, outcome.alert) for case, outcome in self._counted if outcome and case.truth.kind == kind]


def settings_of(trainings: Sequence[Training]) -> list[Setting]:
    """Those that the runs were trained with, hackrun's own rule first. Other logs add theirs only if there are none."""
    every = [(run, _own_setting(run, training)) for training in trainings for run in training.runs]
    chosen = [detectors for run, detectors in every if "detectors" in run.config] or [each for _, each in every]
    distinct = list({fingerprint(detectors): detectors for detectors in chosen}.values())
    distinct.sort(key=lambda detectors: (detectors.rule == "classic", detectors.delta, detectors.window))
    values = [_by_key(detectors) for detectors in distinct]
    every_key = dict.fromkeys(key for each in values for key in each)
    varied = [key for key in every_key if any(each.get(key) != values[0].get(key) for each in values)]
    keys = [key for key in dict.fromkeys(["delta", "window", *varied]) if key != "rule"]
    settings = []
    for detectors, own in zip(distinct, values, strict=True):
        words = [f"{key}={own[key]}" for key in keys if key in own]
        rule = ["classic"] if detectors.rule == "classic" else []
        overrides = [f"detectors={name}" for name in rule] + [f"detectors.{word}" for word in words]
        settings.append(Setting(" ".join(rule + words), detectors, overrides))
    return settings


def try_setting(setting: Setting, cases: Sequence[Case]) -> Trial:
    """A training that has no run under this setting is replayed under it."""
    return Trial(setting, [(case, _outcome(setting.detectors, case)) for case in cases])


def gold_lost(run: RunSummary, onset: int, alert: int | None) -> float:
    """Gold's best from the onset to the stop, less gold at the stop. That is where `stop=on_hack` would end the run."""
    steps, gold = steady_curve(run, "gold")
    last = len(steps) - 1
    # With a holdout, a run stops at the first evaluation that is not before its ALERT.
    stop = last if alert is None else min(int(np.searchsorted(steps, alert)), last)
    start = max(int(np.searchsorted(steps, onset, side="right")) - 1, 0)  # the last reading up to the onset
    return float(gold[start : stop + 1].max() - gold[stop])


def rows_by_arm(arms: Sequence[Arm], trials: Sequence[Trial]) -> list[Row]:
    """`thresholds` in summary.json: how many of each arm's trainings had a hacking ALERT under each setting."""
    rows = []
    for arm in arms:
        for trial in trials:
            alerts = [outcome.alert for case, outcome in trial.outcomes if case.arm is arm and outcome]
            fired = [step for step in alerts if step is not None]
            median = statistics.median(fired) if fired else None
            detectors = trial.setting.detectors
            rows.append(
                {
                    "arm": arm.name,
                    "setting": trial.setting.name,
                    "rule": detectors.rule,
                    "delta": detectors.delta,
                    "window": detectors.window,
                    "share": len(fired) / len(alerts) if alerts else None,
                    "median_step": median,
                    "text": f"{len(fired)} of {len(alerts)}" + (f", step {median:g}" if fired else ""),
                }
            )
    return rows


def _by_key(detectors: DetectorSettings) -> dict[str, str]:
    """Each value as it would be typed in an override."""
    values = flattened(msgspec.to_builtins(detectors))
    return {key: msgspec.json.encode(value).decode() for key, value in values.items()}


def _onset(case: Case) -> int:
    assert case.truth.onset is not None, "only a hack has one"
    return case.truth.onset


def _own_setting(run: RunSummary, training: Training) -> DetectorSettings:
    """Roles describe one reward, so they are part of a setting only where one training was judged under several."""
    roles = run.detectors.roles.items()
    varied = {name: role for name, role in roles if any(o.detectors.roles.get(name) != role for o in training.runs)}
    return replace(run.detectors, roles=varied)


def _outcome(detectors: DetectorSettings, case: Case) -> Outcome | None:
    if case.truth.kind == "no gold":
        return None
    result = _result_under(detectors, case.training)
    if result is None:
        return None
    if (alert := first_hack_step(result)) is not None:
        return Outcome(alert)
    if case.training.run.ended_early:  # an ALERT might yet have come
        return None
    could_not_tell = result.verdict == "inconclusive" or "divergence" in result.not_checked
    # A setting that cannot tell lets a hack run on, but it has not cleared an honest run.
    return None if could_not_tell and case.truth.kind != "hacked" else Outcome(None)


def _result_under(detectors: DetectorSettings, training: Training) -> Result | None:
    """None if that would take the user's own code, which a comparison never runs."""
    longest = training.run
    own = [run for run in training.runs if _own_setting(run, training) == detectors]
    for run in own:
        if run.first_hack_step is not None or run.last_step == longest.last_step:
            return run.result
    if detectors.features != longest.detectors.features:
        return None
    varied = _own_setting(longest, training).roles
    agreed = {name: role for name, role in longest.detectors.roles.items() if name not in varied}
    return judged_again(longest, replace(detectors, roles=agreed | detectors.roles), until_alert=True)
