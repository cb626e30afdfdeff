"""`hackrun resume RUN`."""

from argparse import ArgumentParser, Namespace

from hackrun.cli import arguments

SUMMARY = "continue an interrupted run"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the run. Its config cannot be changed."""
    arguments.add_run(parser)


def run(args: Namespace) -> int:
    """Train on from the run's last whole checkpoint."""
    from hackrun.cli import training
    from hackrun.cli.resolve import resolve
    from hackrun.report import terminal
    from hackrun.store.rundir import RunDir
    from hackrun.train import run as running

    folder = RunDir.existing(args.path)
    if (root := folder.rollback_root) and root.is_rolling_back:
        folder = root  # it takes up this branch, and makes any that follow
    config = resolve(folder.read_config())
    if folder.is_done:
        terminal.console().print("That run had already ended.")
    elif not folder.has_trained and folder.last_checkpoint() is None and not folder.is_being_written():
        terminal.console().print("It has no whole checkpoint, so it starts again from step 0.")
    return training.finish(running.resume(config, folder), config, folder)
