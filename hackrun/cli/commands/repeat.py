"""`hackrun repeat RUN`."""

from argparse import ArgumentParser, Namespace

from hackrun.cli import arguments
from hackrun.cli.config_groups import options

SUMMARY = "train again from a run's config.yaml"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the run, and what may be changed in its config."""
    arguments.add_config_dir(parser)
    arguments.add_run(parser)
    arguments.add_overrides(parser)


def run(args: Namespace) -> int:
    """Start a new run from the saved config, with the overrides applied."""
    from hackrun.cli import training
    from hackrun.cli.compose import Composer, output_folder
    from hackrun.cli.overrides import applied, parse
    from hackrun.cli.resolve import resolve
    from hackrun.report import terminal
    from hackrun.store.rundir import RunDir
    from hackrun.train import manifest

    earlier = RunDir.existing(args.path)
    values = earlier.read_config()
    groups = options(args.config_dir)
    ours = [text for text in args.overrides if not text.lstrip("+").startswith("hydra")]
    choices = [text for text in ours if parse(text).key_or_group in groups]
    with Composer(args.config_dir).open() as composer:
        folder = output_folder(composer.raw(args.overrides).hydra.run)
        if choices:
            values = composer.regrouped(values, choices)
    config = resolve(applied(values, [text for text in ours if text not in choices]), args.config_dir)
    hashes = manifest.file_hashes(config)
    for name, digest in earlier.manifest().get("file_hashes", {}).items():
        if hashes.get(name, digest) != digest:
            terminal.console().print(terminal.plain(f"Note: {name} has changed since that run.", "cyan"))
    return training.start(config, folder, args.command_line)
