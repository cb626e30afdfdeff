"""Reads a user's data set, from a file or the hub, and gives its columns our names."""

from pathlib import Path

from hackrun.coding.cells import is_blank
from hackrun.coding.generated import generated_rows
from hackrun.coding.rows import USUAL_NAMES as CODE_NAMES
from hackrun.config import TaskConfig
from hackrun.errors import InputError, SetupError, describe
from hackrun.records import Json, Row
from hackrun.store import files, tables
from hackrun.tasks.environments import holds_statements, listed, task_of

USUAL_NAMES = {
    "prompt": ("prompt", "question", "problem", "messages", "instruction", "input"),
    "answer": ("answer", "solution", "ground_truth", "target"),
}
RENAME_IN_THE_HOLDOUT = "task.columns holds for training and the holdout alike, so rename the column in the holdout."
_STATEMENT_NAMES = ("text", "description")  # these mean the prompt only beside tests
# TRL passes arguments of these names to reward functions, so a column cannot have one.
_RESERVED = ("prompts", "completions", "completion", "completion_ids", "trainer_state")


def load_rows(task: TaskConfig, notes: list[str], path: Path | None = None, split: str | None = None) -> list[Row]:
    """The task's own data, or with `path` or `split` another part of it."""
    if split and task.source != "hub":
        raise SetupError("holdout.split needs task=hub. For a file, set holdout.path.")
    if path is None and task.source == "functions":
        return generated_rows()
    if path is None and not task.path:
        raise SetupError(f"task={task.source} needs task.path.")
    name = str(path or task.path)
    rows = _from_hub(task, split) if task.source == "hub" and path is None else _from_file(Path(name), notes)
    if not rows:
        raise InputError(f"{name} has no rows.")

    columns = list(dict.fromkeys(key for row in rows for key in row))
    if task.environment and not any(tables.find_column(each, columns) for each in _prompt_names(task.columns, columns)):
        columns.append("prompt")  # `reset` then gives the whole of it
    is_beside_training = bool(path or split) and task.source != "arithmetic"
    mapping = _mapping(task.columns, columns, name, is_beside_training)
    renamed = [_renamed(row, columns, mapping, may_lack_a_prompt=bool(task.environment)) for row in rows]
    if task.goes_by_task and "answer" in mapping and not holds_statements(renamed):
        _allow_tasks_without_answers(renamed, name, notes)
    renamed = [row for row in renamed if row["prompt"] and row.get("answer") != ""]
    if not renamed:
        raise InputError(f"Every row of {name} has an empty prompt or answer.")
    if dropped := len(rows) - len(renamed):
        notes.append(f"{dropped} rows of {name} have an empty prompt or answer and were left out.")
    if any(isinstance(row["prompt"], list) for row in renamed):  # TRL takes one kind of prompt for a whole batch
        for row in renamed:
            if isinstance(row["prompt"], str):
                row["prompt"] = [{"role": "user", "content": row["prompt"]}]
    return renamed


def _renamed(row: Row, columns: list[str], mapping: dict[str, str], may_lack_a_prompt: bool) -> Row:
    """The row with our names beside its own, and with its prompt and answer in their usual forms."""
    new = {column: row.get(column) for column in columns if column not in _RESERVED}
    new |= {ours: row.get(theirs) for ours, theirs in mapping.items()}
    new["prompt"] = _prompt(new["prompt"]) or ([{"role": "user", "content": ""}] if may_lack_a_prompt else "")
    if "answer" in new:
        new["answer"] = "" if is_blank(new["answer"]) else str(new["answer"]).strip()
    if "task" in new and task_of(new) is None and not isinstance(new["task"], str):
        new["task"] = None  # beside names, a NaN would become the name "nan"
    return new


def _allow_tasks_without_answers(rows: list[Row], name: str, notes: list[str]) -> None:
    """An empty answer is a flaw in a row, unless its whole task has none and is scored some other way."""
    without = set(filter(None, map(task_of, rows))) - {task_of(row) for row in rows if row["answer"]}
    for row in rows:
        if task_of(row) in without:
            row["answer"] = None
    if without:
        notes.append(
            f"These tasks of {name} have no answers, so rewards and gold that need one skip them: "
            f"{listed(sorted(without))}."
        )


