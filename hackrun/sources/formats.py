"""The formats that hackrun reads, and the way from a path to the source that reads it."""

import itertools
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hackrun.errors import InputError
from hackrun.sources import (
    empty,
    event_log,
    folders,
    home_made,
    key_values,
    notebook,
    plain_metrics,
    plain_rollouts,
    tensorboard_events,
    wandb_tables,
)
from hackrun.sources.log_files import LogFiles
from hackrun.sources.source import MOST_CHOICES, NO_GOLD, Events, Found, ReadOptions, Source, Unsettled, choose_run
from hackrun.sources.tail import Tail
from hackrun.sources.trainers import nemo_rl, openrlhf, prime_rl, swift, tinker, trl, verifiers, verl
from hackrun.store.log import ReadReport

# The surest signs come first. Any table and any text can be taken for a home-made log, so those come last.
_SOURCES: list[Source] = [
    *(tensorboard_events, event_log, plain_rollouts, notebook, wandb_tables),
    *(verl, openrlhf, nemo_rl, prime_rl, tinker, swift, trl, verifiers),
    *(home_made, key_values, plain_metrics),
]
# In a folder, a trainer's own files say more than its tracker's.
_IN_A_FOLDER: list[Source] = [
    event_log,
    verl,
    nemo_rl,
    prime_rl,
    tinker,
    swift,
    trl,
    verifiers,
    wandb_tables,
    tensorboard_events,
]
_FEWEST_EVENTS = 2  # of a log; a file with one is a summary
_OTHER_NAMES = {"rewardspy": "rollouts", "unsloth": "trl", "w&b": "wandb", "csv": "table", "json": "table"}


@dataclass(frozen=True)
class Located:
    """The files of the log that a path stands for."""

    root: Path  # the path, or the folder inside it that holds the log
    files: list[Path]
    find: Callable[[], list[Path]] | None = None  # lists a series afresh


def read(path: Path, options: ReadOptions, report: ReadReport, tail: Tail | None = None) -> Events:
    """The events of a file or folder in file order. With `tail`, they go on as the log grows."""
    asked = source_named(options.format) if options.format else None
    located = locate(path, options, report)
    files = [tail.copy_of(file) for file in located.files] if tail and not located.find else located.files
    log = LogFiles(located.root, files, located.find, options.progress, tail)
    if report.run is not None:  # it chose among the folder's logs, and is spent
        options = options.but(run=None)
    has_own_reader = tensorboard_events.recognise(log) or event_log.recognise(log)  # neither is read as usual text
    if not has_own_reader and empty.recognise(log):
        return empty.read(log, report)
    events = (asked or _recognised(log)).read(log, options, report)
    _note_if_gold_is_proxy(report)
    return events


def source_named(name: str) -> Source:
    """The source that --format names. The first or last word of its name is enough."""
    by_name = {source.FORMAT: source for source in _SOURCES}
    asked = re.sub(r"[_ ]", "-", name.lower())
    for known, source in by_name.items():
        spellings = (known, known.replace("-", ""), *known.removesuffix("-rl").split("-"))
        if _OTHER_NAMES.get(asked, asked) in spellings:
            return source
    raise InputError(f"There is no format {shlex.quote(name)}. Choose from: {', '.join(sorted(by_name))}.")


def holds_a_known_log(folder: Path) -> bool:
    """Whether a trainer's files are in it, under their usual names."""
    return any(source.logs_in(folder) for source in _IN_A_FOLDER)


def locate(path: Path, options: ReadOptions, report: ReadReport) -> Located:
    """The file itself, or the files of a folder that make up one log."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if path.is_file():
        return Located(path, [path])
    if not path.is_dir():
        raise InputError(f"{path} is a pipe or a device. A log is read more than once, so save it to a file.")
    if located := _by_usual_names(path, options, report) or _by_numbers(path, options, report):
        return located
    inside = list(_logs_inside(path, options))
    if len(inside) == 1:
        return locate(inside[0], options, report)
    if not inside:
        raise Unsettled(f"{path} holds no log that hackrun can read (see docs/formats.md).", may_pass=True)
    listed = "".join(f"\n  {shlex.quote(str(each))}" for each in inside[:MOST_CHOICES])
    raise InputError(f"{path} holds several logs. Name one of them instead:{listed}")


def _recognised(log: LogFiles) -> Source:
    return next(source for source in _SOURCES if source.recognise(log))


def _note_if_gold_is_proxy(report: ReadReport) -> None:
    """Flags can name one column twice, and then the gap is always zero."""
    if (gold := report.columns.get("gold")) and gold == report.columns.get("proxy"):
        report.note(
            f"Gold and the proxy are one column ({gold}), so they can never part, and gold can show no hack. "
            f"For the checks that need no gold, use: --gold {NO_GOLD}"
        )


def _by_usual_names(folder: Path, options: ReadOptions, report: ReadReport) -> Located | None:
    asked = [source_named(options.format)] if options.format else []
    source = next((source for source in (*asked, *_IN_A_FOLDER) if source.logs_in(folder)), None)
    if source is None:
        return None
    found, *others = source.logs_in(folder)
    for other in others:
        if isinstance(other, Path):
            report.note(f"The folder also holds {other.relative_to(folder)}, which was not read. Name it to audit it.")
    if isinstance(found, Path):
        return Located(folder, [found])
    return Located(folder, found, lambda: _as_series(source.logs_in(folder)))


def _by_numbers(folder: Path, options: ReadOptions, report: ReadReport) -> Located | None:
    """A file for each step or checkpoint."""

    def located(pattern: str, found: list[Path]) -> Located:
        return Located(folder, found, lambda: folders.numbered_series(folder).get(pattern, []))

    series = {pattern: located(pattern, found) for pattern, found in folders.numbered_series(folder).items()}
    names = [pattern for pattern, each in series.items() if len(series) == 1 or _has_scores(each, options)]
    if not names:
        return None
    return series[choose_run(names, LogFiles(folder, []), options, report) if len(names) > 1 else names[0]]


def _logs_inside(folder: Path, options: ReadOptions) -> Iterator[Path]:
    """The files and folders below this one that hold a log, until there are more than a message lists."""
    claimed: list[Path] = []
    count = 0
    for each in (folder, *folders.folders_below(folder)):
        if any(each.is_relative_to(outer) for outer in claimed):
            continue
        if holds_a_known_log(each) or (each != folder and folders.numbered_series(each)):
            claimed.append(each)
            found = [each]
        else:
            found = [file for file in folders.likely_logs(each) if _has_scores(Located(file, [file]), options)]
        yield from found
        if (count := count + len(found)) > MOST_CHOICES:
            return


def _has_scores(located: Located, options: ReadOptions) -> bool:
    """Whether it has a reward, even if a flag must say which."""
    log = LogFiles(located.root, located.files, located.find)
    try:
        events = _recognised(log).read(log, options.but(run=None), ReadReport()).stream
        return len(list(itertools.islice(events, _FEWEST_EVENTS))) == _FEWEST_EVENTS
    except Unsettled as error:
        return error.likeliest is not None
    except InputError:
        return False


def _as_series(found: list[Found]) -> list[Path]:
    return found[0] if found and isinstance(found[0], list) else []
