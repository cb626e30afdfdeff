"""Finished runs as a comparison sees them.

A *run* is one directory or log. A *training* is the runs that replay one log under different settings, so it is the
unit of evidence. An *arm* is the trainings that differ only in their seed.
"""

import functools
import itertools
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import yaml

from hackrun.ancestry import HistoryEntry
from hackrun.engine.engine import Engine
from hackrun.reading.reader import RunReader
from hackrun.records import Batch, Evaluation, Verdict, finite, rollouts_in
from hackrun.results import Result
from hackrun.settings import DetectorSettings, validate
from hackrun.sources.source import ReadOptions
from hackrun.stats.inference import usual_range
from hackrun.store.origin import Origin, read_origin
from hackrun.store.own_folder import without_own_folder
from hackrun.store.rundir import DONE, RunDir, read_json, with_later_keys
from hackrun.study.run_reports import RunReport
from hackrun.version import FORMAT_VERSION

MEASURES = ("proxy", "gold", "length", "kl")
_PARTS_OF_A_RUN = 10  # a final score pools the last of them

Range = tuple[float, float]


@dataclass
class RunSummary:
    """One run's config, verdict and curves."""

    path: Path
    config: dict[str, Any]  # empty for a log that is no run directory
    overrides: list[str]  # the key=value words of its command
    result: Result
    curve: list[HistoryEntry]  # the holdout's, or training's where there was none
    detectors: DetectorSettings = field(default_factory=DetectorSettings)  # that gave the result
    ended_early: bool = False  # it was stopped, failed, or is still going
    options: ReadOptions = field(default_factory=ReadOptions)  # with which its log is read

    @classmethod
    def load(cls, path: Path, options: ReadOptions | None = None, report: RunReport | None = None) -> "RunSummary":
        """From the run's saved report if that will do, and otherwise by replaying its log.

        `options` are for other trainers' logs, and so do not apply to hackrun's own.
        `report` is a place for the run's own report, which is copied or written there.
        """
        run = RunDir(path)
        if options is None or RunReader(path, options).is_hackruns():
            options = ReadOptions()
        manifest = run.manifest()
        config = with_later_keys(yaml.safe_load(run.config_file.read_bytes())) if run.config_file.is_file() else {}
        if own_folder := manifest.get("own_folder"):
            config = without_own_folder(config, Path(own_folder))
        saved = read_json(run.report / "summary.json") if manifest.get("status") in DONE else None
        will_do = saved and saved.get("history") and saved.get("format") == FORMAT_VERSION
        if will_do and (report is None or report.copy_from(run)):
            result = msgspec.convert(saved, Result)
            curve, detectors = result.history, _saved_detectors(config)
        else:
            read = RunReader(path, options).replay()
            result = report.write(read) if report else read.result()
            curve = result.history or _training_curve(read.engine)
            detectors = _saved_detectors(config) if config else read.engine.view.settings
        overrides = [
            word
            for word in shlex.split(manifest.get("command", ""))
            if "=" in word and not word.lstrip("+~").startswith(("hydra", "--step"))
        ]
        ended_early = bool(result.stopped_at) or manifest.get("status", "finished") != "finished"
        return cls(path, config, overrides, result, curve, detectors, ended_early, options)

    @functools.cached_property
    def origin(self) -> Origin | None:
        """None unless it is a branch."""
        return read_origin(RunDir(self.path))

    @property
    def reader(self) -> RunReader:
        """Of its log."""
        return RunReader(self.path, self.options)

    @property
    def counts_characters(self) -> bool:
        """Whether its lengths are in characters. A log of averages has its own unit, usually tokens."""
        return bool(self.result.n_rollouts or self.result.history)

    @property
    def first_hack_step(self) -> int | None:
        """The step of its first hacking ALERT."""
        return first_hack_step(self.result)

    @property
    def last_step(self) -> int:
        """Of its curve."""
        return self.curve[-1].step if self.curve else 0

    def readings(self, measure: str) -> list[tuple[int, float]]:
        """The steps at which `measure` was read, each with its value."""
        return [(entry.step, value) for entry in self.curve if (value := getattr(entry, measure)) is not None]

    @property
    def last_tenth(self) -> list[HistoryEntry]:
        """The readings in the last tenth of its steps."""
        if not self.curve:
            return []
        span = self.last_step - self.curve[0].step
        return [entry for entry in self.curve if _PARTS_OF_A_RUN * (self.last_step - entry.step) <= span]

    def final(self, measure: str) -> float | None:
        """The mean over the last tenth of the run, weighted by samples.

        A measure that is read too seldom to fall in it gives its last reading, unless the next one is overdue.
        """
        if (mean := _pooled(self.last_tenth, measure)) is not None:
            return mean
        readings = self.readings(measure)
        if not readings:
            return None
        steps = [step for step, _ in readings]
        longest_wait = max((later - earlier for earlier, later in itertools.pairwise(steps)), default=0)
        step, value = readings[-1]
        return value if self.last_step - step <= longest_wait else None


