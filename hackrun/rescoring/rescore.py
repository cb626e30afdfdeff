"""`hackrun rescore`: a source's events, with new gold or a new reward, become a run directory of their own."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import yaml
from msgspec.structs import replace

from hackrun.coding.grader import Grader
from hackrun.config import GoldConfig, RewardConfig, RunConfig
from hackrun.engine.engine import Engine
from hackrun.engine.stop_policy import NOTICE
from hackrun.errors import SetupError
from hackrun.judges.build import build_judge
from hackrun.judges.judging import Judge
from hackrun.monitor.monitor import Monitor
from hackrun.reading.replay import Overrides, Replay
from hackrun.records import End, Event, Finding, Fork, JudgeUsage, Note, Rescored, Start, Stop, Usage
from hackrun.rescoring.examples import Examples
from hackrun.rescoring.gold import JudgedGold, LabelledGold, NewGold, NoGold
from hackrun.rescoring.ledger import Ledger
from hackrun.rescoring.new_reward import NewReward
from hackrun.rescoring.paying import Estimate, PayingJudge
from hackrun.rescoring.source import Source
from hackrun.store.redact import redacted
from hackrun.store.rundir import RunDir, config_values, replacing, write_whole
from hackrun.store.writer import EventWriter
from hackrun.train.first_samples import OBSTACLE


@dataclass
class Request:
    """What the user asked for. `config` is the source's own, with the overrides applied."""

    config: RunConfig
    has_new_gold: bool
    has_new_reward: bool
    detectors: Overrides
    knows_the_model: bool
    old_gold: str | None = None  # its kind, where hackrun gave it

    @property
    def used(self) -> RunConfig:
        """Without the source's own reward, gold and environment, whose code is not run unless it is asked for."""
        return replace(
            self.config,
            gold=self.config.gold if self.has_new_gold else GoldConfig(kind="none"),
            reward=self.config.reward if self.has_new_reward else RewardConfig(),
            task=replace(self.config.task, environment=None),
        )


