"""The ways in which a rescore gives gold: from a judge, or from a sheet."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from hackrun.ancestry import GoldSample
from hackrun.config import GoldConfig
from hackrun.errors import InputError
from hackrun.judges.judging import NO_ANSWER, Judgement
from hackrun.records import Event, Metrics, Rollout, Row, rollouts_in
from hackrun.rescoring.budget import choose, sample_of
from hackrun.rescoring.examples import Examples
from hackrun.rescoring.paying import Estimate, PayingJudge
from hackrun.rescoring.sheet import read_labels, sheet_id
from hackrun.rescoring.source import Part, Source, groups_in, part_of, with_text

_PARTS: tuple[Part, ...] = ("training", "holdout")
_JUDGED_SHARE_TO_CHECK = 0.5  # of the labelled replies; with fewer judged, the labels are the gold


class NewGold(Protocol):
    """Puts gold on a source's rollouts."""

    replaces_the_old: bool  # or else it only checks the source's own
    sample: GoldSample | None  # where it covers only some replies
    note: str  # says where it came from

    def given_to(self, events: Iterator[Event]) -> Iterator[Event]: ...


class NoGold:
    """`gold=none`: takes the source's gold away."""

    replaces_the_old = True
    note = "The source's gold was left out."
    sample: GoldSample | None = None

    def given_to(self, events: Iterator[Event]) -> Iterator[Event]:
        return map(_without_gold, events)


class JudgedGold:
    """A judge's scores for the groups that the budget covers. `pay` gets them, and `given_to` only looks them up."""

    replaces_the_old = True

    def __init__(self, source: Source, config: GoldConfig, judge: PayingJudge, examples: Examples) -> None:
        self._source, self._judge, self._examples = source, judge, examples
        self._choice = choice = choose(source, config, lambda rollout: judge.key(examples.for_judge(rollout)))
        self.sample = choice.sample if choice else None
        counts = source.survey.counts
        self.note = f"Gold is from gold={config.kind}, for all {source.survey.replies:,} replies."
        if choice and choice.positions:
            self.note = (
                f"Gold is from gold={config.kind}, for {choice.sample.replies:,} replies: "
                f"{len(choice.positions):,} of the {counts[choice.part].groups:,} {choice.part} groups, evenly spread."
            )

    def estimate(self) -> Estimate:
        return self._judge.estimate(self._rows())

    def pay(self, advance: Callable[[int], None]) -> None:
        self._judge.pay_for(self._rows(), advance)

    def given_to(self, events: Iterator[Event]) -> Iterator[Event]:
        for event, chosen in self._with_chosen(map(_without_gold, events)):
            for rollout in chosen:
                self._judge.judgement(self._examples.for_judge(rollout)).give_to(rollout)
            yield event

    def _rows(self) -> Iterator[Row]:
        chosen = itertools.chain.from_iterable(each for _, each in self._with_chosen(self._source.events()))
        return map(self._examples.for_judge, chosen)

    def _with_chosen(self, events: Iterator[Event]) -> Iterator[tuple[Event, list[Rollout]]]:
        positions, choice = itertools.count(), self._choice
        for event in events:
            if choice is None or choice.positions is None:
                yield event, with_text(event)
                continue
            groups = groups_in(event) if part_of(event) == choice.part else []
            yield event, [each for group in groups if next(positions) in choice.positions for each in group]


class LabelledGold:
    """Labels of replies that a judge has scored check that judge. Any others are the gold."""

    def __init__(self, source: Source, path: Path, has_a_judge: bool) -> None:
        on_the_sheet = read_labels(path)
        unmatched = {name: label for name, label in on_the_sheet.items() if label is not None}
        passed_over = len(on_the_sheet) - len(unmatched)
        found: dict[Part, list[Rollout]] = {part: [] for part in _PARTS}
        for event in source.events():
            for rollout in itertools.chain.from_iterable(groups_in(event)):
                # An export's own ids are taken too, so that any table of rollouts can be labelled.
                rollout.label = unmatched.pop(sheet_id(rollout), unmatched.pop(rollout.id or "", None))
                if rollout.label is not None:
                    found[part_of(event)].append(rollout)
        if unmatched:
            raise InputError(
                f"{len(unmatched)} labelled ids in {path}, such as {next(iter(unmatched))}, are not in {source.path}. "
                "Was the sheet drawn from this log, and read with the same flags?"
            )
        if all(found.values()):
            raise InputError(f"{path} labels both training rollouts and holdout samples. Keep it to one of the two.")
        labelled = found["training"] or found["holdout"]
        self._labels = {each.id: each.label for each in labelled}
        judged_share = sum(each.gold is not None for each in labelled) / len(labelled)
        self.replaces_the_old = not (has_a_judge and judged_share >= _JUDGED_SHARE_TO_CHECK)
        self.sample = sample_of([each.step for each in labelled], len(labelled)) if self.replaces_the_old else None
        use = "are the gold" if self.replaces_the_old else "check the run's own gold"
        self.note = f"{len(labelled):,} labels from {path.name} {use}."
        if passed_over:
            self.note += f" {passed_over:,} rows of it have none."

    def given_to(self, events: Iterator[Event]) -> Iterator[Event]:
        for event in map(_without_gold, events) if self.replaces_the_old else events:
            for rollout in rollouts_in(event):
                label = self._labels.get(rollout.id)
                if self.replaces_the_old:
                    Judgement(label).give_to(rollout)
                else:
                    rollout.label = label
            yield event


def _without_gold(event: Event) -> Event:
    for rollout in rollouts_in(event):
        if rollout.gold is not None or rollout.gold_error:
            NO_ANSWER.give_to(rollout)
        rollout.label = None
    return replace(event, gold=None) if isinstance(event, Metrics) else event
