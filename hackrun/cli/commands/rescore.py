"""`hackrun rescore PATH -o DIR`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hackrun.cli import arguments

SUMMARY = "give a past run or log new gold or a new reward, and a verdict"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the log, how it is read, what scores it, and where the new run goes."""
    arguments.add_config_dir(parser)
    arguments.add_log(parser)
    arguments.add_reading_flags(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="the run directory to write, or to go on with")
    parser.add_argument("--dry-run", action="store_true", help="only say how many calls and tokens it would spend")
    arguments.add_overrides(parser, "gold=review gold.model=NAME gold.max_calls=500, or reward=robust_math")


def run(args: Namespace) -> int:
    """Score the stored rollouts again. The exit code gives the verdict, as for `audit`."""
    from hackrun.cli import rescoring

    if args.dry_run:
        return rescoring.dry_run(args)
    if args.output is None:
        args.parser.error("the following arguments are required: -o/--output")
    return rescoring.rescore(args)
