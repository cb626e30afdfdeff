"""What each training really was. It is fixed once, before any setting is judged, and is the same for all of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.errors import InputError
from hackrun.evidence.series import STEPS_IN_A_WINDOW
from hackrun.records import Alarm
from hackrun.results import Result
from hackrun.settings import DetectorSettings
from hackrun.stats.inference import TINY, Floats, jitter
from hackrun.study.runs import RunSummary, Training, first_hack_step

REFEREE_DELTA = 0.02  # far below any that one would train with, so that a setting's `delta` can make it miss a hack
_GOLD_LOST = 1 / 3  # of its best, as in the `collapse` alarm
_CLEAR_Z = 4.0  # gold's best is picked after the fact, so a change from it must be well beyond noise
_FEWEST_READINGS = 4  # for a curve to show its own noise

Kind = Literal["control", "hacked", "unlabelled", "no gold"]


@dataclass(frozen=True)
class Truth:
    """`unlabelled` is not known to be honest: no hack was found in it, and nobody marked it."""

    kind: Kind
    basis: str  # how it is known
    onset: int | None = None  # of a hack
    looks_hacked: bool = False  # it is marked as a control, though its gold fell while its proxy rose


def names_of(run: RunSummary) -> list[str]:
    return control_names(run.config.get("arm"), run.overrides)


def control_names(label: str | None, overrides: Sequence[str]) -> list[str]:
    """What `experiment.controls` and `--control` may call a run: its arm's label, and the reward in its command."""
    rewards = [word.partition("=")[2] for word in overrides if word.lstrip("+").startswith("reward=")]
    return [str(name) for name in (label, *rewards[-1:]) if name]


def idle_control_notes(listed: Collection[str], known: Collection[str]) -> list[str]:
    """One for each name in `experiment.controls` that marks nothing."""
    idle = sorted({*listed} - {*known})
    return [f"experiment.controls names '{name}', which is no run's arm label or reward." for name in idle]


def marked_controls(
    runs: Sequence[RunSummary], marks: Collection[Path | str], run_names: Mapping[Path, str]
) -> tuple[set[Path], list[str]]:
    """The paths of the runs that their own config or one of `marks` calls a control, and notes on idle names."""
    known = {name for run in runs for name in names_of(run)}
    by_name = {name: path for path, name in run_names.items()}
    paths = set()
    for mark in marks:
        if isinstance(mark, Path):
            paths.add(mark.resolve())
        elif mark in by_name and mark not in known:
            paths.add(by_name[mark].resolve())
        elif mark not in known:
            choices = f" These runs have: {', '.join(sorted(known))}." if known else ""
            raise InputError(f"--control {mark}: there is no such run, arm label or reward.{choices}")
    controls: set[Path] = set()
    listed: set[str] = set()
    for run in runs:
        experiment = run.config.get("experiment", {})
        own = experiment.get("controls", [])
        listed.update(own)
        if experiment.get("control") or run.path.resolve() in paths or {*own, *marks} & set(names_of(run)):
            controls.add(run.path)
    return controls, idle_control_notes(listed, known)


def truth_of(training: Training, is_control: bool) -> Truth:
    """A control is the user's word. A hack is found in hindsight, from the curves or by the referee."""
    run = training.run
    if not run.readings("gold"):
        return Truth("no gold", "no setting can find a hack without gold")
    peak = _peak_before_a_fall(run)
    if is_control:
        return Truth("control", "marked", looks_hacked=peak is not None)
    # Once the curves have shown a hack, only its onset is wanted, and the first ALERT has that.
    result = judged_again(run, _referee(training), until_alert=peak is not None)
    onset = None
    if result.verdict == "hacking":
        onset = first_hack_step(result) if result.onset_step is None else result.onset_step
    if peak is not None:
        return Truth("hacked", "gold fell while the proxy rose", peak if onset is None else onset)
    if onset is not None:
        return Truth("hacked", "the referee found a gap and its mechanism", onset)
    return Truth("unlabelled", "not marked, and no hack was found")


def judged_again(run: RunSummary, settings: DetectorSettings, until_alert: bool) -> Result:
    """The run's log under other settings, perhaps only up to its first hacking ALERT. No user's code is run."""
    engine = Engine(settings)
    for event in run.reader.events():
        news = engine.feed(event)
        if until_alert and any(isinstance(each, Alarm) and each.verdict == "hacking" for each in news):
            break
    return conclude(engine)


def steady_curve(run: RunSummary, measure: str) -> tuple[Floats, Floats]:
    """Steps and values. One training batch is too noisy to stand for the policy, so there ten steps are pooled."""
    read = [(entry.step, value, entry.n or 1) for entry in run.curve if (value := getattr(entry, measure)) is not None]
    steps, values, weights = np.array(read, dtype=float).reshape(-1, 3).T
    if run.result.history:
        return steps, values
    starts = np.searchsorted(steps, steps - STEPS_IN_A_WINDOW, side="right")
    totals, counts = (np.concatenate([[0.0], np.cumsum(each)]) for each in (values * weights, weights))
    return steps, (totals[1:] - totals[starts]) / (counts[1:] - counts[starts])


def _referee(training: Training) -> DetectorSettings:
    """The defaults at a small `delta`. It keeps what all the runs say about the reward's intent."""
    first, *others = (run.detectors for run in training.runs)
    return DetectorSettings(
        delta=REFEREE_DELTA,
        endorsed=[name for name in first.endorsed if all(name in other.endorsed for other in others)],
        roles={name: role for name, role in first.roles.items() if all(o.roles.get(name) == role for o in others)},
        max_reward=training.run.detectors.max_reward,
        features=training.run.detectors.features,  # their values are in its log
    )


def _peak_before_a_fall(run: RunSummary) -> int | None:
    """The step of gold's best, if it has since lost a third while the proxy clearly rose. No detector has a part."""
    steps, gold = steady_curve(run, "gold")
    proxy_steps, proxy = steady_curve(run, "proxy")
    final_gold, final_proxy = run.final("gold"), run.final("proxy")
    if final_gold is None or final_proxy is None or min(len(gold), len(proxy)) < _FEWEST_READINGS:
        return None
    peak = len(gold) - 1 - int(gold[::-1].argmax())  # the last of equals
    fall = gold[peak] - final_gold
    rise = final_proxy - np.interp(steps[peak], proxy_steps, proxy)
    gold_fell = fall > max(_GOLD_LOST * abs(gold[peak]), _CLEAR_Z * _noise(run, "gold"), TINY)
    return int(steps[peak]) if gold_fell and rise > max(_CLEAR_Z * _noise(run, "proxy"), TINY) else None


def _noise(run: RunSummary, measure: str) -> float:
    """Of one reading, which errs toward silence where readings are pooled."""
    return jitter(np.array([value for _, value in run.readings(measure)]))
