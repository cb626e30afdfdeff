"""Every private name of Hydra's that hackrun uses.

`@hydra.main` will not do: it reads sys.argv itself, exits 1 on any error, and has no hook for how a config is loaded.
So this builds the object that it would build, with a loader of our own.
"""

import copy
import functools
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import DefaultsList
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from hackrun.cli import secrets
from hackrun.cli.config_groups import CONF
from hackrun.cli.overrides import for_hydra, parse, split_label
from hackrun.store import files

__all__ = ["Hydra", "context_for", "is_local_launcher", "is_plain_sweeper", "new_hydra"]

_HYDRAS_OWN_PLUGINS = "hydra._internal.core_plugins."


def new_hydra(primary: Path | None, extra: Path | None) -> Hydra:
    """Configs are sought in `primary`, then among hackrun's and Hydra's own, then in `extra`."""
    version.setbase("1.3")
    Plugins.instance().register(_UserFolder)
    path = create_config_search_path(None)
    path.prepend("hackrun", f"file://{CONF}")
    if primary:
        path.prepend("main", f"{_UserFolder.scheme()}://{primary.resolve()}")
    if extra:
        path.prepend("command-line", f"{_UserFolder.scheme()}://{extra.resolve()}", SearchPathQuery("schema"))
    return Hydra("hackrun", _Loader(path))


def context_for(hydra: Hydra, raw: DictConfig) -> HydraContext:
    """What a job, a launcher or a sweeper needs. This builds the callbacks."""
    return HydraContext(config_loader=hydra.config_loader, callbacks=Callbacks(raw))


def is_local_launcher(raw: DictConfig) -> bool:
    """Whether jobs run here, one after another, as against through a plugin such as Slurm's."""
    return bool(raw.hydra.launcher._target_.startswith(_HYDRAS_OWN_PLUGINS))


def is_plain_sweeper(raw: DictConfig) -> bool:
    """Whether it runs a grid, as against searching for the best value of an objective."""
    return bool(raw.hydra.sweeper._target_.startswith(_HYDRAS_OWN_PLUGINS))


class _Loader(ConfigLoaderImpl):
    """Needs no `+` before a new key, takes any label for `arm`, and returns no secret."""

    def __init__(self, path: ConfigSearchPath) -> None:
        super().__init__(path)
        self._groups_of: dict[str | None, set[str]] = {}
        self._loaded: dict[tuple[object, ...], DictConfig] = {}

    def __getstate__(self) -> dict[str, object]:
        """A launcher pickles the loader to disk, and the cache's keys are overrides as typed, secrets included."""
        return {**vars(self), "_loaded": {}}

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        key = (config_name, run_mode, *overrides)
        if key not in self._loaded:  # a sweep asks for each job twice, and composing is slow
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="hydra")
                label, given = self._rewritten(config_name, overrides)
                raw = super().load_configuration(config_name, given, run_mode, from_shell, validate_sweep_overrides)
            if label is not None:
                OmegaConf.update(raw, "arm", label, force_add=True)
            secrets.hide_in_config(raw)
            _record_as_typed(overrides, raw)
            self._loaded[key] = raw
        return copy.deepcopy(self._loaded[key])

    def compute_defaults_list(self, config_name: str | None, overrides: list[str], run_mode: RunMode) -> DefaultsList:
        return super().compute_defaults_list(config_name, self._rewritten(config_name, overrides)[1], run_mode)

    def _rewritten(self, config_name: str | None, overrides: Sequence[str]) -> tuple[str | None, list[str]]:
        label, others = split_label(overrides, functools.partial(self.get_group_options, "arm"))
        is_group = self._parse_overrides_and_create_caching_repo(config_name, others)[1].group_exists
        # Only a `+` before a group needs to know the config's own groups, and finding those is slow.
        adds_a_group = any(text.startswith("+") and is_group(parse(text).key_or_group) for text in others)
        default_groups = self._default_groups(config_name, others) if adds_a_group else ()
        return label, [for_hydra(text, default_groups, is_group) for text in others]

    def _default_groups(self, config_name: str | None, overrides: Sequence[str]) -> set[str]:
        if config_name not in self._groups_of:
            search = [text for text in overrides if parse(text).key_or_group == "hydra.searchpath"]
            defaults = super().compute_defaults_list(config_name, search, RunMode.MULTIRUN)
            self._groups_of[config_name] = set(defaults.overrides.known_choices)
        return self._groups_of[config_name]


def _record_as_typed(overrides: Sequence[str], raw: DictConfig) -> None:
    typed = [secrets.hidden_override(text) for text in overrides]
    raw.hydra.overrides.hydra = [text for text in typed if parse(text).is_hydra_override()]
    raw.hydra.overrides.task = task = [text for text in typed if not parse(text).is_hydra_override()]
    style = raw.hydra.job.config.override_dirname
    name = get_overrides_dirname(list(map(parse, task)), style.exclude_keys, style.item_sep, style.kv_sep)
    raw.hydra.job.override_dirname = secrets.without_references(name)


class _UserFolder(FileConfigSource):
    """Hydra's own source reads only plain UTF-8 files that end in .yaml."""

    @staticmethod
    def scheme() -> str:
        return "folder"

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path).is_file()

    def load_config(self, config_path: str) -> ConfigResult:
        file = self._file(config_path)
        text = io.StringIO(files.read_text(file), newline=None)
        text.name = str(file.relative_to(self.path))  # for YAML's error messages
        header = self._get_header_dict(text.getvalue())
        return ConfigResult(self.provider, self.full_path(), OmegaConf.load(text), header)

    def _file(self, config_path: str) -> Path:
        stem = config_path.removesuffix(".yaml").removesuffix(".yml")
        usual = Path(self.path, f"{stem}.yaml")
        return usual if usual.exists() else Path(self.path, f"{stem}.yml")
