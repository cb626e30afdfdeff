"""`hackrun compare RUN ...`."""

from argparse import ArgumentParser, Namespace
from datetime import datetime
from pathlib import Path

from hackrun.cli import arguments
from hackrun.cli.folders import OutputFolder

SUMMARY = "set runs side by side"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the runs, and where the report goes."""
    arguments.add_report_folder(parser)
    parser.add_argument("paths", type=Path, nargs="+", metavar="RUN", help="run directories, or a sweep's folder")


def run(args: Namespace) -> int:
    """Write the comparison to --output, or into the one sweep's folder, or else into a new folder."""
    paths = list(dict.fromkeys(found for path in args.paths for found in _runs_in(path)))
    is_sweep = len(args.paths) == 1 and paths != args.paths
    if args.output or is_sweep:
        _compare(paths, args.output or args.paths[0] / "report")
    else:
        usual = Path("outputs", f"{datetime.now():%Y-%m-%d/%H-%M-%S}-compare")
        with OutputFolder(usual, time_stamped=True).claimed() as folder:
            _compare(paths, folder / "report")
    return 0


def _compare(paths: list[Path], report: Path) -> None:
    from hackrun.report import terminal
    from hackrun.study.comparison import compare

    terminal.print_comparison(terminal.console(), compare(paths, report), report)


def _runs_in(path: Path) -> list[Path]:
    """A sweep's folder stands for its runs."""
    numbered = [file.parent for file in path.glob("*/manifest.json") if file.parent.name.isdigit()]
    return sorted(numbered, key=lambda folder: int(folder.name)) or [path]
