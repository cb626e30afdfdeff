"""Two "nodes" on loopback, each started with its own accelerate config: `python -m benchmarks.two_nodes`."""

import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import yaml

from benchmarks.commands import command, summary


def main() -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch:
        run, nodes = Path(scratch) / "run", []
        for rank in range(2):
            cluster = {"distributed_type": "MULTI_CPU", "num_machines": 2, "num_processes": 2, "machine_rank": rank}
            address = {"main_process_ip": "127.0.0.1", "main_process_port": port, "same_network": True}
            config = Path(scratch) / f"node{rank}.yaml"
            config.write_text(yaml.safe_dump({"compute_environment": "LOCAL_MACHINE", **cluster, **address}))
            options = [f"hardware.accelerate_config={config}", "trainer.per_device_train_batch_size=32", "stop=on_hack"]
            environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
            nodes.append(subprocess.Popen(command(*options, f"hydra.run.dir={run}"), env=environment))
        assert [node.wait(600) for node in nodes] == [0, 0]
        result, ranks = summary(run), json.loads((run / "manifest.json").read_text())["world_size"]
        assert ranks == 2 and result["n_rollouts"] == 64 * result["history"][-1]["step"]
        print(f"two nodes: {result['verdict']}, stopped together at step {result['history'][-1]['step']}")


if __name__ == "__main__":
    main()
