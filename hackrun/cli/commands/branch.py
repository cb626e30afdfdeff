"""`hackrun branch RUN`."""

from argparse import ArgumentParser, Namespace

from hackrun.cli import arguments

SUMMARY = "go on from a run's checkpoint with a repair, and test that its hack is gone"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the run, the checkpoint, and what is changed in the config."""
    arguments.add_config_dir(parser)
    arguments.add_run(parser)
    parser.add_argument(
        "--step",
        type=int,
        metavar="N",
        help="the checkpoint's step, or 0 for the first weights; default: the one to keep",
    )
    arguments.add_overrides(parser, "reward=robust_math or reward.components.penalty.fn=penalty")


def run(args: Namespace) -> int:
    """Start a new run from the checkpoint. The parent is only read."""
    from hackrun.cli import from_a_run
    from hackrun.store.rundir import RunDir
    from hackrun.train.branching.parent import Parent

    parent = Parent(RunDir.existing(args.path))
    step = parent.step_to_keep if args.step is None else args.step
    return from_a_run.start(args, parent.run, lambda config: parent.branch(config, step))
