"""One rescore of one log, by a labeller or a judge that looks the truth up."""

import contextlib
import random
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from hackrun.config import GoldConfig, RunConfig
from hackrun.records import Event, Rollout, Row, rollouts_in
from hackrun.rescoring import sheet
from hackrun.rescoring.ledger import Ledger
from hackrun.rescoring.rescore import Request, Rescore
from hackrun.rescoring.source import Source
from hackrun.results import Result
from hackrun.sources.source import ReadOptions
from hackrun.store.export import write_rows
from hackrun.store.rundir import RunDir
from hackrun.store.writer import EventWriter

Truth = dict[tuple[str, str], float | None]  # by prompt and reply

LABELS, CALLS, ERROR_RATE = 100, 500, 0.15
_grades: Truth = {}


def key_of(rollout: Rollout) -> tuple[str, str]:
    return rollout.prompt or "", rollout.completion or ""


@contextlib.contextmanager
def logged(events: Iterable[Event]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.closing(EventWriter(log := Path(folder) / "log.jsonl")) as writer:
            for event in events:
                writer.write(event)
        yield log


def with_gold_moved_to(truth: Truth, events: Iterable[Event]) -> Iterator[Event]:
    for event in events:
        for rollout in rollouts_in(event):
            truth[key_of(rollout)], rollout.gold, rollout.gold_error = rollout.gold, None, None
        yield event


def labelled(log: Path, truth: Truth, seed: int) -> Result:
    source, path = Source(log, ReadOptions()), log.with_name("labels.csv")
    drawn = sheet.draw(source, LABELS, seed).rollouts
    write_rows(path, lambda: [{"id": sheet.sheet_id(each), "label": truth[key_of(each)]} for each in drawn])
    return _rescored(source, GoldConfig(kind="labels", path=str(path)))


def judged(log: Path, truth: Truth, seed: int) -> Result:
    """Like a model, the judge makes the same mistake whenever it meets the same transcript."""
    rng = random.Random(seed)
    _grades.clear()
    _grades.update(
        {key: 1 - gold if gold is not None and rng.random() < ERROR_RATE else gold for key, gold in truth.items()}
    )
    return _rescored(Source(log, ReadOptions()), GoldConfig(kind="custom", fn=f"{__name__}:judge", max_calls=CALLS))


def judge(row: Row) -> float | None:
    return _grades[row["prompt"], row["final_text"]]


def _rescored(source: Source, gold: GoldConfig) -> Result:
    config = RunConfig(gold=gold)
    config.task.chat = False
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Ledger()) as ledger:
        ledger.open(Path(folder) / "judgements")
        job = Rescore(source, Request(config, True, False, {}, knows_the_model=False), ledger)
        job.pay(lambda count: None)
        replay = job.write(RunDir(Path(folder)))
        assert not replay.engine.failed, replay.engine.failed
        return replay.result()
