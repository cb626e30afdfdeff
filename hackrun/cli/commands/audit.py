"""`hackrun audit PATH`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hackrun.cli import arguments

SUMMARY = "give the verdict on a run directory or any trainer's log"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the log, how it is read, and where the result goes."""
    arguments.add_log(parser)
    arguments.add_reading_flags(parser)
    arguments.add_json(parser)
    parser.add_argument("--report", type=Path, metavar="DIR", help="also write a report there")
    parser.add_argument(
        "-f", "--follow", action="store_true", help="read the log as it grows, and exit 1 at the first hacking ALERT"
    )
    arguments.add_overrides(parser, "detectors.delta=0.2; with --follow also notify.webhook=URL and stop.alarms=[any]")


def run(args: Namespace) -> int:
    """Replay the log and print its alarms. The exit code gives the verdict."""
    from hackrun.cli import reading
    from hackrun.report import terminal

    if args.follow:
        from hackrun.cli.following import follow_log

        return follow_log(args)
    read = reading.replay_log(args, args.overrides)
    result = reading.write_report(read, args.report) if args.report else read.result()
    screen = terminal.console(stderr=args.json)
    screen.print(terminal.plain(read.describe()))
    if args.json:
        print(terminal.as_json(result))
        return arguments.EXIT_CODES[result.verdict]
    terminal.print_findings(screen, result, args.path, read.options.words())
    if args.report:
        terminal.print_report_path(screen, args.report)
    return arguments.EXIT_CODES[result.verdict]
