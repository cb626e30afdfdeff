"""The commands that train: `hackrun`, `hackrun repeat` and `hackrun resume`."""

import shlex
from argparse import Namespace

from hydra.types import RunMode

from hackrun.cli.compose import Composer, output_folder
from hackrun.cli.groups import options
from hackrun.cli.overrides import applied, parse
from hackrun.cli.resolve import resolve
from hackrun.config import RunConfig
from hackrun.errors import HackrunError, SetupError
from hackrun.report import terminal
from hackrun.store.rundir import RunDir, config_yaml
from hackrun.train import manifest
from hackrun.train import run as running


def train(args: Namespace) -> int:
    with Composer(args.config_dir, args.config_name).open() as composer:
        shared, jobs = composer.sweep(args.overrides)
        if not args.cfg and (args.multirun or shared.hydra.mode == RunMode.MULTIRUN):
            from hackrun.cli.sweeping import sweep

            return sweep(args, composer, shared, jobs)
        if not args.cfg and (swept := [text for text in args.overrides if parse(text).is_sweep_override()]):
            raise SetupError(f"'{swept[0]}' has several values. Add -m to sweep over them; for a list write key=[a,b].")
        config = composer.config(jobs[0], complete=False) if args.cfg else composer.config(args.overrides)
        folder = output_folder(shared.hydra.run.dir, "hydra.run.dir", args.overrides)
    if args.cfg:
        print(config_yaml(config), end="")
        return 0
    return _start(config, RunDir(folder), args)


def repeat(args: Namespace) -> int:
    earlier = RunDir.existing(args.path)
    values = earlier.read_config()
    groups = options(args.config_dir)
    ours = [text for text in args.overrides if not text.lstrip("+").startswith("hydra")]
    choices = [text for text in ours if parse(text).key_or_group in groups]
    with Composer(args.config_dir).open() as composer:
        folder = output_folder(composer.raw(args.overrides).hydra.run.dir, "hydra.run.dir", args.overrides)
        if choices:
            values = composer.regrouped(values, choices)
    config = resolve(applied(values, [text for text in ours if text not in choices]), args.config_dir)
    hashes = manifest.file_hashes(config)
    for name, digest in earlier.manifest().get("file_hashes", {}).items():
        if hashes.get(name, digest) != digest:
            terminal.console().print(terminal.plain(f"Note: {name} has changed since that run.", "cyan"))
    return _start(config, RunDir(folder), args)


def resume(args: Namespace) -> int:
    run = RunDir.existing(args.path)
    config = resolve(run.read_config())
    if run.manifest().get("status") in running.DONE:
        terminal.console().print("That run had already ended.")
    elif run.last_checkpoint()[0] is None and not run.is_being_written():
        terminal.console().print("It has no whole checkpoint, so it starts again from step 0.")
    return _finish(running.resume(config, run), config, run)


def _start(config: RunConfig, run: RunDir, args: Namespace) -> int:
    return _finish(running.start(config, run, shlex.join(args.command_line)), config, run)


def _finish(outcome: running.Outcome, config: RunConfig, run: RunDir) -> int:
    if outcome.result:
        screen = terminal.console()
        terminal.print_verdict(screen, outcome.result)
        terminal.print_report_path(screen, run.report)
    if outcome.error:
        unfinished = run.manifest().get("status") not in running.DONE
        raise HackrunError(outcome.error + f" To go on: hackrun resume {run.path}" * unfinished)
    return int(outcome.result is not None and outcome.result.verdict in config.stop.fail_on)
