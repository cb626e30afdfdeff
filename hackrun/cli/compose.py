"""Composes Hydra's config groups and overrides into typed configs, one for each job."""

import contextlib
import copy
import itertools
import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml
from hydra.errors import ConfigCompositionException, HydraException, MissingConfigException
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from hackrun.cli.arguments import DEFAULT_CONFIG_NAME
from hackrun.cli.changes import with_repair_resolved
from hackrun.cli.config_groups import CONF, config_files, options
from hackrun.cli.folders import OutputFolder
from hackrun.cli.hydra_adapter import Hydra, context_for, new_hydra
from hackrun.cli.hydra_job import as_job, modules_stay_importable
from hackrun.cli.overrides import applied, choices_of, parse
from hackrun.cli.resolve import resolve
from hackrun.config import AUTO, AUTO_KEYS, RunConfig, auto_mark
from hackrun.errors import SetupError, describe
from hackrun.settings import unknown_name

_PLUGIN_EXTRAS = {
    "hydra/sweeper/optuna": "optuna",
    "hydra/launcher/submitit_slurm": "slurm",
    "hydra/launcher/submitit_local": "slurm",
}


@dataclass
class Composer:
    """Turns a command's overrides into configs, from hackrun's files and the user's. Use it inside `open()`."""

    folder: Path | None = None  # --config-dir: its configs are added to hackrun's
    name: str = DEFAULT_CONFIG_NAME
    primary: Path | None = None  # --config-path: its configs come before hackrun's
    hydra: Hydra = field(init=False, repr=False)

    @classmethod
    def of(cls, args: Namespace) -> "Composer":
        """With the folders and the top-level config that a command's flags name."""
        return cls(args.config_dir, args.config_name, args.config_path)

    @property
    def folders(self) -> list[Path]:
        """The user's own."""
        return [folder for folder in (self.primary, self.folder) if folder]

    @property
    def flags(self) -> list[str]:
        """The words that choose these configs on a command line."""
        name = None if self.name == DEFAULT_CONFIG_NAME else self.name
        values = {"--config-path": self.primary, "--config-dir": self.folder, "--config-name": name}
        return [word for flag, value in values.items() if value for word in (flag, str(value))]

    @contextlib.contextmanager
    def open(self) -> Iterator["Composer"]:
        """Start Hydra, and turn its errors into plain messages."""
        for flag, folder in (("--config-path", self.primary), ("--config-dir", self.folder)):
            if folder and not folder.is_dir():
                raise SetupError(f"{flag}: there is no folder {folder}.")
        if self.folder:
            _check_names(self.folder)
        with _explained(self):
            self.hydra = new_hydra(self.primary, self.folder)
            yield self

    def raw(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        """With Hydra's own settings under `hydra`, and nothing resolved."""
        return self.hydra.compose_config(self.name, list(overrides), mode)

    def raw_of_one_run(self, overrides: Sequence[str]) -> DictConfig | None:
        """None for a sweep, or for what composes only as one. Asking this first saves most commands a composition."""
        if any(parse(text).is_sweep_override() for text in overrides):
            return None
        try:
            raw = self.raw(overrides)
        except ConfigCompositionException:  # such as a group that only the config's own sweep chooses
            return None
        return None if raw.hydra.mode == RunMode.MULTIRUN else raw

    def config(self, overrides: Sequence[str], complete: bool = True) -> RunConfig:
        """Unless `complete`, a required value may be left as ???."""
        raw = self.raw(overrides)
        raw.hydra.job.id = raw.hydra.job.num = 0  # as the first job of a sweep
        return self.resolved(raw, output_folder(raw, "run").path, complete)

    def resolved(self, raw: DictConfig, output: Path, complete: bool = True) -> RunConfig:
        """The config of a job that writes to `output`."""
        with as_job(raw, output) as job:
            chosen = OmegaConf.masked_copy(job, [str(key) for key in job if key != "hydra"])
            OmegaConf.copy_cache(job, chosen)  # so that `${now:...}` is the time in the folder's name
            return with_repair_resolved(resolve(_plain(chosen, complete), self.folder, self.primary), self)

    def sweep(self, overrides: Sequence[str]) -> tuple[DictConfig, list[list[str]]]:
        """The settings that all jobs share, and each job's overrides as a grid. A sweeper may choose other jobs."""
        shared = self.raw(overrides, RunMode.MULTIRUN)
        preset = [f"{key}={value}" for key, value in (shared.hydra.sweeper.get("params") or {}).items()]
        # As in Hydra, the command line replaces a sweep that the config sets for the same key.
        wanted = {parse(text).key_or_group: text for text in [*preset, *overrides]}
        choices = [choices_of(text, self.hydra.config_loader) for text in wanted.values()]
        return shared, [list(job) for job in itertools.product(*choices)]

    def context(self, raw: DictConfig) -> HydraContext:
        """With the callbacks that `raw` names."""
        with modules_stay_importable(raw), as_job(raw) as job:
            return context_for(self.hydra, job)

    def regrouped(self, values: dict[str, Any], choices: Sequence[str]) -> dict[str, Any]:
        """A saved config's values, with whole groups replaced by choices such as `stop=on_hack`."""
        groups = [parse(text).key_or_group for text in choices]
        if whole := [group for group in groups if group in ("model", "experiment", "arm")]:
            raise SetupError(f"{whole[0]}=... changes settings in other groups too. Start a new run instead.")
        raw = self.raw(choices)
        merged = OmegaConf.create({**_referred_to(values), **{group: raw[group] for group in groups}})
        fresh = _plain(merged, complete=False)
        return {**values, **{group: fresh[group] for group in groups}}


def output_folder(raw: DictConfig, section: Literal["run", "sweep"]) -> OutputFolder:
    """The folder that `hydra.run` or `hydra.sweep` names. Nothing is created yet."""
    unresolved: Any = OmegaConf.to_container(raw.hydra[section], resolve=False)
    with as_job(raw) as job:
        path = Path(str(job.hydra[section].dir)).expanduser()
        OmegaConf.copy_cache(job, raw)  # the clock is read once
    return OutputFolder(path, time_stamped="${now:" in str(unresolved["dir"]))


def _plain(composed: DictConfig, complete: bool) -> dict[str, Any]:
    """With its references resolved. One to a key that is `auto` becomes a mark, which calibration replaces."""
    composed = copy.deepcopy(composed)
    undecided = [key for key in AUTO_KEYS if OmegaConf.select(composed, key) == AUTO]
    for key in undecided:
        OmegaConf.update(composed, key, auto_mark(key))
    values: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=complete)
    return applied(values, [f"{key}={AUTO}" for key in undecided])


