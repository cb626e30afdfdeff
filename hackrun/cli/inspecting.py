"""The flags that print something and train nothing: --cfg, --info, --hydra-help and --shell-completion."""

import contextlib
import io
import logging
import os
import shlex
from argparse import Namespace
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import yaml
from hydra.core.utils import env_override
from omegaconf import OmegaConf

from hackrun.cli import arguments
from hackrun.cli.compose import Composer
from hackrun.cli.overrides import choices_of
from hackrun.config import RunConfig
from hackrun.errors import SetupError
from hackrun.settings import unknown_name
from hackrun.store.redact import masked
from hackrun.store.rundir import config_values
from hackrun.train.calibration.settings import with_stand_ins

_MISSING = "???"


def show_config(args: Namespace, composer: Composer) -> None:
    """Of a sweep, the first job's."""
    package = None if args.package == "_global_" else args.package
    if args.cfg == "job":
        config = composer.config(composer.sweep(args.overrides)[1][0], complete=False)
        if composer.folders or any("trainer" in text or "recipe" in text for text in args.overrides):
            _check_trainer(config)
        _print_package(config_values(config), package)
        return
    overrides = _one_value_each(args, composer)
    if package:
        _selected(OmegaConf.to_container(composer.hydra.get_sanitized_cfg(composer.raw(overrides), args.cfg)), package)
    with _without_secrets():
        composer.hydra.show_cfg(composer.name, overrides, args.cfg, package, args.resolve)


def show_info(args: Namespace, composer: Composer) -> None:
    """Print Hydra's account of how the config is composed, with any secrets masked."""
    with _without_secrets():
        composer.hydra.show_info(args.info, composer.name, _one_value_each(args, composer))


def show_hydra_help(args: Namespace, composer: Composer) -> None:
    """Print Hydra's own help, with hackrun's flags in it."""
    with _without_secrets():
        composer.hydra.hydra_help(composer.name, args.parser, args)


def complete(overrides: Sequence[str], commands: Collection[str]) -> None:
    """`overrides` is `install=SHELL`, `uninstall=SHELL`, or the `query=SHELL` that the shell sends at a tab."""
    action, _, shell = overrides[0].partition("=") if len(overrides) == 1 else ("", "", "")
    with Composer().open() as composer:
        shells = sorted(composer.hydra.get_shell_to_plugin_map(composer.hydra.config_loader))
        if action not in ("install", "uninstall", "query") or shell not in shells:
            raise SetupError(f"--shell-completion takes install=SHELL or uninstall=SHELL, for {', '.join(shells)}.")
        if action != "query":
            composer.hydra.shell_completion(None, list(overrides))
            return
    # Half a command is often not a valid one, and an error would land in the middle of what is being typed.
    with contextlib.suppress(Exception, SystemExit), contextlib.redirect_stderr(io.StringIO()):
        _suggest(os.environ["COMP_LINE"], overrides[0], commands)


def _suggest(line: str, query: str, commands: Collection[str]) -> None:
    program, _, rest = line.lstrip().partition(" ")
    first, space, later = rest.lstrip().partition(" ")
    if not space:
        print(*(name for name in commands if name.startswith(first)), sep="\n")
    elif first == "probe":
        rest = later
    elif first in commands:
        return  # the shell then offers files
    chosen = arguments.config_flags(shlex.split(rest))
    with Composer.of(chosen).open() as composer, env_override({"COMP_LINE": f"{program} {rest}"}):
        composer.hydra.shell_completion(composer.name, [query])


def _one_value_each(args: Namespace, composer: Composer) -> list[str]:
    return [choices_of(text, composer.hydra.config_loader)[0] for text in args.overrides]


def _check_trainer(config: RunConfig) -> None:
    """This loads TRL, which takes seconds."""
    from hackrun.train import library_logs

    with library_logs.libraries_logged_to(None):
        from hackrun.train.arguments import check_trainer

    trainer = with_stand_ins(config).trainer
    check_trainer({key: None if value == _MISSING else value for key, value in trainer.items()})


def _print_package(values: dict[str, Any], package: str | None) -> None:
    chosen = _selected(values, package) if package else values
    if not isinstance(chosen, dict | list):
        print("null" if chosen is None else chosen)
        return
    if package:
        print(f"# @package {package}")
    print(yaml.safe_dump(chosen, sort_keys=False, allow_unicode=True), end="")


def _selected(values: Any, package: str) -> Any:
    parents = ""
    for key in package.split("."):
        if not isinstance(values, dict) or key not in values:
            raise SetupError(
                f"--package: {unknown_name('key', parents, key, values if isinstance(values, dict) else ())}"
            )
        values, parents = values[key], f"{parents}{key}."
    return values


@contextlib.contextmanager
def _without_secrets() -> Iterator[None]:
    """Hydra prints through the root logger too, which it sets up and never puts back."""
    root, printed = logging.getLogger(), io.StringIO()
    level, handlers = root.level, list(root.handlers)
    try:
        with contextlib.redirect_stdout(printed):
            yield
    finally:
        root.setLevel(level)
        root.handlers = handlers
    print(masked(printed.getvalue()), end="")
