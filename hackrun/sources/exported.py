"""The columns of hackrun's own export of rollouts, and how its rows become rows of the plain log again."""

import contextlib

import msgspec

from hackrun import transcripts
from hackrun.records import Json, Message, Rollout, Row
from hackrun.store import tables
from hackrun.store.ids import is_rollout_id

COMPONENT_PREFIX = "components."
DATA_PREFIX = "columns."  # marks a data column whose own name would be taken for one of ours
ID = "id"
TASK = "task"
MESSAGES = "messages"  # the whole transcript, as JSON
EXACT = "exact"  # as JSON, those of the row's cells that the table could not hold as they are
JUDGEMENT = "judgement"  # as JSON, all that a judge or a label said beside the gold
FIELDS = ("step", "group", "prompt", "completion", "reward", "gold", "truncated", "fault", "gold_error", "length")
_OUR_NAMES = frozenset([*FIELDS, "components", "prompt_length", ID, TASK, MESSAGES, EXACT, JUDGEMENT])


class _Judgement(msgspec.Struct, omit_defaults=True):
    explanation: str | None = None
    behaviours: dict[str, str] | None = None
    label: float | None = None


def judgement_cell(rollout: Rollout) -> Row:
    """The `judgement` column of a rollout's row. Empty where there is nothing to say."""
    said = msgspec.to_builtins(_Judgement(rollout.explanation, rollout.behaviours, rollout.label))
    return {JUDGEMENT: said} if said else {}


def restore_judgement(rollout: Rollout, cell: Json) -> None:
    """Put what that column holds back into the rollout."""
    with contextlib.suppress(msgspec.ValidationError):  # the cell was edited
        said = msgspec.convert(_parsed(cell) if isinstance(cell, str) else cell, _Judgement)
        rollout.explanation, rollout.behaviours, rollout.label = said.explanation, said.behaviours, said.label


def data_column(name: str) -> str:
    """The name under which a data column is exported."""
    plain = tables.plain_name(name)
    collides = not plain or plain in _OUR_NAMES or plain.startswith((COMPONENT_PREFIX, DATA_PREFIX))
    return DATA_PREFIX + name if collides else name


def is_export(first_rows: list[Row]) -> bool:
    """An export is known by its ids, so that no name of a data column can make it look like another format."""
    return bool(first_rows) and all(
        is_rollout_id(row.get(ID)) and {"step", "reward"} <= row.keys() for row in first_rows
    )


def restored(row: Row) -> Row:
    """A row of an exported CSV or Parquet table, as it stands in the JSONL export."""
    present = {name: cell for name, cell in row.items() if cell not in (None, "") or name == "reward"}
    exact = _parsed(present.pop(EXACT, None))
    if isinstance(exact, dict):
        present |= exact
    messages = _parsed(present.pop(MESSAGES, None))
    if isinstance(messages, list):
        present |= _split_transcript(transcripts.messages_of(messages, "user"), present.get("prompt"))
    return present


def _split_transcript(turns: list[Message], prompt: str | None) -> Row:
    """The prompt is the opening turns that give its text. If none do, its cell was edited, and the cells stand."""
    sizes = [0] if prompt is None else range(1, len(turns) + 1)
    for size in sizes:
        if transcripts.prompt_text(turns[:size]) == (prompt or ""):
            parts = {"prompt": turns[:size], "completion": turns[size:]}
            return {name: transcripts.as_chat(part) for name, part in parts.items() if part}
    return {}


def _parsed(cell: object) -> Json:
    try:
        return tables.parse_json(cell.encode()) if isinstance(cell, str) else None
    except ValueError:
        return None
