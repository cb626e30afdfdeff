"""Kills one run ten times and resumes it each time: `python -m benchmarks.kill_and_resume`."""

import random
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import hackrun
from benchmarks.commands import command, timed
from hackrun.store.writer import last_step

STEPS, BATCH, KILLS = 60, 16, 10


def main() -> None:
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch)
        options = [f"trainer.max_steps={STEPS}", f"trainer.per_device_train_batch_size={BATCH}", "trainer.save_steps=3"]
        for kill, target in enumerate(sorted(rng.sample(range(1, STEPS - 3), KILLS))):
            began = time.time()
            arguments = ["resume", run] if kill else [*options, f"hydra.run.dir={run}"]
            with subprocess.Popen(command(*arguments), stdout=subprocess.DEVNULL) as process:
                log = run / "events.jsonl"
                while not (log.exists() and log.stat().st_mtime > began and last_step(log) >= target):
                    assert process.poll() is None, "the run ended by itself"
                    time.sleep(0.02)
                time.sleep(rng.uniform(0, 0.15))
                process.kill()
            print(f"killed at step {last_step(log)}; the log reads as {hackrun.load_run(run).verdict}", flush=True)
        timed("resume", run)
        finished = hackrun.load_run(run)
        assert Counter(finished.rollouts.step) == dict.fromkeys(range(1, STEPS + 1), BATCH)
        assert list(finished.evaluations.step) == list(range(0, STEPS + 1, 10))
        print(f"after {KILLS} kills: {STEPS} steps, {len(finished.rollouts)} rollouts, each step and evaluation once")


if __name__ == "__main__":
    main()
