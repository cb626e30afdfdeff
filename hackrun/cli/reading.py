"""What `audit`, `show`, `report` and `export` share. None of it loads torch."""

import contextlib
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from hackrun.cli.config_groups import CONF, options
from hackrun.errors import SetupError
from hackrun.reading.reader import RunReader
from hackrun.reading.replay import Replay
from hackrun.results import Result
from hackrun.settings import unknown_name
from hackrun.sources.formats import source_named
from hackrun.sources.source import ReadOptions
from hackrun.store.files import Progress
from hackrun.store.redact import masked_argument

_LONG_FILE = 8 * 2**20  # bytes; a shorter log is read before a progress bar would help


def read_options(args: Namespace, progress: Progress | None = None) -> ReadOptions:
    """The flags of `arguments.add_reading_flags`."""
    if args.format:
        source_named(args.format)  # a misspelt name is refused even if the log is still empty
    return ReadOptions(args.proxy, args.gold, args.format, args.run, progress)


def replay_log(args: Namespace, overrides: Sequence[str] = ()) -> Replay:
    """Replay the log that `args` names under key=value words, and show progress if it is long."""
    changes = detector_overrides(overrides)
    with _progress(RunReader(args.path, read_options(args)).files()) as progress:
        read = RunReader(args.path, read_options(args, progress)).replay(changes)
    read.changes = list(map(masked_argument, overrides))
    return read


def write_report(read: Replay, folder: Path) -> Result:
    """Write the report. The chart libraries load only now, since a plain audit needs none."""
    from hackrun.report import run_report

    return run_report.write_report(read, folder)


def detector_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    """The detector settings that key=value words change. Any other key is refused."""
    if not overrides:
        return {}
    from hackrun.cli.overrides import applied

    values: dict[str, Any] = {}
    for choice in (text.partition("=")[2] for text in overrides if text.startswith("detectors=")):
        values["rule"] = built_in_option("detectors", choice)["rule"]
    given = applied({"detectors": values}, [text for text in overrides if not text.startswith("detectors=")])
    if others := [key for key in given if key != "detectors"]:
        hint = " `audit --follow` takes notify.webhook and stop.alarms." if others[0] in ("notify", "stop") else ""
        raise SetupError(f"Only detectors.* can be changed when reading a log, not '{others[0]}'.{hint}")
    return dict(given["detectors"])


def built_in_option(group: str, name: str) -> dict[str, Any]:
    """The values of one of hackrun's own config files, such as `stop=on_hack`."""
    if name not in options()[group]:
        raise SetupError(unknown_name("option", f"{group}=", name, options()[group]))
    return dict(yaml.safe_load((CONF / group / f"{name}.yaml").read_text()))


def _progress(files: list[Path]) -> contextlib.AbstractContextManager[Progress | None]:
    total = sum(file.stat().st_size for file in files)
    if total < _LONG_FILE:
        return contextlib.nullcontext()
    from hackrun.cli.progress import shown

    return shown("Reading", total, lambda done: f"Read {done / total:.0%}", with_count=False)
