"""`hackrun branch RUN`."""

import re
import shlex
from argparse import ArgumentParser, Namespace

from hackrun.cli import arguments
from hackrun.errors import SetupError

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

    _refuse_other_ways_to_name_a_step(args)
    parent = Parent(RunDir.existing(args.path))
    step = parent.step_to_keep if args.step is None else args.step
    return from_a_run.start(args, parent.run, lambda config: parent.branch(config, step))


def _refuse_other_ways_to_name_a_step(args: Namespace) -> None:
    if typed := next((text for text in args.overrides if text.startswith("step=")), None):
        raise SetupError(f"The step is a flag, not a key: --{typed}")
    if checkpoint := re.fullmatch(r"(.+)/checkpoints/checkpoint-(\d+)", args.path.absolute().as_posix()):
        command = shlex.join(["hackrun", "branch", checkpoint[1], "--step", checkpoint[2]])
        raise SetupError(f"{args.path} is a checkpoint. Name its run and its step: {command}")
