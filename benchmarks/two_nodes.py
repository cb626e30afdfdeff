"""Two "nodes" on loopback, each started with its own accelerate config: `python -m benchmarks.two_nodes`."""

import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import yaml

from benchmarks.commands import command, summary


def on_both(run: Path, *words: object) -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    nodes = []
    for rank in range(2):
        cluster = {"distributed_type": "MULTI_CPU", "num_machines": 2, "num_processes": 2, "machine_rank": rank}
        address = {"main_process_ip": "127.0.0.1", "main_process_port": port, "same_network": True}
        config = run.with_name(f"node{rank}.yaml")
        config.write_text(yaml.safe_dump({"compute_environment": "LOCAL_MACHINE", **cluster, **address}))
        options = [f"hardware.accelerate_config={config}", f"hydra.run.dir={run}"]
        environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        nodes.append(subprocess.Popen(command(*words, *options), env=environment))
    assert [node.wait(600) for node in nodes] == [0, 0]
    assert json.loads((run / "manifest.json").read_text())["world_size"] == 2


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run, branch = Path(scratch) / "run", Path(scratch) / "branch"
        on_both(run, "trainer.per_device_train_batch_size=32", "stop=on_hack")
        result = summary(run)
        step = result["history"][-1]["step"]
        assert result["n_rollouts"] == 64 * step
        print(f"two nodes: {result['verdict']}, stopped together at step {step}")

        repair = ["reward=robust_math", "stop=never", f"trainer.max_steps={step + 5}"]
        on_both(branch, "branch", run, f"--step={step}", *repair)
        assert summary(branch)["n_rollouts"] == 64 * 5 and summary(branch)["parent"]["step"] == step
        print(f"two nodes: branched together from step {step}")


if __name__ == "__main__":
    main()