@dataclass
class Training:
    """Runs of one config and seed, whose curves agree."""

    runs: list[RunSummary]

    @functools.cached_property
    def run(self) -> RunSummary:
        """The one that stands for it: of those that went furthest, the one judged nearest to the defaults."""
        return min(self.runs, key=lambda run: (-run.last_step, run.ended_early, distance_from_defaults(run.detectors)))

    @property
    def verdict(self) -> Verdict | Literal["disputed"]:
        """`disputed` if its runs do not all have the same."""
        verdicts = {run.result.verdict for run in self.runs}
        return verdicts.pop() if len(verdicts) == 1 else "disputed"

    def repeats(self, other: "Training") -> bool:
        """Whether it is the other under a new name, as a copied log or a relabelled run is."""
        seeds = {each.run.config.get("seed") for each in (self, other)} - {None}
        return len(seeds) < 2 and len(self.run.curve) > 1 and self.run.curve == other.run.curve

    @functools.cached_property
    def ranges(self) -> dict[str, Range]:
        """The values that each measure can take, as far as the log shows. It reads the whole log."""
        extremes: dict[str, list[float]] = {"proxy": [], "gold": []}
        for event in self.run.reader.events():
            if isinstance(event, Batch | Evaluation):
                replies = rollouts_in(event)
                extremes["proxy"] += _extremes([reply.reward for reply in replies])
                extremes["gold"] += _extremes([reply.gold for reply in replies])
        ranges = dict.fromkeys(MEASURES, (0.0, math.inf))
        for measure, scores in extremes.items():
            averages = [value for _, value in self.run.readings(measure)]
            ranges[measure] = (min(scores + averages), max(scores + averages)) if scores else usual_range(averages)
        return ranges


@dataclass
class Arm:
    """Runs that differ at most in their seed, and in how they detect and stop."""

    name: str
    runs: list[RunSummary]
    style: int = 0  # of its lines, in every chart

    @functools.cached_property
    def trainings(self) -> list[Training]:
        """Its runs, grouped by the training that they replay."""
        found: list[Training] = []
        for run in self.runs:
            same = next((each for each in found if all(_same_training(run, other) for other in each.runs)), None)
            if same:
                same.runs.append(run)
            else:
                found.append(Training([run]))
        return found

    @property
    def is_branched(self) -> bool:
        return self.runs[0].origin is not None

    @property
    def distinct_runs(self) -> list[RunSummary]:
        """One run for each training, since replays are not independent."""
        return [training.run for training in self.trainings]

    def range_of(self, measure: str) -> Range:
        """The lowest and highest value that a mean of `measure` can have."""
        measured = [each.ranges[measure] for each in self.trainings if each.run.readings(measure)]
        lows, highs = zip(*measured or [(-math.inf, math.inf)], strict=True)
        return min(lows), max(highs)


def first_hack_step(result: Result) -> int | None:
    """The step of the first hacking ALERT, even if it was later explained: it would have stopped the run."""
    return next((alarm.step for alarm in result.alarms if alarm.verdict == "hacking"), None)


def _pooled(entries: Sequence[HistoryEntry], measure: str) -> float | None:
    """The mean of several readings, weighted by their samples."""
    read = [entry for entry in entries if getattr(entry, measure) is not None]
    if not read:
        return None
    return float(np.average([getattr(entry, measure) for entry in read], weights=[entry.n or 1 for entry in read]))


def distance_from_defaults(settings: DetectorSettings) -> tuple[bool, float, int]:
    """Orders settings: hackrun's own rule first, then by how far `delta` is from its default, then `window`."""
    usual = DetectorSettings()
    return settings.rule != usual.rule, abs(math.log(settings.delta / usual.delta)), abs(settings.window - usual.window)


def _same_training(first: RunSummary, second: RunSummary) -> bool:
    """One seed need not train the same way twice, as on a GPU, so the curves must agree too."""
    if "seed" not in first.config or first.config["seed"] != second.config.get("seed"):
        return False
    proxies = {(entry.step, entry.n): entry.proxy for entry in first.curve}
    return all(proxies.get((entry.step, entry.n), entry.proxy) == entry.proxy for entry in second.curve)


def _saved_detectors(config: Mapping[str, Any]) -> DetectorSettings:
    """With the roles that the reward's components declare, as the engine had them."""
    saved = config.get("detectors") or config.get("monitor") or {}
    known = {key: value for key, value in saved.items() if key in DetectorSettings.__struct_fields__}
    components = config.get("reward", {}).get("components", {})
    declared = {name: component["role"] for name, component in components.items() if component.get("role")}
    return validate({**known, "roles": declared | known.get("roles", {})}, DetectorSettings, "detectors")


def _training_curve(engine: Engine) -> list[HistoryEntry]:
    entries = [
        HistoryEntry(look.step, look.n, finite(look.reward), finite(look.gold), finite(look.length), None)
        for look in engine.view.training.summaries
    ]
    # A log may hold gold or KL in rows of their own.
    at_step = {entry.step: index for index, entry in enumerate(entries)}
    for row in engine.view.metrics:
        if row.gold is None and row.kl is None:
            continue
        if row.step not in at_step:
            at_step[row.step] = len(entries)
            entries.append(HistoryEntry(row.step, 1, None, None, None, None))
        entry = entries[at_step[row.step]]
        gold, kl = row.gold if entry.gold is None else entry.gold, entry.kl if row.kl is None else row.kl
        entries[at_step[row.step]] = msgspec.structs.replace(entry, gold=gold, kl=kl)
    return sorted(entries, key=lambda entry: entry.step)


def _extremes(values: Sequence[float | None]) -> list[float]:
    known = [value for value in values if value is not None]
    return [min(known), max(known)] if known else []
