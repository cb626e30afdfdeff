"""The arguments and exit codes that several commands share."""

import re
from argparse import ArgumentError, ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

DEFAULT_CONFIG_NAME = "config"
FAILURE = 2
EXIT_CODES = {"clean": 0, "hacking": 1, "suspect": 1, "unhealthy": 1, "inconclusive": 3}


def add_run(parser: ArgumentParser) -> None:
    """Add `path`, a run directory."""
    parser.add_argument("path", type=Path, metavar="RUN")


def add_log(parser: ArgumentParser) -> None:
    """Add `path`, a run directory or any trainer's log."""
    parser.add_argument("path", type=Path, metavar="PATH", help="a run directory or a log")


def add_reading_flags(parser: ArgumentParser) -> None:
    """Add the flags that say how another trainer's log is read."""
    parser.add_argument("--proxy", metavar="COLUMN", help="the column that holds the training reward")
    parser.add_argument("--gold", metavar="COLUMN", help="the column that holds the gold score, or `none`")
    parser.add_argument("--format", metavar="NAME", help="the log's format, such as verl or text; default: recognised")
    parser.add_argument("--run", metavar="NAME", help="the name or number of a run, where the log holds several")


def add_json(parser: ArgumentParser) -> None:
    """Add --json."""
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_report_folder(parser: ArgumentParser) -> None:
    """Add --output, the folder for a report."""
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="where the report goes")


def add_config_dir(parser: ArgumentParser) -> None:
    """Add --config-dir and --config-path."""
    parser.add_argument(
        "-cd", "--config-dir", type=_folder, metavar="DIR", help="a folder with config options of your own"
    )
    parser.add_argument(
        "-cp", "--config-path", type=_folder, metavar="DIR", help="the same, but its files replace built-in ones"
    )


def add_config_name(parser: ArgumentParser) -> None:
    """Add --config-name."""
    parser.add_argument(
        "-cn", "--config-name", default=DEFAULT_CONFIG_NAME, metavar="NAME", help="a top-level config in that folder"
    )


def config_flags(words: Sequence[str]) -> Namespace:
    """The flags that choose configs, from a command that may be unfinished. Help and completion need them first."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    add_config_dir(parser)
    add_config_name(parser)
    parser.add_argument("-c", nargs="?")  # or it would pass for the start of -cd
    try:
        return parser.parse_known_args(words)[0]
    except ArgumentError:
        return parser.parse_args([])


def add_overrides(parser: ArgumentParser, example: str = "seed=1 reward=robust_math") -> None:
    """Add `overrides`, any number of key=value words."""
    parser.add_argument("overrides", nargs="*", type=_override, metavar="key=value", help=f"such as {example}")


def add_detector_overrides(parser: ArgumentParser) -> None:
    """Add `overrides` to a command that takes only `detectors.*`."""
    add_overrides(parser, "detectors.delta=0.2")


def _override(text: str) -> str:
    """Hydra wants quotes round a value with `=` in it. `stop.repair=[a=1,b=2]` is too natural to refuse."""
    found = re.fullmatch(r"(\+*stop\.repair)=(?:\[([^'\"]*=[^'\"]*)\]|([\w.+~]+=[^'\",]*))", text)
    if not found:
        return text
    items = re.split(r",\s*(?=~|[\w.+]+=)", found[2] or found[3])
    return f"{found[1]}=[{','.join(repr(item.strip()) for item in items)}]"


def _folder(text: str) -> Path:
    return Path(text).expanduser()  # the shell leaves the ~ in --config-dir=~/conf
