"""Recognises a log by its content, and hands it to the importer that reads it."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hackrun.errors import InputError
from hackrun.records import Event, Row
from hackrun.store import files, log, tables
from hackrun.store.importers import console, metrics, rollouts
from hackrun.store.log import Reading
from hackrun.store.tables import find_column

_HEAD_LINES = 64
_CONSOLE_LINES = 200_000  # a console log can open with a great deal of start-up chatter
_TEXT_COLUMNS = ("completion", "output", "response", "prompt", "components", "scalar_reward", "group")

Rows = Callable[[], Iterable[Row | None]]


def log_files(path: Path) -> list[Path]:
    """The file itself, or the files of a folder that make up one log."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if not path.is_dir():
        return [path]
    for name in ("events.jsonl", "events.jsonl.gz"):
        if (path / name).exists():
            return [path / name]
    if (path / "manifest.json").exists() and (path / "config.yaml").exists():
        return []  # a run that ended before its first event
    dumps = [file for file in path.iterdir() if re.fullmatch(r"\d+\.jsonl(\.gz)?", file.name)]
    tabled = [*path.glob("completions_*.parquet"), *path.glob("completions/completions_*.parquet")]
    states = sorted([*path.glob("trainer_state.json"), *path.glob("checkpoint-*/trainer_state.json")], key=_number)
    if found := dumps or tabled or states[-1:] or list(path.glob("results.jsonl")):
        return sorted(found, key=_number)
    raise InputError(
        f"{path} holds no log that hackrun knows: events.jsonl, <step>.jsonl files, completions Parquet, "
        "trainer_state.json or results.jsonl. Name a file instead."
    )


def is_event_log(path: Path) -> bool:
    """Whether hackrun wrote this file. Only the start is read, so our own logs have no limit on a line's size."""
    if files.is_parquet(path):
        return False
    start = files.first_text(path).lstrip()
    return bool(re.match(rb'\{\s*("start":\s*\{\s*)?"event":\s*"start"', start))


def read(path: Path, reading: Reading) -> Iterator[Event]:
    paths = log_files(path)
    if not paths:
        return iter(())
    if is_event_log(paths[0]):
        if reading.proxy or reading.gold:
            raise InputError("--proxy and --gold are for other trainers' logs. hackrun's own says which is which.")
        reading.format = "hackrun's event log"
        return log.read_events(files.lines(paths[0], reading.progress, limit=None), reading)
    if files.is_parquet(paths[0]):
        return _from_table(
            lambda: (row for file in paths for row in tables.parquet_rows(file)), reading, path, "Parquet"
        )

    def lines(progress: files.Progress | None = None) -> Iterator[bytes]:
        return itertools.chain.from_iterable(files.lines(file, progress) for file in paths)

    def halved(size: int) -> None:
        """Progress through a file that is read twice."""
        if reading.progress:
            reading.progress(size // 2)

    head = list(itertools.islice(filter(bytes.strip, lines()), _HEAD_LINES))
    if not head:
        return iter(())
    rows = [row for line in head if line.lstrip().startswith(b"{") and (row := tables.json_row(line))]
    is_json = head[0].lstrip()[:1] in (b"{", b"[")
    if is_json and (len(head) == 1 or len(head[0].strip()) == 1 or not rows):
        document = tables.json_document(paths[0])
        if isinstance(document, dict) and isinstance(document.get("log_history"), list):
            reading.format = "TRL's trainer_state.json"
            history = [row if isinstance(row, dict) else None for row in document["log_history"]]
            return metrics.from_rows(lambda: history, reading, str(path)) if history else iter(())
        if isinstance(document, list):
            return _from_table(
                lambda: (row if isinstance(row, dict) else None for row in document), reading, path, "JSON"
            )
        if isinstance(document, dict):
            return _from_table(lambda: [document], reading, path, "JSON")
    if 2 * len(rows) >= len(head):
        if _holds_rollouts(rows, table=False) and (layout := rollouts.find_layout(rows, reading)):
            return rollouts.batches(rollouts.from_json_lines(lines(reading.progress), layout, reading), reading)
        reading.format = "metrics in JSON lines"
        return metrics.from_rows(lambda: map(tables.json_row, filter(bytes.strip, lines(halved))), reading, str(path))
    if head[0].lstrip().startswith(b'{"') and len(head) == 1 and not head[0].endswith(b"\n"):
        reading.skipped += 1  # the writer died in its first line
        return iter(())
    if label := console.find_format(itertools.islice(lines(), _CONSOLE_LINES)):
        reading.format = label
        parse = console.verl_rows if label == console.VERL else console.trl_rows
        return metrics.from_rows(lambda: parse(lines(halved)), reading, str(path))
    if len(head) == 1 and re.search(rb"(?i)^(?=.*[,;\t]).*(reward|score)", head[0][:10_000]):
        return iter(())  # a header and no rows
    if is_json and b"," not in head[0]:
        raise InputError(f"{path} starts like JSON but is not valid JSON. Was it cut off?")
    return _from_table(lambda: tables.csv_rows(paths[0], halved), reading, path, "CSV")


def _from_table(rows: Rows, reading: Reading, path: Path, kind: str) -> Iterator[Event]:
    first = list(itertools.islice(rows(), _HEAD_LINES))
    head = list(filter(None, first))
    if not head:
        if kind == "CSV" or first:
            raise InputError(f"{path} is not a training log in any format that hackrun knows (see docs/formats.md).")
        return iter(())
    if _holds_rollouts(head, table=kind != "JSON") and (layout := rollouts.find_layout(head, reading)):
        return rollouts.batches(rollouts.from_rows(rows(), layout, reading), reading)
    reading.format = f"metrics in {kind}"
    return metrics.from_rows(rows, reading, str(path))


def _holds_rollouts(head: list[Row], table: bool) -> bool:
    """Whether a row is one completion, and not one step's averages."""
    names = list(dict.fromkeys(str(key) for row in head for key in row))
    if any(find_column(name, names) for name in _TEXT_COLUMNS):
        return True
    step = find_column("step", names)
    if step and len({str(row.get(step)) for row in head}) * 3 <= len(head):
        return True
    reward = find_column("reward", names)
    every_row = reward is not None and all(reward in row for row in head)
    return every_row and not table and not any(map(metrics.is_trainer_metric, names))


def _number(path: Path) -> int:
    digits = re.findall(r"\d+", path.parent.name if path.name == "trainer_state.json" else path.name)
    return int(digits[-1]) if digits else 0
