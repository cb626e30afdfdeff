"""Runs a piece of work as a Hydra job, with its working directory, variables, logging and callbacks."""

import contextlib
import copy
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, env_override, run_job
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict

from hackrun.config import RunConfig
from hackrun.records import Json
from hackrun.store.rundir import config_values


@contextlib.contextmanager
def as_job(raw: DictConfig, folder: Path | None = None) -> Iterator[DictConfig]:
    """A copy of a composed config, whose `${hydra:...}` and `${oc.env:...}` resolve as in a job in `folder`."""
    job, before = copy.deepcopy(raw), HydraConfig.instance().cfg
    if folder:
        job.hydra.runtime.output_dir = literal(str(folder.resolve()))
    HydraConfig.instance().set_config(job)
    try:
        with env_override(dict(job.hydra.job.env_set) if folder else {}):
            yield job
    finally:
        HydraConfig.instance().cfg = before


def run_as_job(raw: DictConfig, context: HydraContext, folder: Path, work: Callable[[], object]) -> JobReturn:
    """Hydra makes `folder`, and catches what `work` raises."""
    job = copy.deepcopy(raw)
    job.hydra.runtime.output_dir = literal(str(folder.resolve()))
    with modules_stay_importable(raw):
        return run_job(lambda _: work(), job, "hydra.runtime.output_dir", None, context)


@contextlib.contextmanager
def modules_stay_importable(raw: DictConfig) -> Iterator[None]:
    """`module:name` is sought where the command was typed, even after `hydra.job.chdir`, and in every process."""
    start = raw.hydra.runtime.cwd
    if start not in sys.path:
        sys.path.append(start)
    search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), start]))
    with env_override({"PYTHONPATH": search_path} if raw.hydra.job.chdir else {}):
        yield


def show_callbacks(raw: DictConfig, config: RunConfig) -> None:
    """Puts a config that Hydra did not compose where its callbacks look for the job's."""
    with open_dict(raw):
        raw.update(_as_text(config_values(config)))


def _as_text(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return literal(value) if isinstance(value, str) else value


def literal(text: str) -> str:
    """Text that OmegaConf will not take for an interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)  # backslashes just before one are escapes too


def typed_overrides(raw: DictConfig) -> list[str]:
    """Those that composed `raw`, with references in place of secrets."""
    typed: Any = OmegaConf.to_container(raw.hydra.overrides)
    return [*typed["task"], *typed["hydra"]]


def environment_varies(raw: DictConfig) -> bool:
    """Whether `hydra.job.env_set` refers to the job or its config, so that jobs may get different variables."""
    values = OmegaConf.to_container(raw.hydra.job.env_set)
    assert isinstance(values, dict)
    return any("${" in str(value).replace("${oc.env:", "") for value in values.values())
