"""`hackrun key=value ...`, the command with no name: one training run, or with -m a sweep."""

import functools
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from hackrun.cli import arguments
from hackrun.errors import SetupError
from hackrun.version import __version__

if TYPE_CHECKING:
    from hackrun.cli.compose import Composer

SUMMARY = "train with GRPO and watch for reward hacking"
_INFO_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def add_arguments(parser: ArgumentParser) -> None:
    """Declare Hydra's usual flags, and the overrides."""
    parser.add_argument("--version", action="version", version=f"hackrun {__version__}")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    parser.add_argument(
        "-c", "--cfg", nargs="?", const="job", choices=["job", "hydra", "all"], help="print the config and stop"
    )
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg, print only this part")
    parser.add_argument("--resolve", action="store_true", help="resolve Hydra's config too; the job's always is")
    parser.add_argument(
        "-i", "--info", nargs="?", const="all", choices=_INFO_TOPICS, help="print how the config is composed and stop"
    )
    parser.add_argument("--hydra-help", action="store_true", help="print Hydra's own help")
    parser.add_argument(
        "-sc", "--shell-completion", action="store_true", help='tab completion: eval "$(hackrun -sc install=bash)"'
    )
    arguments.add_config_dir(parser)
    arguments.add_config_name(parser)
    arguments.add_overrides(parser)


def run(args: Namespace) -> int:
    """Compose the config, then print it, sweep or train."""
    from hackrun.cli import inspecting
    from hackrun.cli.compose import Composer

    if args.package and not args.cfg:
        raise SetupError("--package chooses what --cfg prints. Add --cfg job.")
    printing = {"--hydra-help": args.hydra_help, "--cfg": args.cfg, "--info": args.info}
    if len(given := [flag for flag, value in printing.items() if value]) > 1:
        raise SetupError(f"{given[0]} and {given[1]} each print something and stop. Give only one of them.")
    if args.shell_completion:
        inspecting.complete(args.overrides, args.commands)
        return 0
    with Composer.of(args).open() as composer:
        if args.hydra_help:
            inspecting.show_hydra_help(args, composer)
        elif args.cfg:
            inspecting.show_config(args, composer)
        elif args.info:
            inspecting.show_info(args, composer)
        else:
            return _train(args, composer)
    return 0


def _train(args: Namespace, composer: "Composer") -> int:
    from hydra.types import RunMode

    from hackrun.cli import training
    from hackrun.cli.overrides import parse
    from hackrun.report import terminal

    if args.resolve:
        terminal.console().print(terminal.note_line("--resolve has no effect without --cfg."))
    raw = None if args.multirun else composer.raw_of_one_run(args.overrides)
    if raw is None:
        shared, jobs = composer.sweep(args.overrides)
        if args.multirun or shared.hydra.mode == RunMode.MULTIRUN:
            from hackrun.cli.sweeping import sweep

            return sweep(composer, shared, first_job=jobs[0])
        if swept := [text for text in args.overrides if parse(text).is_sweep_override()]:
            raise SetupError(f"'{swept[0]}' has several values. Add -m to sweep over them; for a list write key=[a,b].")
        raw = composer.raw(args.overrides)  # it raises the reason why this is no single run either
    return training.start(composer, raw, functools.partial(composer.resolved, raw), args.command_line)
