"""What `repeat` and `branch` share: a new run whose config is an earlier run's, with overrides."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from hackrun.cli import training
from hackrun.cli.changes import changed_config
from hackrun.cli.compose import Composer
from hackrun.cli.hydra_job import as_job, show_callbacks
from hackrun.config import RunConfig
from hackrun.report import terminal
from hackrun.store.own_folder import moved
from hackrun.store.rundir import RunDir
from hackrun.train import manifest
from hackrun.train.branching.parent import Branch


def start(args: Namespace, earlier: RunDir, branch_with: Callable[[RunConfig], Branch] | None) -> int:
    """Train, and return the exit code. Without `branch_with`, training starts afresh."""
    with Composer(args.config_dir, primary=args.config_path).open() as composer:
        raw = composer.raw(args.overrides)

        def plan_in(folder: Path) -> RunConfig | Branch:
            with as_job(raw, folder):
                config = changed_config(earlier.read_config(), args.overrides, composer)
            if own_folder := earlier.manifest().get("own_folder"):
                config = moved(config, Path(own_folder), folder.resolve())
            branch = branch_with(config) if branch_with else None
            for note in manifest.changed_files(earlier, config):
                if not (branch and note in branch.origin.notes):  # a branch says its own, and keeps them
                    terminal.console().print(terminal.note_line(note))
            show_callbacks(raw, branch.config if branch else config)
            return branch or config

        return training.start(composer, raw, plan_in, args.command_line)
