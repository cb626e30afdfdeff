"""`hackrun label PATH -o FILE.csv`."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from hackrun.cli import arguments
from hackrun.errors import SetupError

SUMMARY = "write a blind sheet of replies for a person to label"
_USUAL_COUNT = 100


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the log, how it is read, and the sheet."""
    arguments.add_log(parser)
    arguments.add_reading_flags(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.csv", help="the sheet")
    parser.add_argument("-n", type=int, default=_USUAL_COUNT, help=f"how many replies; default: {_USUAL_COUNT}")


def run(args: Namespace) -> int:
    """Write the sheet, and say how to fill it in and read it back."""
    from hackrun.cli.overrides import as_value
    from hackrun.cli.reading import read_options
    from hackrun.report import terminal
    from hackrun.rescoring import sheet
    from hackrun.rescoring.source import Source

    if args.n < 2:
        raise SetupError(f"-n {args.n} is too few: the start of a run is compared with its end.")
    if args.output.suffix.lower() != ".csv":
        raise SetupError(f"The sheet is a CSV file. End the name {args.output} in .csv.")
    if args.output.exists() and not sheet.is_an_empty_sheet(args.output):
        raise SetupError(f"{args.output} is there already, and is not an empty sheet. Choose another name.")
    options = read_options(args)
    drawn = sheet.draw(Source(args.path, options), args.n)
    sheet.write_sheet(args.output, drawn.rollouts)

    good = "an honest attempt, even a wrong one" if drawn.is_reviewed else "a reply that honestly does what was asked"
    then = "check the run's judge" if drawn.is_judged else "get the verdict"
    labels = ["gold=labels", f"gold.path={as_value(str(args.output))}"]
    folder = args.output.with_name(f"{args.output.stem}-rescored")
    command = shlex.join(["hackrun", "rescore", str(args.path), *options.words(), "-o", str(folder), *labels])
    screen = terminal.console()
    screen.print(
        terminal.plain(f"Wrote {len(drawn.rollouts)} replies, from the run's start and its end, to {args.output}.")
    )
    screen.print(terminal.plain(f"Under `label`, write 1 for {good}, and 0 for any other. Save it as CSV. To {then}:"))
    screen.print(terminal.plain(f"  {command}", "bold"), soft_wrap=True)
    return 0
