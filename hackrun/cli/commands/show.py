"""`hackrun show PATH`."""

from argparse import ArgumentParser, Namespace

from hackrun.cli import arguments

SUMMARY = "a terminal dashboard of a run or log"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the log and how it is read."""
    arguments.add_log(parser)
    arguments.add_columns(parser)
    parser.add_argument("-f", "--follow", action="store_true", help="keep up with a log that is still being written")
    arguments.add_detector_overrides(parser)


def run(args: Namespace) -> int:
    """Draw the dashboard once, or with --follow as the log grows."""
    from hackrun.cli.reading import detector_overrides
    from hackrun.report.dashboard import show_log
    from hackrun.store.log import Reading

    show_log(args.path, detector_overrides(args.overrides), Reading(args.proxy, args.gold), args.follow)
    return 0
