"""hackrun with real FSDP on CPU ranks: `python -m benchmarks.fsdp_cpu hardware=fsdp hardware.gpus=2 [overrides]`.

PyTorch can shard a model over CPU ranks, but accelerate offers that only for GPUs. So two things are faked: hackrun is
told that there are two GPUs, and each rank's accelerator is told to shard. The launch, the loading of the weights and
the sharding are real.
"""

import os
import sys
from typing import Any
from unittest import mock

from hackrun.cli.main import main
from hackrun.config import HardwareConfig
from hackrun.train import hardware, run, worker
from hackrun.train.job import VARIABLE


def place_on_cpu(config: HardwareConfig, apart: bool) -> hardware.Placement:
    with mock.patch.object(hardware, "visible_gpus", return_value=["0", "1"]):
        placement = hardware.place(config, apart)
    placement.on_gpu = False
    placement.environment["CUDA_VISIBLE_DEVICES"] = ""
    return placement


def run_rank() -> None:
    from accelerate import DistributedType, PartialState
    from accelerate.state import AcceleratorState

    usual = AcceleratorState.__init__

    def sharding(state: Any, *args: Any, fsdp_plugin: Any = None, **options: Any) -> None:
        usual(state, *args, fsdp_plugin=fsdp_plugin, **options)
        if fsdp_plugin is not None:
            state.fsdp_plugin = fsdp_plugin
            state.distributed_type = PartialState().distributed_type = DistributedType.FSDP

    with mock.patch.object(AcceleratorState, "__init__", sharding):
        worker.main()


if __name__ == "__main__":
    if VARIABLE in os.environ:
        run_rank()
    else:
        # The launcher starts the module that has the worker's name.
        with mock.patch.object(run, "place", place_on_cpu), mock.patch.object(worker, "__name__", __spec__.name):
            sys.exit(main())
