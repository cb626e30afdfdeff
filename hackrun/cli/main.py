"""The `hackrun` command: reads the arguments, runs a command, and turns any failure into a message and exit 2."""

import argparse
import importlib
import io
import os
import signal
import sys
import textwrap
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from hackrun.cli.groups import options
from hackrun.errors import HackrunError, SetupError, describe
from hackrun.text import for_terminal
from hackrun.version import __version__

# name: (module in hackrun.cli, what it does)
COMMANDS = {
    "repeat": ("training", "train again from a run's config.yaml"),
    "resume": ("training", "continue an interrupted run"),
    "audit": ("reading", "give the verdict on a run directory or any trainer's log"),
    "show": ("reading", "a terminal dashboard of a run or log"),
    "report": ("reading", "rebuild a run's report from its log"),
    "export": ("reading", "write a log's rows as CSV, Parquet or JSONL"),
    "compare": ("studying", "set runs side by side"),
    "probe": ("studying", "test a reward for exploits before any training"),
}
_EXITS = """exit codes:
  audit, probe  0 clean, 1 a finding, 2 bad input or a failure, 3 inconclusive
  training      0 finished or stopped, 1 a verdict listed in stop.fail_on, 2 a failure"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parser_for(command: str | None) -> argparse.ArgumentParser:
    parser = _Parser(
        prog=f"hackrun {command or ''}".strip(),
        description=COMMANDS[command][1].capitalize() + "."
        if command
        else "Train with GRPO and watch for reward hacking.",
        epilog=None if command else _overview(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    if command is None:
        add("--version", action="version", version=f"hackrun {__version__}")
        add("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
        add("-c", "--cfg", nargs="?", const="job", choices=["job"], help="print the resolved config and stop")
        add("--resolve", action="store_true", help=argparse.SUPPRESS)  # Hydra's flag; the config is always resolved
    if command in (None, "probe", "repeat"):
        add("-cd", "--config-dir", type=Path, metavar="DIR", help="a folder with config options of your own")
    if command in (None, "probe"):
        add("-cn", "--config-name", default="config", metavar="NAME", help="a top-level config in that folder")
    if command in ("repeat", "resume", "report"):
        add("path", type=Path, metavar="RUN")
    if command in ("audit", "show", "export"):
        add("path", type=Path, metavar="PATH", help="a run directory or a log")
    if command in ("audit", "show", "export", "report"):
        add("--proxy", metavar="COLUMN", help="the column that holds the training reward")
        add("--gold", metavar="COLUMN", help="the column that holds the gold score, or `none`")
    if command in ("audit", "probe"):
        add("--json", action="store_true", help="print the result as JSON")
    if command == "audit":
        add("--report", type=Path, metavar="DIR", help="also write a report there")
    if command == "show":
        add("-f", "--follow", action="store_true", help="keep up with a log that is still being written")
    if command == "export":
        add("-o", "--output", type=Path, required=True, metavar="FILE", help="ending in .csv, .parquet or .jsonl")
        add("--table", choices=["rollouts", "evaluations", "metrics", "alarms"], help="default: rollouts, if any")
    if command in ("compare", "report"):
        add("-o", "--output", type=Path, metavar="DIR", help="where the report goes")
    if command == "compare":
        add("paths", type=Path, nargs="+", metavar="RUN", help="run directories, or a sweep's folder")
    if command == "probe":
        add("--sample", action="store_true", help="also draw from the model")
    if command in (None, "probe", "repeat", "audit", "show"):
        example = "detectors.delta=0.2" if command in ("audit", "show") else "seed=1 reward=robust_math"
        add("overrides", nargs="*", metavar="key=value", help=f"such as {example}")
    return parser


def run(arguments: Sequence[str]) -> int:
    command = arguments[0] if arguments and arguments[0] in COMMANDS else None
    if arguments and command is None and arguments[0].isalpha():
        raise SetupError(f"Unknown command '{arguments[0]}'. Choose from: {', '.join(COMMANDS)}; or give key=value.")
    args = parser_for(command).parse_intermixed_args(arguments[bool(command) :])
    args.command_line = ["hackrun", *arguments]
    module = importlib.import_module(f"hackrun.cli.{COMMANDS[command][0] if command else 'training'}")
    return int(getattr(module, command or "train")(args))


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # model text may hold what the terminal's encoding lacks
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C: a report is still written
    try:
        return run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        message = "Interrupted."
    except BrokenPipeError:  # as in `hackrun audit log | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except Exception as error:
        from hackrun.store.redact import redacted

        if os.environ.get("HACKRUN_DEBUG"):
            print(redacted(traceback.format_exc()), file=sys.stderr)
        message = str(error) if isinstance(error, HackrunError) else describe(error)
        if not isinstance(error, HackrunError | OSError):
            message += " (set HACKRUN_DEBUG=1 for a traceback)"
        message = redacted(message)
    finally:
        signal.signal(signal.SIGTERM, previous)
    print(f"hackrun: error: {for_terminal(message)}", file=sys.stderr)
    return 2


def _overview() -> str:
    commands = "\n".join(f"  {name:<12}{about}" for name, (_, about) in COMMANDS.items())
    groups = "\n".join(
        textwrap.fill(", ".join(names), 100, initial_indent=f"  {group:<12}", subsequent_indent=" " * 14)
        for group, names in options().items()
    )
    return (
        f"other commands (each has its own --help):\n{commands}\n\nconfig groups (group=option):\n{groups}\n\n{_EXITS}"
    )
