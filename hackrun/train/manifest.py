"""What a run records about itself so that it can be repeated."""

import contextlib
import functools
import hashlib
import platform
import subprocess
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec

from hackrun import plugins
from hackrun.config import RunConfig
from hackrun.records import Json
from hackrun.store.rundir import RunDir
from hackrun.tasks.task import Task
from hackrun.train.calibration.choices import Calibration
from hackrun.train.job import Job
from hackrun.version import __version__

_GIT_SECONDS = 10
_PACKAGES = ("torch", "transformers", "trl", "peft", "accelerate", "datasets", "numpy", "scipy", "vllm", "deepspeed")


def now() -> str:
    """The time in UTC, as the manifest writes it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def of_command(config: RunConfig, command: str, calibration: Calibration | None) -> dict[str, Json]:
    """What is known before training: the command, the versions and the files."""
    versions = {"hackrun": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return {
        "status": "running",
        "command": command,
        "seed": config.seed,
        "started": now(),
        "versions": versions,
        "git_commit": _git_commit(),
        "file_hashes": file_hashes(config),
        **of_stop_policy(config),
        **({"calibration": msgspec.to_builtins(calibration)} if calibration else {}),
    }


def of_stop_policy(config: RunConfig) -> dict[str, bool]:
    """Marks a run that may be rolled back, so that it is not done when its own training ends."""
    return {"rolling_back": True} if config.stop.max_rollbacks else {}


def of_trainer(job: Job, trainer: Any, architecture: Any, task: Task) -> dict[str, Json]:
    """What is known once the trainer is built: the hardware, the data, and whether a repeat would be exact."""
    import torch

    config = job.config
    has_llm = config.gold.is_an_llm or any(component.fn == "llm" for component in config.reward.components.values())
    inexact = {
        "GPU kernels are not deterministic": job.on_gpu,
        "vLLM seeds itself": trainer.args.use_vllm,
        "an LLM judge may answer differently": has_llm,
        "a resume may have sampled a batch again": job.has_log,
    }
    return {
        "world_size": trainer.accelerator.num_processes,
        "max_steps": trainer.state.max_steps,
        "hardware": {
            "device": torch.cuda.get_device_name() if job.on_gpu else "cpu",
            "distributed": trainer.accelerator.distributed_type.value,
            "threads": torch.get_num_threads(),
            "platform": f"{platform.system()} {platform.machine()}",
        },
        "model_revision": getattr(architecture, "_commit_hash", None) or config.model.revision,
        "data_hash": hashlib.sha256(msgspec.json.encode([task.train, task.holdout], enc_hook=str)).hexdigest(),
        "exact_repeat": not any(inexact.values()),
        "inexact_because": [reason for reason, holds in inexact.items() if holds],
    }


def file_hashes(config: RunConfig) -> dict[str, str]:
    """Of the data and code files that the config names."""
    references = [
        *(component.fn for component in config.reward.components.values()),
        *(str(each.args.get("function")) for each in config.reward.components.values() if each.penalises),
        *(plugin.fn for plugin in config.detectors.custom.values()),
        *config.detectors.features.values(),
        config.gold.fn or "",
        *config.task.tools,
        *config.task.environments.values(),
    ]
    paths = [*map(plugins.file_of, references), *(Path(p) for p in (config.task.path, config.holdout.path) if p)]
    return {str(path): _digest(path.resolve(), _version_of(path)) for path in paths if path and path.is_file()}


def _version_of(path: Path) -> tuple[int, int, int]:
    """It changes whenever the file is written or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


@functools.cache  # starting a branch asks several times, and a data file may be gigabytes long
def _digest(path: Path, version: tuple[int, int, int]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _git_commit() -> str | None:
    """Of the working directory, which is where a study's own files live."""
    try:
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True, timeout=_GIT_SECONDS).stdout.strip() or None
    except (OSError, subprocess.TimeoutExpired):
        return None


def changed_files(earlier: RunDir, config: RunConfig) -> list[str]:
    """A note for each file of `config` that is not as the earlier run had it."""
    before, current = earlier.manifest().get("file_hashes", {}), file_hashes(config)
    changed = [name for name, digest in before.items() if current.get(name, digest) != digest]
    return [f"{name} has changed since that run." for name in changed]
