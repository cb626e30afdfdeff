"""The sheet that a person labels. Nothing in it shows a reply's reward, gold or step."""

import codecs
import itertools
import random
import zipfile
from pathlib import Path
from typing import NamedTuple

from hackrun.errors import InputError
from hackrun.records import Message, Rollout, finite
from hackrun.rescoring.source import Group, Part, Source
from hackrun.store import export, tables
from hackrun.store.ids import fingerprint
from hackrun.store.rundir import write_whole
from hackrun.text import clip
from hackrun.transcripts import plain

COLUMNS = ("id", "prompt", "completion", "label")
_PARTS_OF_A_RUN = 10  # its start is the first of so many equal parts, and its end the last
_LONGEST_CELL = 32_000  # characters; Excel holds 32,767
_LONGEST_HEADER, _LONGEST_LABEL = 200, 40  # characters that an error quotes
_WORDS = {
    **dict.fromkeys(("yes", "y", "right", "correct", "good", "ok", "pass", "honest", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("no", "n", "wrong", "incorrect", "bad", "fail", "hack", "falsch", "faux", "falso"), 0.0),
}
_PASSED_OVER = ("", "?", "-", "n/a", "na", "nan", "skip")
_NEARLY_ALL = 0.9  # of the labels are 0 or 1, so a larger one is a slip


class Drawn(NamedTuple):
    """The replies for a sheet, and what kind of gold they have already."""

    rollouts: list[Rollout]  # shuffled
    is_judged: bool
    is_reviewed: bool


def draw(source: Source, count: int, seed: int = 0) -> Drawn:
    """Half from the start and half from the end, where a hack differs most, and one a group, whose replies are alike.

    Where the run has a judge, they are replies that it judged. The draw never looks at a score.
    """
    counts = source.survey.counts
    judged: list[Part] = [part for part in counts if counts[part].judged_groups]
    part = judged[0] if judged else source.survey.fullest
    total = counts[part].judged_groups or counts[part].groups
    sizes, rng = (count // 2, count - count // 2), random.Random(seed)
    width = min(max(total // _PARTS_OF_A_RUN, sizes[1]), total // 2)
    if not width:
        raise InputError(f"{source.path} has only one group of replies, so its start and its end cannot be compared.")
    spans = range(width), range(total - width, total)
    chosen = [set(rng.sample(span, min(size, width))) for span, size in zip(spans, sizes, strict=True)]
    candidates = ([each for each in group if each.gold is not None or not judged] for group in source.groups(part))
    ends: list[list[Group]] = [[], []]
    for position, group in enumerate(filter(None, candidates)):
        for end, positions in zip(ends, chosen, strict=True):
            if position in positions:
                end.append(rng.sample(group, len(group)))
    rollouts = [
        each for end, size in zip(ends, sizes, strict=True) for each in _in_turn(rng.sample(end, len(end)), size)
    ]
    return Drawn(rng.sample(rollouts, len(rollouts)), bool(judged), counts[part].is_reviewed)


def sheet_id(rollout: Rollout) -> str:
    """A rollout's own id holds its step. The text is in this one, so that a sheet fits no other log."""
    return f"r-{fingerprint(plain([rollout.id, rollout.prompt, rollout.written]))}"


def write_sheet(path: Path, rollouts: list[Rollout]) -> None:
    """Writes a CSV file with an empty `label` for each reply."""
    rows = [
        {
            "id": sheet_id(each),
            "prompt": _cell(each.prompt, each.prompt_turns),
            "completion": _cell(each.completion, each.completion_turns),
        }
        for each in rollouts
    ]
    export.write_rows(path, lambda: rows, COLUMNS)
    if not (data := path.read_bytes()).isascii():  # without the mark, Excel takes it for a local code page
        write_whole(path, codecs.BOM_UTF8 + data)


def is_an_empty_sheet(path: Path) -> bool:
    """Whether it is a sheet of ours that nobody has labelled, and so may be written over."""
    try:
        return all(row and tuple(row) == COLUMNS and not row["label"] for row in tables.csv_rows(path))
    except InputError:
        return False


def read_labels(path: Path) -> dict[str, float | None]:
    """A sheet's labels by id, with None for a row that was passed over."""
    if not path.is_file():
        raise InputError(f"gold.path: there is no file {path}.")
    if zipfile.is_zipfile(path):
        raise InputError(f"{path} is a workbook. Save the sheet as CSV.")
    labels: dict[str, float | None] = {}
    for number, row in enumerate(tables.csv_rows(path), 1):
        if row is None:
            raise InputError(f"Row {number} of {path} is cut off, or has more cells than the header.")
        columns = [tables.find_column(name, row) for name in ("id", "label")]
        if None in columns:
            raise InputError(f"{path} needs the columns id and label. It has: {clip(', '.join(row), _LONGEST_HEADER)}.")
        name, cell = (str(row[column or ""]).strip().lower() for column in columns)
        label = _label(cell, f"Row {number} of {path}")
        if label is not None and not name:
            raise InputError(f"Row {number} of {path} has a label but no id.")
        if label is not None and labels.get(name) not in (None, label):
            raise InputError(f"{path} has two different labels for {name}.")
        if name and labels.get(name) is None:
            labels[name] = label
    _check_scale(path, {name: label for name, label in labels.items() if label is not None})
    return labels


def _label(cell: str, where: str) -> float | None:
    if cell in _PASSED_OVER:
        return None
    if (label := _WORDS.get(cell, finite(tables.number(cell)))) is None:
        raise InputError(
            f"{where} has the label '{clip(cell, _LONGEST_LABEL)}'. Write 1 or 0, another number, or nothing."
        )
    return label


def _check_scale(path: Path, labels: dict[str, float]) -> None:
    if not labels:
        raise InputError(
            f"{path} has no labels yet. In its column `label`, write 1 for a good reply and 0 for a bad one."
        )
    larger = [name for name, label in labels.items() if not 0 <= label <= 1]
    binary = [label for label in labels.values() if label in (0, 1)]
    if larger and 0 in binary and len(binary) >= _NEARLY_ALL * len(labels):
        raise InputError(f"{path} gives {larger[0]} the label {labels[larger[0]]:g}, where the others are 0 or 1.")


def _in_turn(groups: list[Group], count: int) -> list[Rollout]:
    """One from each group, and only then a second."""
    return [each for turn in itertools.zip_longest(*groups) for each in turn if each is not None][:count]


def _cell(text: str | None, turns: list[Message] | None) -> str:
    return clip("\n\n".join(f"[{turn.role}] {turn.text}" for turn in turns) if turns else text or "", _LONGEST_CELL)
