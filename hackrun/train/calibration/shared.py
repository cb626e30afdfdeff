"""Runs the sampling pass once for a folder, so that a run's machines and a sweep's seeds share its choices."""

import os
import subprocess
import sys
from pathlib import Path

import filelock
import msgspec
from msgspec.structs import replace

from hackrun.config import RunConfig
from hackrun.errors import SetupError
from hackrun.report import terminal
from hackrun.store.ids import fingerprint
from hackrun.train.calibration.choices import Calibration
from hackrun.train.calibration.settings import keys_to_choose, with_choices
from hackrun.train.hardware import place
from hackrun.train.job import VARIABLE, Job

_SAMPLING_KEYS = ("max_completion_length", "temperature", "top_p", "chat_template_kwargs")
_DIED = "its process died, as when memory runs out"


def calibrated(config: RunConfig, folder: Path) -> tuple[RunConfig, Calibration | None]:
    """The config with its `auto` settings chosen. The model is sampled unless `folder` has the choices already."""
    if not (keys := keys_to_choose(config)):
        return config, None
    file, screen = _file(config, folder), terminal.console(stderr=True)
    file.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(file.with_suffix(".lock")):
        if not file.exists():
            screen.print(terminal.plain(f"Sampling {config.model.name} to choose {', '.join(keys)}."))
            _sample(config, file)
    chosen = _read(file)
    settings = " ".join(f"{key}={getattr(chosen, key.rpartition('.')[2])}" for key in keys)
    screen.print(f"Chosen: {settings}")
    for warning in chosen.warnings:
        screen.print(terminal.note_line(warning))
    return with_choices(config, chosen), chosen


def as_recorded(config: RunConfig, folder: Path) -> RunConfig:
    """With the choices that `folder` holds for it, if any. Nothing is sampled."""
    file = _file(config, folder)
    return with_choices(config, _read(file)) if keys_to_choose(config) and file.exists() else config


def _file(config: RunConfig, folder: Path) -> Path:
    """Named after all that can change the model's first replies."""
    model = replace(config.model, lora=bool(config.model.lora), recipe={}, length_cap=1)
    task = replace(config.task, train_system_prompt=None, max_prompts=None)
    sampling = [config.trainer.get(key) for key in _SAMPLING_KEYS]
    return folder / "calibration" / f"{fingerprint([model, task, sampling])}.json"


def _read(file: Path) -> Calibration:
    return msgspec.json.decode(file.read_bytes(), type=Calibration)


def _sample(config: RunConfig, file: Path) -> None:
    placement = place(config.hardware)
    job = msgspec.json.encode(Job(config, str(file.parent), placement.on_gpu)).decode()
    environment = {**os.environ, **placement.environment, VARIABLE: job}
    done = subprocess.run([sys.executable, "-m", "hackrun.train.calibration.sampling", str(file)], env=environment)
    if done.returncode:
        report = file.with_suffix(".error")
        cause = report.read_text() if report.exists() else _DIED
        report.unlink(missing_ok=True)
        raise SetupError(f"The sampling pass failed: {cause.rstrip('.')}.")
