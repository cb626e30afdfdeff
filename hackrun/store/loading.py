"""`load_run` and `read_jsonl`: a run or a log, for analysis in Python."""

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from hackrun.records import HistoryEntry, Row
from hackrun.store import rows
from hackrun.store.log import Reading
from hackrun.store.replay import replay

if TYPE_CHECKING:
    import pandas as pd


class Run:
    """`verdict`, `summary` as in summary.json, and pandas frames that are read when first asked for."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self._path, self._reading = path, reading
        self._result = replay(path, reading=reading).result()
        self.verdict: str = self._result.verdict
        self.summary: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self._result))

    def __repr__(self) -> str:
        return f"<Run {self._path}: {self.verdict}>"

    @functools.cached_property
    def rollouts(self) -> "pd.DataFrame":
        """One row for each training rollout."""
        return _frame(rows.rollout_rows(self._path, self._reading), ["step", "prompt", "completion", "reward", "gold"])

    @functools.cached_property
    def evaluations(self) -> "pd.DataFrame":
        """One row for each holdout evaluation."""
        return _frame(rows.history_rows(self._result), HistoryEntry.__struct_fields__)

    @functools.cached_property
    def holdout(self) -> "pd.DataFrame":
        """One row for each holdout sample."""
        return _frame(rows.holdout_rows(self._path, self._reading), ["step", "prompt", "completion", "reward", "gold"])

    @functools.cached_property
    def alarms(self) -> "pd.DataFrame":
        return _frame(rows.alarm_rows(self._result), rows.ALARM_COLUMNS)


def load_run(path: str | os.PathLike[str], *, proxy: str | None = None, gold: str | None = None) -> Run:
    """Replay a run directory, or any log that `hackrun audit` reads."""
    return Run(Path(path), Reading(proxy, gold))


@dataclass(frozen=True, slots=True)
class RolloutRecord:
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
        for rollout in rows.rollouts(Path(path), Reading())
    ]


def _frame(records: Iterable[Row], columns_if_empty: Iterable[str]) -> "pd.DataFrame":
    import pandas as pd

    listed = list(records)
    return pd.DataFrame(listed) if listed else pd.DataFrame(columns=list(columns_if_empty))