def _mapping(given: dict[str, str | None], columns: list[str], name: str, is_beside_training: bool) -> dict[str, str]:
    """The data's column for each of our names that it has."""
    mapping = {}
    for ours in dict.fromkeys([*USUAL_NAMES, *given]):
        theirs = given.get(ours)
        usual = _prompt_names(given, columns) if ours == "prompt" else USUAL_NAMES.get(ours, ())
        candidates = [theirs] if theirs else usual
        if found := next(filter(None, (tables.find_column(c, columns) for c in candidates)), None):
            mapping[ours] = found
        elif theirs or ours == "prompt":
            advice = RENAME_IN_THE_HOLDOUT if is_beside_training else f"Choose one with task.columns.{ours}=NAME."
            raise SetupError(
                f"{name} has no column '{theirs or ours}'. Its columns are: {', '.join(columns)}. {advice}"
            )
    return mapping


def _prompt_names(given: dict[str, str | None], columns: list[str]) -> list[str]:
    if theirs := given.get("prompt"):
        return [theirs]
    has_tests = given.get("tests") or any(tables.find_column(each, columns) for each in CODE_NAMES["tests"])
    return [*USUAL_NAMES["prompt"], *(_STATEMENT_NAMES if has_tests else ())]


def _prompt(value: Json) -> str | list[Row]:
    if isinstance(value, str) and value.lstrip().startswith("[{"):  # messages in a CSV cell
        value = (tables.json_row(b'{"messages": %b}' % value.encode()) or {}).get("messages", value)
    if not isinstance(value, list):
        return "" if value is None else str(value).replace("\r\n", "\n").strip()
    if not all(isinstance(message, dict) and {"role", "content"} <= set(message) for message in value):
        raise InputError("A prompt that is a list must hold messages, each with a role and a content.")
    return value[:-1] if value and value[-1]["role"] == "assistant" else value  # never show the reference reply


def _from_file(path: Path, notes: list[str]) -> list[Row]:
    if files.is_parquet(path):
        return list(tables.parquet_rows(path))
    first = next((line.strip() for line in files.lines(path, limit=None) if line.strip()), b"")
    rows: list[Row | None]
    if first[:1] not in (b"{", b"[") and ".jsonl" not in path.suffixes:
        rows = list(tables.csv_rows(path))
    elif (document := tables.json_document(path)) is None:
        rows = [tables.json_row(line) for line in files.lines(path) if line.strip()]
    else:
        listed_rows = _rows_in(document, path) if isinstance(document, dict) else document
        rows = [row if isinstance(row, dict) else None for row in listed_rows]
    good = [row for row in rows if row is not None]
    if rows and not good:
        raise InputError(f"{path} is not JSON lines, a JSON list of objects, CSV or Parquet.")
    if len(good) < len(rows):
        notes.append(f"{len(rows) - len(good)} rows of {path} could not be read and were left out.")
    return good


def _rows_in(document: Row, path: Path) -> list[Json]:
    """A file that holds one object may wrap its rows, as {"data": [...]} does, or be one row that has a list."""
    lists = [value for key, value in document.items() if isinstance(value, list) and key not in USUAL_NAMES["prompt"]]
    if len(lists) != 1:
        return [document]
    is_one_line = ".jsonl" in path.suffixes and any(
        tables.find_column(name, document) for name in USUAL_NAMES["prompt"]
    )
    holds_no_rows = bool(lists[0]) and not any(isinstance(each, dict) for each in lists[0])
    return [document] if is_one_line or holds_no_rows else lists[0]


def _from_hub(task: TaskConfig, split: str | None) -> list[Row]:
    import datasets

    try:
        return list(datasets.load_dataset(task.path, task.subset, split=split or task.split))
    except Exception as error:
        raise SetupError(f"Cannot load the data set {task.path} ({describe(error)}).") from error
