"""`hackrun key=value ...`, the command with no name: one training run, or with -m a sweep."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from hackrun.cli import arguments
from hackrun.errors import SetupError
from hackrun.version import __version__

SUMMARY = "train with GRPO and watch for reward hacking"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare Hydra's usual flags, and the overrides."""
    parser.add_argument("--version", action="version", version=f"hackrun {__version__}")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    parser.add_argument(
        "-c", "--cfg", nargs="?", const="job", choices=["job"], help="print the resolved config and stop"
    )
    parser.add_argument("--resolve", action="store_true", help=SUPPRESS)  # Hydra's flag; the config is always resolved
    arguments.add_config_dir(parser)
    arguments.add_config_name(parser)
    arguments.add_overrides(parser)


def run(args: Namespace) -> int:
    """Compose the config, then print it, sweep or train."""
    from hydra.types import RunMode

    from hackrun.cli import training
    from hackrun.cli.compose import Composer, output_folder
    from hackrun.cli.overrides import parse
    from hackrun.store.rundir import config_yaml

    with Composer(args.config_dir, args.config_name).open() as composer:
        shared, jobs = composer.sweep(args.overrides)
        if args.cfg:
            print(config_yaml(composer.config(jobs[0], complete=False)), end="")
            return 0
        if args.multirun or shared.hydra.mode == RunMode.MULTIRUN:
            from hackrun.cli.sweeping import sweep

            return sweep(args, composer, shared, jobs)
        if swept := [text for text in args.overrides if parse(text).is_sweep_override()]:
            raise SetupError(f"'{swept[0]}' has several values. Add -m to sweep over them; for a list write key=[a,b].")
        config = composer.config(args.overrides)
        folder = output_folder(shared.hydra.run)
    return training.start(config, folder, args.command_line)
