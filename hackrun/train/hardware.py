"""Decides where a run goes, and how accelerate starts its ranks."""

import importlib.util
import os
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from hackrun.config import HardwareConfig
from hackrun.errors import SetupError, describe
from hackrun.store import files


@dataclass
class Placement:
    """How a run's ranks are started on this machine, and with which variables."""

    on_gpu: bool
    accelerate: dict[str, Any] | None = None  # the launcher's config; None trains in this process
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def machines(self) -> int:
        return int((self.accelerate or {}).get("num_machines", 1))

    @property
    def is_main_machine(self) -> bool:
        return not int((self.accelerate or {}).get("machine_rank", 0))


def place(config: HardwareConfig, apart: bool = False) -> Placement:
    """Check the `hardware` group against this machine, and say how training is to start on it.

    With `apart`, even one process is launched, so that its memory is free again for a training that follows.
    """
    gpus = [] if config.device == "cpu" else visible_gpus()
    if config.device == "cpu" and config.gpus:
        raise SetupError("hardware.gpus is set, but hardware=cpu uses none.")
    if not gpus and (needs := _what_needs_a_gpu(config)):
        raise SetupError(f"{needs} needs a CUDA GPU, and PyTorch sees none. Use hardware=cpu to train on the CPU.")
    for package, wanted in (("deepspeed", config.strategy == "deepspeed"), ("vllm", config.vllm)):
        if wanted and importlib.util.find_spec(package) is None:
            raise SetupError(f"This hardware setting needs {package}: pip install 'hackrun[{package}]'.")

    chosen = _choose(gpus, config)
    environment = {"CUDA_VISIBLE_DEVICES": ",".join(chosen)}
    if config.accelerate_config:
        launch = _read(Path(config.accelerate_config))
        local = max(1, int(launch.get("num_processes", 1)) // int(launch.get("num_machines", 1)))
        on_cpu = launch.get("use_cpu") or launch.get("distributed_type") == "MULTI_CPU" or config.device == "cpu"
        if not on_cpu and local > len(chosen):
            raise SetupError(
                f"{config.accelerate_config} asks for {local} GPUs on this machine, and there are {len(chosen)}."
            )
        chosen = [] if on_cpu else chosen
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(chosen)
    else:
        local = config.processes or max(len(chosen), 1)
        if local == 1 and config.strategy == "ddp" and chosen == gpus and not apart:
            return Placement(bool(chosen), None, environment)
        launch = _launcher(config, local)
        environment["GLOO_SOCKET_IFNAME"] = os.environ.get("GLOO_SOCKET_IFNAME", socket.if_nameindex()[0][1])
    if not chosen and int(launch.get("num_processes", 1)) > 1:
        # accelerate's own CPU launcher needs MPI. Its GPU launcher is torchrun, which starts CPU ranks just as well.
        launch |= {"distributed_type": "MULTI_GPU", "use_cpu": False, "gpu_ids": "all"}
    fair_share = os.environ.get("OMP_NUM_THREADS") or max(1, (os.cpu_count() or 1) // local)
    environment["OMP_NUM_THREADS"] = str(config.threads or fair_share)
    return Placement(bool(chosen), launch, environment)


def visible_gpus() -> list[str]:
    """Their names, as CUDA_VISIBLE_DEVICES takes them."""
    import torch

    count = torch.cuda.device_count()
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else [str(index) for index in range(count)]


def _what_needs_a_gpu(config: HardwareConfig) -> str | None:
    if config.device == "gpu":
        return "This hardware setting"
    if config.gpus:
        return "hardware.gpus"
    if config.strategy != "ddp":
        return config.strategy
    return "A vLLM server" if config.vllm == "server" else None


def _choose(gpus: list[str], config: HardwareConfig) -> list[str]:
    if not gpus:
        return []
    wanted = config.gpus or config.processes or len(gpus)
    indices = list(range(wanted)) if isinstance(wanted, int) else wanted
    if not all(0 <= index < len(gpus) for index in indices):
        raise SetupError(f"The run asks for GPUs {indices}, and this machine has {len(gpus)}.")
    if (config.processes or 0) > len(indices):
        raise SetupError(f"hardware.processes={config.processes} is more than the {len(indices)} GPUs chosen.")
    return [gpus[index] for index in indices]


def _launcher(config: HardwareConfig, processes: int) -> dict[str, Any]:
    with socket.socket() as probe:  # a port of its own, so that runs can share a machine
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = {
        "compute_environment": "LOCAL_MACHINE",
        "distributed_type": "MULTI_GPU" if processes > 1 else "NO",
        "num_processes": processes,
        "main_process_ip": "127.0.0.1",
        "main_process_port": port,
    }
    if config.strategy == "fsdp":
        sharding = {
            "fsdp_version": 2,
            "fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP",
            "fsdp_state_dict_type": "FULL_STATE_DICT",
            "fsdp_cpu_ram_efficient_loading": False,  # or any other model that a rank loads, such as a judge, is zeros
        }
        launch |= {"distributed_type": "FSDP", "fsdp_config": sharding}
    if config.strategy == "deepspeed":
        zero = {"zero_stage": 2, "gradient_accumulation_steps": "auto", "gradient_clipping": "auto"}
        launch |= {"distributed_type": "DEEPSPEED", "deepspeed_config": zero}
    return launch


def _read(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(files.read_text(path))
    except yaml.YAMLError as error:
        raise SetupError(f"Cannot read hardware.accelerate_config={path} ({describe(error)}).") from None
    if not isinstance(values, dict) or "distributed_type" not in values:
        raise SetupError(f"{path} is not an accelerate config: it has no distributed_type.")
    return values
