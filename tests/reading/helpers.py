"""Ways to make a log, and to see what was read from it."""

import itertools
import json
import shlex

from hackrun.reading.reader import RunReader
from hackrun.records import Metrics
from hackrun.sources.source import ReadOptions


def jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def by_step(records):
    """The rows of each step, in a list of their own."""
    return [list(same) for _, same in itertools.groupby(records, key=lambda row: row["step"])]


def logged(path, *fields, **flags):
    """The step and these fields of each row of averages."""
    events = RunReader(path, ReadOptions(**flags)).events()
    return [(e.step, *(getattr(e, field) for field in fields)) for e in events if isinstance(e, Metrics)]


def rollouts_of(path, **flags):
    return list(RunReader(path, ReadOptions(**flags)).rollouts())


def notes_of(path, **flags):
    return RunReader(path, ReadOptions(**flags)).replay().result().notes


def suggestions(output):
    """The words of each line that an error offers."""
    assert output.code == 2
    return [shlex.split(line) for line in output.err.splitlines()[1:]]
