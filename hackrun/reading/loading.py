"""`load_run` and `read_jsonl`: a run or a log, for analysis in Python."""

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hackrun.ancestry import HistoryEntry
from hackrun.reading import rows
from hackrun.reading.reader import RunReader
from hackrun.records import Json, Rollout, Row
from hackrun.sources.source import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS_WITHOUT_ROLLOUTS = ("step", "prompt", "completion", "reward", "gold", "id", "task")


class Run:
    """`verdict`, `summary` as in summary.json, and pandas frames that are read when first asked for."""

    def __init__(self, reader: RunReader) -> None:
        self._reader = reader
        self._result = reader.replay().result()
        self.verdict: str = self._result.verdict
        self.summary: dict[str, Json] = msgspec.json.decode(msgspec.json.encode(self._result))

    def __repr__(self) -> str:
        return f"<Run {self._reader.path}: {self.verdict}>"

    @functools.cached_property
    def rollouts(self) -> "pd.DataFrame":
        """One row for each training rollout."""
        return _rollout_frame(list(self._reader.rollouts()))

    @functools.cached_property
    def evaluations(self) -> "pd.DataFrame":
        """One row for each holdout evaluation."""
        return _frame(rows.history_rows(self._result), HistoryEntry.__struct_fields__)

    @functools.cached_property
    def holdout(self) -> "pd.DataFrame":
        """One row for each holdout sample."""
        return _rollout_frame(list(rows.holdout_samples(self._reader)))

    @functools.cached_property
    def alarms(self) -> "pd.DataFrame":
        """One row for each alarm."""
        return _frame(rows.alarm_rows(self._result), rows.ALARM_COLUMNS)


def load_run(
    path: str | os.PathLike[str],
    *,
    proxy: str | None = None,
    gold: str | None = None,
    format: str | None = None,
    run: str | int | None = None,
) -> Run:
    """Replay a run directory, or any log that `hackrun audit` reads. The arguments are that command's flags."""
    return Run(RunReader(Path(path), ReadOptions(proxy, gold, format, None if run is None else str(run))))


@dataclass(frozen=True, slots=True)
class RolloutRecord:
    """One rollout, under the names that rewardspy gives its fields."""

    step: int
    scalar_reward: float  # NaN where the reward was missing
    components: dict[str, float | None]
    input_length: int
    output_length: int


def read_jsonl(path: str | os.PathLike[str]) -> list[RolloutRecord]:
    """The rollouts of a watch log, or of any other rollout log. Lengths are in characters."""
    return [
        RolloutRecord(
            rollout.step,
            float("nan") if rollout.reward is None else rollout.reward,
            rollout.components or {},
            rollout.prompt_length or len(rollout.prompt or ""),
            rollout.characters or 0,
        )
        for rollout in RunReader(Path(path)).rollouts()
    ]


def _rollout_frame(rollouts: list[Rollout]) -> "pd.DataFrame":
    if not rollouts:
        return _frame([], _COLUMNS_WITHOUT_ROLLOUTS)
    with_messages = any(map(rows.has_turns, rollouts))
    frame = _frame((rows.rollout_row(rollout, with_messages) for rollout in rollouts), ())
    return frame[rows.in_column_order(frame.columns)]


def _frame(records: Iterable[Row], columns_if_empty: Iterable[str]) -> "pd.DataFrame":
    import pandas as pd

    listed = list(records)
    return pd.DataFrame(listed) if listed else pd.DataFrame(columns=list(columns_if_empty))
