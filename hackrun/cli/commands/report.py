"""`hackrun report RUN`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hackrun.cli import arguments

SUMMARY = "rebuild a run's report from its log"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the run, how it is read, and where the report goes."""
    arguments.add_run(parser)
    arguments.add_reading_flags(parser)
    arguments.add_report_folder(parser)


def run(args: Namespace) -> int:
    """Write the report inside a run directory, or beside a log file."""
    from hackrun.cli import reading
    from hackrun.report import terminal

    usual = args.path / "report" if args.path.is_dir() else Path(f"{args.path}.report")
    folder = args.output or usual
    result = reading.write_report(reading.replay_log(args), folder)
    screen = terminal.console()
    terminal.print_verdict(screen, result, args.path)
    terminal.print_report_path(screen, folder)
    return 0
