"""`hackrun repeat RUN`."""

import functools
from argparse import ArgumentParser, Namespace

from hackrun.cli import arguments

SUMMARY = "train again from a run's config.yaml"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the run, and what may be changed in its config."""
    arguments.add_config_dir(parser)
    arguments.add_run(parser)
    arguments.add_overrides(parser)


def run(args: Namespace) -> int:
    """Start a new run from the saved config, with the overrides applied. A branch starts from its fork again."""
    from hackrun.cli import from_a_run
    from hackrun.store.origin import read_origin
    from hackrun.store.rundir import RunDir
    from hackrun.train.branching.parent import branch_again

    earlier = RunDir.existing(args.path)
    origin = read_origin(earlier)
    return from_a_run.start(args, earlier, functools.partial(branch_again, earlier, origin) if origin else None)
