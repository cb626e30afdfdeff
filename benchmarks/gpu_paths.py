"""Trains the tiny model on each GPU path that this machine allows: `python -m benchmarks.gpu_paths [--server]`.

With --server, a vLLM server for the tiny model must be running on another GPU (docs/hardware.md).
"""

import importlib.util
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import torch

from benchmarks.commands import command, summary


def main() -> int:
    gpus, has = torch.cuda.device_count(), importlib.util.find_spec
    paths = {
        "one GPU": (["hardware=gpu", "hardware.gpus=1"], gpus >= 1, "a GPU"),
        "DDP": (["hardware=gpu", "hardware.gpus=2"], gpus >= 2, "two GPUs"),
        "FSDP": (["hardware=fsdp", "hardware.gpus=2"], gpus >= 2, "two GPUs"),
        "DeepSpeed": (
            ["hardware=deepspeed", "hardware.gpus=2"],
            gpus >= 2 and has("deepspeed"),
            "two GPUs and deepspeed",
        ),
        "vLLM colocated": (
            ["hardware=gpu", "hardware.gpus=1", "hardware.vllm=colocate"],
            gpus and has("vllm"),
            "a GPU and vllm",
        ),
        "vLLM server": (["hardware=vllm_server"], gpus and "--server" in sys.argv, "a server, and --server"),
    }
    folder, outcomes = Path("outputs", f"gpu-paths-{datetime.now():%Y%m%d-%H%M%S}"), []
    for name, (options, possible, needs) in paths.items():
        if not possible:
            print(f"{name}: not run; it needs {needs}")
            continue
        run = folder / name.replace(" ", "-")
        done = subprocess.run(command(*options, "stop=on_hack", f"hydra.run.dir={run}"), capture_output=True, text=True)
        # A holdout that lagged the policy would not get longer with it.
        history = summary(run)["history"] if done.returncode == 0 else []
        outcomes.append(
            bool(history and summary(run)["stopped_at"] and history[-1]["length"] > 1.1 * history[0]["length"])
        )
        print(f"{name}: {'passed' if outcomes[-1] else f'FAILED; see {run}. {done.stderr[-300:]}'}", flush=True)
    return 3 if not outcomes else int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
