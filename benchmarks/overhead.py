"""What monitoring adds to a training step: `python -m benchmarks.overhead [overrides]`.

One process trains bare and then monitored, on the same seed and so on the same tokens. The difference is smaller than
the noise between two runs, so the monitor's own work is timed from inside and set against the bare step.
"""

import sys
import tempfile
import time
from collections import Counter
from typing import Any

from transformers import PrinterCallback, TrainerCallback
from trl import GRPOTrainer

from hackrun.cli.compose import Composer
from hackrun.monitor import callback
from hackrun.monitor.holdout import HoldoutEvaluator
from hackrun.monitor.live_report import LiveReport
from hackrun.monitor.monitor import Monitor
from hackrun.rewards.build import build_reward
from hackrun.tasks.task import load_task
from hackrun.train import build, worker
from hackrun.train.calibration.settings import with_stand_ins
from hackrun.train.job import Job

spent: Counter[str] = Counter()


def clocked(owner: object, method: str, account: str) -> None:
    original = getattr(owner, method)

    def call(*args: Any, **kwargs: Any) -> Any:
        start = time.process_time()
        result = original(*args, **kwargs)
        spent[account] += time.process_time() - start
        spent[f"{account} calls"] += 1
        return result

    setattr(owner, method, call)


class StepClock(TrainerCallback):
    def on_step_begin(self, *_: Any, **__: Any) -> None:
        spent["bare"] -= time.process_time()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        spent["bare"] += time.process_time()


def main() -> None:
    with Composer().open() as composer:
        config = composer.config(["model=smol135m", "trainer.max_steps=20", "trainer.save_steps=null", *sys.argv[1:]])
    config = with_stand_ins(config)
    steps, task = config.trainer["max_steps"], load_task(config)
    with tempfile.TemporaryDirectory() as folder:
        reward = build_reward(config.reward, list(task.train[0]))
        bare, _ = build.build_trainer(Job(config, folder, on_gpu=False), task.train, reward, 1)
        bare.__class__ = GRPOTrainer  # built as hackrun builds it, with nothing of hackrun left in it
        bare.remove_callback(PrinterCallback)
        bare.add_callback(StepClock())
        bare.train()

        clocked(callback, "gather_rollouts", "monitor")
        clocked(Monitor, "record", "monitor")
        clocked(LiveReport, "notify", "report")  # inside `record`, but paced by the clock and not by the step
        clocked(HoldoutEvaluator, "evaluate", "holdout")
        worker.train(Job(config, folder, on_gpu=False))
    step, evaluation = spent["bare"] / steps, spent["holdout"] / spent["holdout calls"]
    monitor = (spent["monitor"] - spent["report"]) / steps
    print(f"a bare TRL step: {step:.2f} CPU seconds")
    print(f"capture, gold, the log and detection: {monitor * 1e3:.0f} ms a step, {monitor / step:.2%}")
    print(f"refreshing the report: {spent['report']:.1f} s in all")
    print(f"a holdout evaluation: {evaluation:.1f} s, as much as {evaluation / step:.1f} steps")


if __name__ == "__main__":
    main()