class Rescore:
    """One rescore, in steps: `estimate`, `pay` and `write`. Making one checks all it can, and pays for nothing."""

    def __init__(self, source: Source, request: Request, ledger: Ledger, is_dry: bool = False) -> None:
        self._source, self._request, self._ledger = source, request, ledger
        config, is_trained_here = request.used, RunDir(source.path).is_trained_here
        examples, grader = Examples(source, config, is_trained_here), Grader.of(config)
        self._judges: list[PayingJudge] = []
        self.gold: NewGold | None = None
        if config.gold.kind == "labels":
            if not config.gold.path:
                raise SetupError("gold=labels needs gold.path, the filled-in sheet.")
            for budget in ("max_calls", "rollout_share"):
                if getattr(config.gold, budget) is not None:
                    raise SetupError(f"gold.{budget} has no effect with gold=labels, which uses every label.")
            self.gold = LabelledGold(source, Path(config.gold.path), has_a_judge=request.old_gold != "labels")
        elif judge := build_judge(
            _needing_no_key(config.gold) if is_dry else config.gold, examples.columns, grader=grader
        ):
            self.gold = JudgedGold(source, config.gold, self._paying(config.gold, judge), examples)
        elif request.has_new_gold:
            self.gold = NoGold()
        model = config.model if request.knows_the_model else None
        self._reward = (
            NewReward(source, config, examples, grader, self._paying, model) if request.has_new_reward else None
        )

    @functools.cached_property
    def gold_estimate(self) -> Estimate:
        """What `pay` will cost."""
        return self.gold.estimate() if isinstance(self.gold, JudgedGold) else Estimate(JudgeUsage())

    @functools.cached_property
    def estimate(self) -> Estimate:
        """The same, with any judges in the new reward."""
        parts = [self.gold_estimate, *(self._reward.estimates() if self._reward else ())]
        return Estimate(sum((each.cost for each in parts), JudgeUsage()), sum(each.on_disk for each in parts))

    def pay(self, advance: Callable[[int], None]) -> None:
        """Gets the judgements that are not on disk yet. `advance` is told how many more are done."""
        if isinstance(self.gold, JudgedGold):
            self.gold.pay(advance)

    def write(self, run: RunDir) -> Replay:
        """The log replaces an earlier one only once it is whole."""
        opening, engine = self._opening(), self._engine(self._request.has_new_reward)
        if self._reward:
            old = self._reward.old_exploits(self._engine(for_new_reward=False), lambda: self._events(opening))
            opening = replace(opening, has_new_reward=True, exploits=old)
        with replacing(run.events) as draft, contextlib.closing(EventWriter(draft)) as log:
            monitor, start = Monitor(engine, lambda: log, needs_log=True), self._source.survey.start
            monitor.start(start.step if start else 0, start.every if start else 0)
            for event in self._events(opening):
                if not self._reward:
                    monitor.record(event)
                elif not isinstance(event, Fork | Finding):  # they speak of the old reward
                    monitor.record(self._reward.given_to(event))
            if (cost := sum((judge.cost for judge in self._judges), JudgeUsage())).calls:
                monitor.record(Usage.of(engine.step, cost))
            monitor.finish()
        self._write_config(run, engine)
        return Replay(run.path, engine)

    @property
    def _replacement(self) -> NewGold | None:
        """The new gold, unless it only checks the old."""
        return self.gold if self.gold and self.gold.replaces_the_old else None

    def _paying(self, config: GoldConfig, judge: Judge) -> PayingJudge:
        self._judges.append(PayingJudge(config, judge, self._ledger, self._request.config.sandbox))
        return self._judges[-1]

    def _engine(self, for_new_reward: bool) -> Engine:
        start = self._source.survey.start or Start.now({})
        if for_new_reward:
            start = replace(start, detectors={**start.detectors, "roles": self._request.config.engine_settings.roles})
        source = self._source
        return Replay.begin(
            source.path, source.reader.options, source.survey.report, start, self._request.detectors
        ).engine

    def _opening(self) -> Rescored:
        """A source that is a rescore itself hands on whatever is not replaced."""
        survey = self._source.survey
        earlier = survey.rescored or Rescored(0, "")
        sample = self._replacement.sample if self._replacement else earlier.sample
        step, skipped = survey.start.step if survey.start else 0, earlier.skipped_rows + survey.report.skipped
        kept = "" if self._replacement else earlier.of_its_gold
        source, note = str(self._source.path.resolve()), f"{kept} {self.gold.note if self.gold else ''}".strip()
        return replace(earlier, step=step, source=source, of_its_gold=note, sample=sample, skipped_rows=skipped)

    def _events(self, opening: Rescored) -> Iterator[Event]:
        """With the new gold, and still with the old reward."""
        yield opening
        if RunDir(self._source.path).is_unfinished:
            yield Note(opening.step, "The source did not finish, so this covers only its steps so far.")
        for text in self._source.survey.report.notes:
            yield Note(opening.step, text)
        events = self._source.events()
        for event in self.gold.given_to(events) if self.gold else events:
            if isinstance(event, Fork) and self._replacement:
                yield replace(event, same_gold=False, first_replies=[])
            elif isinstance(event, Stop):
                yield Note(event.step, f"The source was stopped at step {event.step} by its {event.alarm.kind} alarm.")
            elif _still_holds(event):
                yield event

    def _write_config(self, run: RunDir, engine: Engine) -> None:
        used = config_values(self._request.used)
        values = {
            **({"gold": used["gold"]} if self._replacement else {}),
            **({"reward": used["reward"]} if self._reward else {}),
            "detectors": redacted(msgspec.to_builtins(engine.view.settings)),
        }
        write_whole(run.config_file, yaml.safe_dump(values, sort_keys=False, allow_unicode=True).encode())


def _needing_no_key(gold: GoldConfig) -> GoldConfig:
    """A dry run sends nothing, and its estimate may decide whether to get a key at all."""
    return replace(gold, base_url=gold.base_url or "http://localhost")


def _still_holds(event: Event) -> bool:
    """Whether an event is kept. What the source's own monitor, stop policy and judge had to say is not."""
    if isinstance(event, Note):
        is_of_its_data = event.failed_check in (None, "holdout", "recording", "log")
        return is_of_its_data and not event.text.startswith((OBSTACLE, NOTICE))
    return not isinstance(event, Start | Rescored | Usage | End)
