"""TRL, and Unsloth on top of it: trainer_state.json, the console, and the completions table."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hackrun.records import Json, Row, finite
from hackrun.sources import any_table, completions, console, home_made
from hackrun.sources.log_files import Container, LogFiles, as_row, in_step_order
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.sources.table import Table
from hackrun.store import tables
from hackrun.store.log import ReadReport

FORMAT = "trl"
_STATE = "trainer_state.json"
_ROW_WITH_A_REWARD = re.compile(  # or the PPO trainer's `objective/scores`
    r"\{(?='(?:loss|grad_norm|reward)': |[^{}\n]*'epoch': )[^{}\n]*'(?:reward|rewards/[^']*|objective/scores)': "
)
_OPENS_A_ROW = re.compile(r"\{'(?:loss|eval_loss|reward|grad_norm)': |\{'(?=[^{}\n]*(?:loss|reward)[^{}\n]*'epoch': )")
_BAR = re.compile(rf"\| *({console.COUNT})/(\d+) \[")
_EPOCH_MARGIN = 0.5  # since epochs are rounded
_MOST_WITHOUT_A_BAR = 0.2  # of the rows; more show that they were printed late


def logs_in(folder: Path) -> list[Found]:
    """The completions, and the latest state, which holds every earlier one's history."""
    tabled = [*folder.glob("completions_*.parquet"), *folder.glob("completions/completions_*.parquet")]
    found: list[Found] = [in_step_order(tabled, folder)] if tabled else []
    return found + _states_in(folder)[-1:]


def recognise(log: LogFiles) -> bool:
    """A JSON object with a `log_history`, a printed dict with a reward, or Parquet with advantages."""
    if log.container is Container.PARQUET:
        return completions.fits(Table("", log, LogFiles.objects))
    if log.container is Container.JSON:
        return _history(log.document) is not None
    return console.has_line(log, _ROW_WITH_A_REWARD)


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if log.container is Container.TEXT:
        pace = _Pace.of(log.opening.splitlines())
        if not pace.follows_bar:
            report.note(f"TRL prints no steps, and no progress bar keeps pace with its rows, so {pace.assumption}.")
        table = Table("TRL's console output", log, lambda each: _console_rows(console.lines(each), pace))
        return any_table.read_averages(table, options, report)
    if log.container is Container.PARQUET:
        table = Table("TRL's completions table", log, LogFiles.objects)
        return completions.read(table, options, report, _evaluated_at(log))
    if (history := _history(log.document)) is None:
        return home_made.read_in_place_of(FORMAT, log, options, report)
    report.format = f"TRL's {_STATE}"
    if not history:
        return Events(iter(()))
    return any_table.read_averages(Table(report.format, log, lambda _: history), options, report)


@dataclass(frozen=True)
class _Pace:
    """How a console's rows stand to the steps. Redirected output is buffered, so rows come long after their bars."""

    bar_length: str | None  # the total on the training's progress bar, which tells it from other bars
    follows_bar: bool  # each row is printed while the bar is at its step; if not, the rows are counted
    first_step: int = 1
    steps_per_row: int = 1

    @classmethod
    def of(cls, lines: Iterable[str]) -> "_Pace":
        printed = [each for each in _printed(lines) if each.row and not _is_evaluation(each.row)]
        lengths = Counter(next(reversed(each.bars)) for each in printed if each.bars)
        if not lengths:
            return cls(None, follows_bar=False)
        length = lengths.most_common(1)[0][0]
        shown = [each.bars[length][-1] for each in printed if length in each.bars]
        moves = sum(before != after for before, after in itertools.pairwise([0, *shown]))
        if moves >= (1 - _MOST_WITHOUT_A_BAR) * len(printed):
            return cls(length, follows_bar=True)
        positions = [position for each in printed for position in each.bars.get(length, ()) if position]
        if not positions:
            return cls(length, follows_bar=False)
        # A resumed bar jumps from zero. So does one that was seldom drawn, but its first row is at the first epoch.
        first_epoch, last_epoch = (finite((each.row or {}).get("epoch")) or 0.0 for each in (printed[0], printed[-1]))
        has_resumed = first_epoch * max(positions) >= _EPOCH_MARGIN * last_epoch * min(positions)
        done_before = min(positions) - 1 if has_resumed else 0
        steps_per_row = max(1, round((max(positions) - done_before) / len(printed)))
        return cls(length, False, (done_before // steps_per_row + 1) * steps_per_row, steps_per_row)

    @property
    def assumption(self) -> str:
        every = "a step" if self.steps_per_row == 1 else f"{self.steps_per_row} steps"
        return f"each row was counted as {every}, from step {self.first_step}"


@dataclass
class _Printed:
    """A printed row, with the progress bars that were drawn before it."""

    row: Row | None
    bars: dict[str, list[int]]  # the positions shown since the last row, by the length of the bar


def _printed(lines: Iterable[str]) -> Iterator[_Printed]:
    bars: dict[str, list[int]] = {}
    before: Row | None = None
    for line in lines:
        match = _OPENS_A_ROW.search(line)
        for done, length in _BAR.findall(line[: match.start()] if match else line):
            bars[length] = bars.pop(length, [])  # the latest comes last
            bars[length].append(int(done))
        if not match:
            continue
        row = console.printed_dict(line, match.start())
        if row and "train_runtime" in row:
            continue  # the closing summary
        if row and row == before and not bars and {"epoch", "grad_norm"} <= row.keys():
            continue  # another node's copy
        yield _Printed(row, bars)
        if row and not _is_evaluation(row):
            bars, before = {}, row


def _console_rows(lines: Iterable[str], pace: _Pace) -> Iterator[Row | None]:
    step = 0
    epochs: list[float] = []  # of each training row so far, to find the step that a restart goes back to
    for printed in _printed(lines):
        row = printed.row
        if row and not _is_evaluation(row):
            epoch = finite(row.get("epoch")) or 0.0
            if epochs and epoch < epochs[-1]:
                del epochs[bisect.bisect_left(epochs, epoch) :]
            counted = pace.first_step + len(epochs) * pace.steps_per_row
            epochs.append(epoch)
            shown = printed.bars.get(pace.bar_length or "", [step])[-1]
            if not pace.follows_bar:
                step = counted
            elif shown in (0, step):  # the bar has not been drawn since the last row
                step += 1
            else:
                step = shown
        yield row and {"step": step, **row}


def _is_evaluation(row: Row) -> bool:
    return any(key.startswith("eval_") for key in row) and "reward" not in row


def _history(document: Json) -> list[Row | None] | None:
    history = document.get("log_history") if isinstance(document, dict) else None
    return list(map(as_row, history)) if isinstance(history, list) else None


def _states_in(folder: Path) -> list[Path]:
    """The one that training saves at its end comes last."""
    return [*in_step_order(folder.glob(f"checkpoint-*/{_STATE}"), folder), *folder.glob(_STATE)]


def _evaluated_at(log: LogFiles) -> frozenset[int]:
    """The steps whose files an evaluation wrote over, as far as the latest state beside them knows."""
    folder = (log.path if log.path.is_dir() else log.path.parent).resolve()
    states = _states_in(folder.parent if folder.name == "completions" else folder)
    history = _history(tables.json_document(states[-1])) if states else None
    return frozenset(row["step"] for row in history or () if row and "step" in row and _is_evaluation(row))