def _referred_to(values: dict[str, Any]) -> dict[str, Any]:
    """The saved values that a group's options may refer to."""
    return {"seed": values.get("seed", 0), "model": values.get("model", {})}


def _check_names(folder: Path) -> None:
    """A file in --config-dir loses to a built-in one of the same name, and Hydra would not say so."""
    for file in config_files(folder):
        built_in = CONF / file.relative_to(folder).with_suffix(".yaml")
        if built_in.exists() and built_in.read_bytes() != file.read_bytes():
            raise SetupError(
                f"{file} has the name of a built-in config, which Hydra would use instead. "
                "Rename it, or put your folder first with --config-path."
            )


@contextlib.contextmanager
def _explained(composer: Composer) -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        raise SetupError(_no_such_config(error, composer)) from None
    except MissingMandatoryValue as error:
        raise SetupError(f"{error.full_key} needs a value: add {error.full_key}=... to the command.") from None
    except yaml.YAMLError as error:
        raise SetupError(f"A config file is not valid YAML: {describe(error).partition(': ')[2]}") from None
    except (HydraException, OmegaConfBaseException) as error:
        cause = error if str(error) else error.__cause__
        raise SetupError(re.sub(r"\s+", " ", str(cause).split("Config search path")[0]).strip()) from None


def _no_such_config(error: MissingConfigException, composer: Composer) -> str:
    missing = error.missing_cfg_file or ""
    group, _, name = missing.rpartition("/")
    if extra := _PLUGIN_EXTRAS.get(missing):
        return f"{group}={name} needs a plugin: pip install 'hackrun[{extra}]'."
    if known := options(*composer.folders).get(group) or (group and error.options):
        hint = "" if composer.folders or group.startswith("hydra/") else " An option of your own needs --config-dir."
        return unknown_name("option", f"{group}=", name, known) + hint
    return f"There is no config named '{missing}'. Is --config-dir right?"
