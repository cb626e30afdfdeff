"""The `hackrun` command: reads the arguments, runs a command, and turns any failure into a message and exit 2."""

import argparse
import io
import os
import signal
import sys
import textwrap
import traceback
from collections.abc import Sequence
from typing import NoReturn

from hackrun.cli.arguments import FAILURE, config_flags
from hackrun.cli.commands import (
    Command,
    audit,
    branch,
    compare,
    export,
    label,
    probe,
    repeat,
    report,
    rescore,
    resume,
    show,
    train,
)
from hackrun.cli.config_groups import options, top_level_configs
from hackrun.errors import HackrunError, SetupError, describe
from hackrun.text import for_terminal

# Training has no name: it is what runs when the first word is none of these.
COMMANDS: dict[str, Command] = {
    "branch": branch,
    "repeat": repeat,
    "resume": resume,
    "audit": audit,
    "rescore": rescore,
    "label": label,
    "show": show,
    "report": report,
    "export": export,
    "compare": compare,
    "probe": probe,
}
_HELP_WIDTH = 100
_EXITS = """exit codes:
  audit, rescore, probe  0 clean, 1 a finding, 2 bad input or a failure, 3 inconclusive
  training               0 finished or stopped, 1 a verdict listed in stop.fail_on, 2 a failure"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parser_for(name: str | None, arguments: Sequence[str] = ()) -> argparse.ArgumentParser:
    """The parser of a command, or with None that of training, whose help lists the configs that `arguments` add."""
    command = _command(name)
    parser = _Parser(
        prog=f"hackrun {name}" if name else "hackrun",
        description=f"{command.SUMMARY[0].upper()}{command.SUMMARY[1:]}.",
        epilog=None if name else _overview(config_flags(arguments)),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.add_arguments(parser)
    return parser


def run(arguments: Sequence[str]) -> int:
    """Run the command that `arguments` name, and let any failure through."""
    name = arguments[0] if arguments and arguments[0] in COMMANDS else None
    if arguments and name is None and arguments[0].isalpha():
        raise SetupError(f"Unknown command '{arguments[0]}'. Choose from: {', '.join(COMMANDS)}; or give key=value.")
    parser = parser_for(name, arguments)
    args = parser.parse_intermixed_args(arguments[1:] if name else arguments)
    args.command_line, args.parser, args.commands = ["hackrun", *arguments], parser, list(COMMANDS)
    return _command(name).run(args)


def main(arguments: Sequence[str] | None = None) -> int:
    """The entry point. Returns the exit code."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # model text may hold what the terminal's encoding lacks
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C: a report is still written
    try:
        return run(arguments)
    except KeyboardInterrupt:
        message = "Interrupted."
    except BrokenPipeError:  # as in `hackrun audit log | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILURE
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # Rich exits 1 at that, which here would mean a finding
            return FAILURE
        raise
    except Exception as error:
        if os.environ.get("HACKRUN_DEBUG"):
            print(_without_secrets(traceback.format_exc(), arguments), file=sys.stderr)
        message = str(error) if isinstance(error, HackrunError) else describe(error)
        if not isinstance(error, HackrunError | OSError):
            message += " (set HACKRUN_DEBUG=1 for a traceback)"
        message = _without_secrets(message, arguments)
    finally:
        signal.signal(signal.SIGTERM, previous)
    print(f"hackrun: error: {for_terminal(message)}", file=sys.stderr)
    return FAILURE


def _without_secrets(text: str, arguments: Sequence[str]) -> str:
    """An error often quotes an argument, and only the argument itself shows where its value ends."""
    from hackrun.store.redact import masked, masked_argument

    for argument in sorted(arguments, key=len, reverse=True):
        text = text.replace(argument, masked_argument(argument))
    return str(masked(text))


def _command(name: str | None) -> Command:
    return COMMANDS[name] if name else train


def _overview(chosen: argparse.Namespace) -> str:
    folders = chosen.config_path, chosen.config_dir
    commands = [f"  {name:<12}{command.SUMMARY}" for name, command in COMMANDS.items()]
    groups = [
        textwrap.fill(", ".join(names), _HELP_WIDTH, initial_indent=f"  {group:<11} ", subsequent_indent=" " * 14)
        for group, names in options(*folders).items()
    ]
    parts = [["other commands (each has its own --help):", *commands], ["config groups (group=option):", *groups]]
    if any(folders):
        parts.append([f"top-level configs (--config-name): {', '.join(top_level_configs(*folders))}"])
    return "\n\n".join(map("\n".join, [*parts, [_EXITS]]))
