"""The run or log that is scored again. It is only ever read, and a group at a time."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hackrun.errors import HackrunError, InputError
from hackrun.evidence.looks import group_numbers
from hackrun.reading.reader import RunReader
from hackrun.records import Batch, Evaluation, Event, Json, Rescored, Rollout, Start, rollouts_in
from hackrun.sources.source import ReadOptions
from hackrun.store.log import ReadReport
from hackrun.store.rundir import RunDir, config_values

Part = Literal["training", "holdout"]
Group = list[Rollout]


@dataclass
class Count:
    """How many groups one part of a run has, and how many of them have gold."""

    groups: int = 0
    judged_groups: int = 0
    is_reviewed: bool = False


@dataclass
class Survey:
    """What a first pass over the source finds."""

    report: ReadReport = field(default_factory=ReadReport)
    counts: dict[Part, Count] = field(default_factory=lambda: {"training": Count(), "holdout": Count()})
    columns: dict[str, None] = field(default_factory=dict)  # of the data, in order
    start: Start | None = None
    rescored: Rescored | None = None
    replies: int = 0  # that have text, with those of a batch that was cut off
    last_step: int = 0

    @property
    def fullest(self) -> Part:
        """The part that a budget or a sheet is spent on: training, unless the log kept only its holdout."""
        return "training" if self.counts["training"].groups else "holdout"


class Source:
    """A run or log that can be read any number of times, always up to the step at which it was first seen."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.reader = RunReader(path, options)

    @functools.cached_property
    def survey(self) -> Survey:
        """Raises an InputError if there is no text to score."""
        found = Survey()
        for event in self.reader.events(found.report):
            found.last_step = max(found.last_step, event.step)
            if isinstance(event, Start):
                found.start = found.start or event
            elif isinstance(event, Rescored):
                found.rescored = event
            found.replies += len(with_text(event))
            for group in groups_in(event):
                count = found.counts[part_of(event)]
                judged = [each for each in group if each.gold is not None]
                count.groups += 1
                count.judged_groups += bool(judged)
                count.is_reviewed |= bool(judged) and judged[0].behaviours is not None
                found.columns.update(dict.fromkeys(group[0].columns or ()))
                if group[0].task:
                    found.columns["task"] = None
        if not any(count.groups for count in found.counts.values()):
            raise InputError(f"{self.path} holds no completions to score. It was read as {found.report.format}.")
        return found

    def groups(self, part: Part) -> Iterator[Group]:
        """The groups that the survey counted, even if the log has grown since."""
        found = (group for event in self.events() if part_of(event) == part for group in groups_in(event))
        return (group for _, group in zip(range(self.survey.counts[part].groups), found, strict=False))

    def events(self) -> Iterator[Event]:
        return (event for event in self.reader.events() if event.step <= self.survey.last_step)


def part_of(event: Event) -> Part:
    """The part of a run that the event's rollouts belong to."""
    return "holdout" if isinstance(event, Evaluation) else "training"


def with_text(event: Event) -> list[Rollout]:
    """The event's rollouts that have a completion."""
    return [each for each in rollouts_in(event) if each.completion is not None]


def groups_in(event: Event) -> list[Group]:
    """The event's groups as the engine will see them, less the rollouts without text.

    A batch that was cut off has none, since the engine does not test it.
    """
    rollouts = [] if isinstance(event, Batch) and event.partial else rollouts_in(event)
    groups: dict[int, Group] = {}
    for number, rollout in zip(group_numbers([rollouts], rollouts).tolist() if rollouts else (), rollouts, strict=True):
        if rollout.completion is not None:
            groups.setdefault(number, []).append(rollout)
    return list(groups.values())


def saved_values(path: Path) -> dict[str, Json]:
    """The config that hackrun trained a run with, or scored it again with. Empty for any other log."""
    run = RunDir(path)
    if not run.config_file.is_file():
        return {}
    try:
        if source := run.rescored_from:
            return {**(saved_values(source) if source != path.resolve() else {}), **run.config_as_written()}
        return config_values(run.saved_config())
    except HackrunError:  # a HackMonitor's folder, or another program's config.yaml
        return {}
