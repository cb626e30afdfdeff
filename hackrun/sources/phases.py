"""Tells an evaluation's rows from training's, where one file holds both and a column says which is which."""

import functools
from collections.abc import Iterable

from hackrun.records import Row
from hackrun.sources import metric_names
from hackrun.sources.metric_names import short_name

_NAMED_PHASES = ("split", "phase", "mode", "stage")
_KINDS_OF_ROW = ("type", "event", "kind")  # beside a rollout, these may describe its prompt instead
_FLAGS = ("is_eval", "is_val", "is_validation", "is_test", "eval", "validation")
COLUMNS = (*_NAMED_PHASES, *_KINDS_OF_ROW, *_FLAGS)
_TRAINING_WORDS = frozenset(["train", "training", "rollout", "rollouts"])
_NO_SETS_NAME = frozenset([*metric_names.EVAL_WORDS, "set", "step", "end", "result", "results", "metrics", "true"])


def evaluation_in(row: Row, columns: Iterable[str] = COLUMNS) -> str | None:
    """A prefix for the names of an evaluation's scores, such as `eval/ood/`. None for a row of training."""
    for column in columns:
        cell = row.get(column)
        if cell is True or isinstance(cell, str):
            prefix = _prefix(str(cell), column in _FLAGS)
            if prefix:
                return prefix
    return None


def columns_that_tell(names: list[str], rows: Iterable[Row]) -> list[str]:
    """The columns that mark some rollouts as training. A data set's own `split` may say `test` on every row."""
    present = [column for column in COLUMNS if column in names]
    if not present:
        return []
    for row in rows:
        if telling := [column for column in present if _says_training(row, column)]:
            return telling
    return []


def _says_training(row: Row, column: str) -> bool:
    if column in _KINDS_OF_ROW and column in row:
        return not _TRAINING_WORDS.isdisjoint(metric_names.words(short_name(str(row[column]))))
    return evaluation_in(row, [column]) is None


@functools.lru_cache(maxsize=256)
def _prefix(said: str, is_a_flag: bool) -> str | None:
    name = short_name(said)
    if not (name == "true" if is_a_flag else metric_names.is_of_evaluation(name)):
        return None
    own_words = [word for word in metric_names.words(name) if word not in _NO_SETS_NAME]
    return "/".join(["eval", *own_words, ""])
