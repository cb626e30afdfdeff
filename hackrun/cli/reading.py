"""The commands that read a log: `audit`, `show`, `report` and `export`. None of them loads torch."""

import contextlib
import functools
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from hackrun.cli.groups import CONF, options
from hackrun.errors import InputError, SetupError
from hackrun.reading import rows
from hackrun.reading.export import Rollouts, export_rollouts
from hackrun.reading.reader import RunReader
from hackrun.reading.replay import Replay
from hackrun.records import Result
from hackrun.report import terminal
from hackrun.report.terminal import plain
from hackrun.settings import unknown_name
from hackrun.sources.log_files import log_files
from hackrun.sources.source import ReadOptions
from hackrun.store.export import check_suffix, write_rows
from hackrun.store.files import Progress

EXIT_CODES = {"clean": 0, "hacking": 1, "suspect": 1, "unhealthy": 1, "inconclusive": 3}
_LONG_FILE = 8 * 2**20


def audit(args: Namespace) -> int:
    read = _replay(args, _detector_overrides(args.overrides))
    result = _write_report(read, args.report) if args.report else read.result()
    screen = terminal.console(stderr=args.json)
    screen.print(plain(read.describe()))
    if args.json:
        print(terminal.as_json(result))
        return EXIT_CODES[result.verdict]
    for note in result.notes:
        screen.print(plain(f"Note: {note}", "cyan"))
    for alarm in result.alarms:
        screen.print(terminal.alarm_line(alarm))
    terminal.print_not_checked(screen, result)
    terminal.print_verdict(screen, result)
    if args.report:
        terminal.print_report_path(screen, args.report)
    return EXIT_CODES[result.verdict]


def show(args: Namespace) -> int:
    from hackrun.report.dashboard import show_log

    show_log(RunReader(args.path, ReadOptions(args.proxy, args.gold)), _detector_overrides(args.overrides), args.follow)
    return 0


def report(args: Namespace) -> int:
    folder = args.output or (args.path / "report" if args.path.is_dir() else Path(f"{args.path}.report"))
    screen = terminal.console()
    terminal.print_verdict(screen, _write_report(_replay(args, {}), folder))
    terminal.print_report_path(screen, folder)
    return 0


def export(args: Namespace) -> int:
    check_suffix(args.output)
    if any(args.output.resolve() == file.resolve() for file in log_files(args.path)):
        raise InputError(f"{args.output} is the log itself. Choose another name.")
    reader = RunReader(args.path, ReadOptions(args.proxy, args.gold))
    rollouts: dict[str, Rollouts] = {
        "rollouts": reader.rollouts,
        "evaluations": functools.partial(rows.holdout_samples, reader),
    }
    metrics = functools.partial(rows.metric_rows, reader)
    table = args.table or next((name for name, source in rollouts.items() if any(source())), None)
    if table is None and any(metrics()):
        table = "metrics"
    if table is None:
        terminal.console().print(plain(f"{args.path} is empty, so nothing was written."))
        return EXIT_CODES["inconclusive"]
    if table == "alarms":
        alarms = rows.alarm_rows(_replay(args, {}).result())
        count = write_rows(args.output, lambda: alarms, rows.ALARM_COLUMNS)
    elif table == "metrics":
        count = write_rows(args.output, metrics, ["step"])
    else:
        count = export_rollouts(args.output, rollouts[table])
    terminal.console().print(plain(f"Wrote {count:,} rows of {table} to {args.output}."))
    return 0


def _replay(args: Namespace, overrides: dict[str, Any]) -> Replay:
    with _progress(args.path) as progress:
        return RunReader(args.path, ReadOptions(args.proxy, args.gold, progress)).replay(overrides)


def _write_report(read: Replay, folder: Path) -> Result:
    from hackrun.report.run_report import write_report

    return write_report(read, folder)


def _detector_overrides(overrides: list[str]) -> dict[str, Any]:
    if not overrides:
        return {}
    from hackrun.cli.overrides import applied

    values: dict[str, Any] = {}
    for choice in (text.partition("=")[2] for text in overrides if text.startswith("detectors=")):
        if choice not in options()["detectors"]:
            raise SetupError(unknown_name("option", "detectors=", choice, options()["detectors"]))
        values["rule"] = yaml.safe_load((CONF / "detectors" / f"{choice}.yaml").read_text())["rule"]
    given = applied({"detectors": values}, [text for text in overrides if not text.startswith("detectors=")])
    if others := [key for key in given if key != "detectors"]:
        raise SetupError(f"Only detectors.* can be changed when reading a log, not '{others[0]}'.")
    return dict(given["detectors"])


@contextlib.contextmanager
def _progress(path: Path) -> Iterator[Progress | None]:
    total = sum(file.stat().st_size for file in log_files(path))
    if total < _LONG_FILE:
        yield None
    elif sys.stderr.isatty():
        from rich.progress import Progress as Bar

        with Bar(console=terminal.console(stderr=True), transient=True, refresh_per_second=4) as bar:
            yield functools.partial(bar.advance, bar.add_task("Reading", total=total))
    else:
        done, last = 0, time.monotonic()

        def tell(more: int) -> None:
            nonlocal done, last
            done += more
            if time.monotonic() - last > 5:
                print(f"Read {done / total:.0%}", file=sys.stderr, flush=True)
                last = time.monotonic()

        yield tell
