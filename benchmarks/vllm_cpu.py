"""Trains through a real colocated vLLM engine on the CPU, holdout included.

sh scripts/install_vllm_cpu.sh && outputs/vllm-cpu/bin/python -m benchmarks.vllm_cpu
"""

import functools
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.commands import summary

ENVIRONMENT = {
    "VLLM_HOST_IP": "127.0.0.1",  # or it opens a socket toward a public address to learn its own
    "MASTER_ADDR": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}


def adapt_the_cpu_build() -> None:

    import torch
    import vllm
    from vllm.model_executor.layers import utils

    def keep_the_weights(layer: Any, *_: Any, **__: Any) -> None:
        """The build's own version repacks and drops them, so TRL could not send new ones."""
        layer.cpu_linear = torch.nn.functional.linear

    utils.dispatch_cpu_unquantized_gemm = keep_the_weights
    vllm.LLM.__init__ = functools.partialmethod(vllm.LLM.__init__, enforce_eager=True, dtype="float32")


def main() -> None:
    os.environ.update(ENVIRONMENT)
    adapt_the_cpu_build()
    from hackrun.cli.main import main as hackrun
    from hackrun.reading import rows
    from hackrun.reading.reader import RunReader

    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch)
        sizes = ["trainer.max_steps=4", "holdout.every=2", "holdout.n_prompts=8", "trainer.vllm_max_model_length=128"]
        assert (
            hackrun(
                [
                    "model=smol135m",
                    "hardware=cpu",
                    "hardware.vllm=colocate",
                    *sizes,
                    f"hydra.run.dir={run}",
                    *sys.argv[1:],
                ]
            )
            == 0
        )
        history, gaps = summary(run)["history"], [row["sampling_gap"] for row in rows.metric_rows(RunReader(run))]
    # The policy moves, so stale weights in the engine would open a gap between its log-probabilities and the trainer's.
    assert [entry["step"] for entry in history] == [0, 2, 4] and history[-1]["kl"] > 1e-3 and max(gaps) < 1e-3
    print(f"passed: KL reached {history[-1]['kl']:.3f}, and the engine stayed within {max(gaps):.1e} of the trainer")


if __name__ == "__main__":
    main()
