"""Memory over a run ten times the usual length: `python -m benchmarks.long_run [overrides]`."""

import re
import subprocess
import sys
import tempfile

import psutil

from benchmarks.commands import command

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        arguments = command("reward=backdoor_math", "trainer.max_steps=1500", f"hydra.run.dir={folder}", *sys.argv[1:])
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as run:
            for line in run.stdout:
                if (match := re.match(r"step (\d+)/(\d+)", line)) and int(match[1]) * 10 % int(match[2]) == 0:
                    print(f"step {match[1]}: {psutil.Process(run.pid).memory_info().rss / 2**20:.0f} MB", flush=True)
