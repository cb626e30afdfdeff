"""The arguments and exit codes that several commands share."""

from argparse import ArgumentParser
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


def add_columns(parser: ArgumentParser) -> None:
    """Add --proxy and --gold."""
    parser.add_argument("--proxy", metavar="COLUMN", help="the column that holds the training reward")
    parser.add_argument("--gold", metavar="COLUMN", help="the column that holds the gold score, or `none`")


def add_json(parser: ArgumentParser) -> None:
    """Add --json."""
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_report_folder(parser: ArgumentParser) -> None:
    """Add --output, the folder for a report."""
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="where the report goes")


def add_config_dir(parser: ArgumentParser) -> None:
    """Add --config-dir."""
    parser.add_argument(
        "-cd", "--config-dir", type=Path, metavar="DIR", help="a folder with config options of your own"
    )


def add_config_name(parser: ArgumentParser) -> None:
    """Add --config-name."""
    parser.add_argument(
        "-cn", "--config-name", default=DEFAULT_CONFIG_NAME, metavar="NAME", help="a top-level config in that folder"
    )


def add_overrides(parser: ArgumentParser, example: str = "seed=1 reward=robust_math") -> None:
    """Add `overrides`, any number of key=value words."""
    parser.add_argument("overrides", nargs="*", metavar="key=value", help=f"such as {example}")


def add_detector_overrides(parser: ArgumentParser) -> None:
    """Add `overrides` to a command that takes only `detectors.*`."""
    add_overrides(parser, "detectors.delta=0.2")
