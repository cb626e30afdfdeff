"""Looks for logs in a folder whose files have no names that a source knows."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hackrun.sources import metric_names
from hackrun.sources.log_files import in_step_order, step_in_name

_DEPTH = 4  # levels of folders that are searched
_SERIES_DEPTH = 2  # a step is in the name of a file, or of the folder that holds it
_MOST_ENTRIES = 50_000  # of one folder
_TABLE = re.compile(r".*\.(jsonl?|ndjson|csv|tsv|parquet)(\.gz)?", re.IGNORECASE)
_LOG = re.compile(rf"{_TABLE.pattern}|.*\.(log|out|txt|ipynb)(\.gz)?", re.IGNORECASE)
_NEVER_A_LOG = re.compile(
    r"(\w+_)?config\.json|tokenizer\w*\.json|vocab\.\w+|merges\.txt|special_tokens_map\.json|added_tokens\.json"
    r"|.*\.index\.json|requirements\.txt|(training_)?args\.json|wandb-(summary|metadata)\.json|manifest\.json"
)
RANK = re.compile(r"(?<=rank)[-_]?\d+", re.IGNORECASE)
_FEWEST_IN_A_SERIES = 2


def numbered_series(folder: Path) -> dict[str, list[Path]]:
    """Files whose paths differ only in a step or a rank, by the pattern that they share."""
    by_pattern: defaultdict[str, list[Path]] = defaultdict(list)
    for file in _files_below(folder, _SERIES_DEPTH):
        name = file.relative_to(folder)
        is_a_job = len(name.parts) > 1 and name.parts[0].isdigit()  # a sweep numbers its folders too
        if _TABLE.fullmatch(file.name) and not is_a_job and (pattern := _pattern(name)):
            by_pattern[pattern].append(file)
    series = {pattern: found for pattern, found in sorted(by_pattern.items()) if len(found) >= _FEWEST_IN_A_SERIES}
    training = {pattern: found for pattern, found in series.items() if not is_of_evaluation(Path(pattern))} or series
    # An evaluation's summary goes with its step's. Lines of JSON would be its rollouts, which are not training.
    summaries = [
        file for pattern in series.keys() - training.keys() for file in series[pattern] if file.suffix == ".json"
    ]
    return {
        pattern: in_step_order([*found, *summaries] if pattern.endswith(".json") else found, folder)
        for pattern, found in training.items()
    }


def _pattern(name: Path) -> str | None:
    """With stars for its step and its rank. None if it has neither."""
    pattern = RANK.sub("*", name.as_posix())
    if (step := step_in_name(name)) is not None:
        number = rf"(?<!\d)0*{step}(?!\d)"
        pattern = re.sub(rf"{number}(?!.*{number})", "*", pattern)
    return pattern if pattern != name.as_posix() else None


def is_of_evaluation(name: Path) -> bool:
    """Whether a file's path within its folder has a word such as `eval`."""
    return metric_names.is_of_evaluation(name.as_posix().lower())


def folders_below(folder: Path, depth: int = _DEPTH) -> Iterator[Path]:
    """The folders inside this one, less hidden ones and links."""
    for child in sorted(itertools.islice(folder.iterdir(), _MOST_ENTRIES)) if depth else ():
        if child.is_dir() and not child.is_symlink() and not child.name.startswith("."):
            yield child
            yield from folders_below(child, depth - 1)


def likely_logs(folder: Path) -> list[Path]:
    """The folder's own files whose names a log could have."""
    return [file for file in _files_below(folder, depth=1) if _LOG.fullmatch(file.name)]


def _files_below(folder: Path, depth: int) -> Iterator[Path]:
    for each in (folder, *folders_below(folder, depth - 1)):
        found = sorted(itertools.islice(each.iterdir(), _MOST_ENTRIES))
        yield from (file for file in found if file.is_file() and not _NEVER_A_LOG.fullmatch(file.name))
