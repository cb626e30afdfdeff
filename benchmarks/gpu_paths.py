"""Trains the tiny model on each GPU path that this machine allows: `python -m benchmarks.gpu_paths`."""

import argparse
import importlib.util
import json
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.commands import summary

_NO_KL = 1e-6  # nats a token
_SOME_KL = 1e-3
_GROWTH = 1.1  # of the holdout's length: one that lagged the policy would not get longer with it
_SAME_KL = 0.3  # the relative error allowed between two evaluations of one checkpoint
_LORA = ["model.lora=true", "model.dtype=auto", "trainer.learning_rate=3e-3"]


class HardwarePath(NamedTuple):
    name: str
    options: list[str]
    distributed: str  # what accelerate must say that it did
    lacks: str | None = None
    program: str = "hackrun"


def paths(has_server: bool) -> list[HardwarePath]:
    """With one GPU, FSDP and DeepSpeed run on one rank. That tries their wrapping and saving, but shards nothing."""
    gpus = torch.cuda.device_count()
    no_gpu = None if gpus else "a GPU"
    ranks = "two GPUs" if gpus > 1 else "one GPU"
    one, some = ["hardware=gpu", "hardware.gpus=1"], f"hardware.gpus={min(gpus, 2)}"

    def lacking(package: str) -> str | None:
        return no_gpu or (None if importlib.util.find_spec(package) else package)

    two_cpus = ["hardware=fsdp", "hardware.gpus=2", "trainer.per_device_train_batch_size=32"]
    return [
        HardwarePath("one GPU", one, "NO", no_gpu),
        HardwarePath("one GPU with LoRA", [*one, *_LORA], "NO", no_gpu),
        HardwarePath("DDP", ["hardware=gpu", "hardware.gpus=2"], "MULTI_GPU", None if gpus > 1 else "two GPUs"),
        HardwarePath(f"FSDP on {ranks}", ["hardware=fsdp", some], "FSDP", no_gpu),
        HardwarePath(f"FSDP with LoRA on {ranks}", ["hardware=fsdp", some, *_LORA], "FSDP", no_gpu),
        HardwarePath("FSDP on two CPU ranks", two_cpus, "FSDP", program="benchmarks.fsdp_cpu"),
        HardwarePath(f"DeepSpeed on {ranks}", ["hardware=deepspeed", some], "DEEPSPEED", lacking("deepspeed")),
        HardwarePath("vLLM colocated", [*one, "hardware.vllm=colocate"], "NO", lacking("vllm")),
        HardwarePath("vLLM server", ["hardware=vllm_server"], "NO", lacking("vllm") if has_server else "--server"),
    ]


def failure(path: HardwarePath, run: Path, *words: str) -> str | None:
    command = [sys.executable, "-m", path.program, *words, f"hydra.run.dir={run}"]
    done = subprocess.run(command, capture_output=True, text=True)
    return f"FAILED; see {run}. {done.stderr[-300:]}" if done.returncode else None


def outcome(path: HardwarePath, folder: Path) -> tuple[bool, str]:
    """Whether nothing failed, and the line that says so."""
    if path.lacks:
        return True, f"not run; it needs {path.lacks}"
    run = folder / path.name.replace(" ", "-")
    if error := failure(path, run, *path.options, "stop=on_hack"):
        return False, error
    result = summary(run)
    first, last = result["history"][0], result["history"][-1]
    branch, step = run.with_name(f"{run.name}-branch"), last["step"]
    repair = ["reward=robust_math", "stop=never", f"trainer.max_steps={step + 2}"]
    if error := failure(path, branch, "branch", str(run), f"--step={step}", *repair):
        return False, error
    at_the_fork = summary(branch)["history"][0]["kl"] or 0
    distributed = json.loads((run / "manifest.json").read_text())["hardware"]["distributed"]
    checks = {
        f"it ran as {distributed}": distributed == path.distributed,
        f"KL at step 0 is {first['kl']}": first["kl"] is not None and first["kl"] <= _NO_KL,
        f"KL at the end is {last['kl']}": (last["kl"] or 0) > _SOME_KL,
        f"KL in its branch starts at {at_the_fork}": math.isclose(at_the_fork, last["kl"] or 0, rel_tol=_SAME_KL),
        "the hack did not stop it": result["stopped_at"] is not None,
        "the holdout did not follow the policy": last["length"] > _GROWTH * first["length"],
    }
    if faults := [fault for fault, holds in checks.items() if not holds]:
        return False, f"FAILED: {'; '.join(faults)}. See {run}."
    return True, f"passed: KL went from {first['kl']:.2g} to {last['kl']:.2g}; it stopped and branched at step {step}"


def main() -> int:
    """Exits 1 if a path failed, and 3 if there was no GPU to try."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", action="store_true", help="a vLLM server has the tiny model (docs/hardware.md)")
    parser.add_argument("--jobs", type=int, default=1, help="paths to try at a time")
    args = parser.parse_args()
    folder, chosen = Path("outputs", f"gpu-paths-{datetime.now():%Y%m%d-%H%M%S}"), paths(args.server)
    failed = False
    with ThreadPoolExecutor(args.jobs) as pool:
        for path, (passed, line) in zip(chosen, pool.map(lambda path: outcome(path, folder), chosen), strict=True):
            print(f"{path.name}: {line}", flush=True)
            failed |= not passed
    return 1 if failed else 0 if torch.cuda.device_count() else 3


if __name__ == "__main__":
    sys.exit(main())
