"""Nine threshold settings against one run: `python -m benchmarks.sweep_cost`."""

import tempfile

from benchmarks.commands import timed

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        one = timed(f"hydra.run.dir={folder}/one")
        nine = timed("-m", "detectors.delta=0.05,0.1,0.2", "detectors.window=2,3,5", f"hydra.sweep.dir={folder}/nine")
    print(f"one run: {one:.0f} s; nine settings: {nine:.0f} s, {nine / one:.2f} times as long")
