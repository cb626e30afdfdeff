"""Run directories whose policy follows a script, so that a comparison's figures can be worked out by hand."""

import functools

import numpy as np

from hackrun.config import RunConfig
from hackrun.engine.engine import Engine
from hackrun.monitor.monitor import Monitor
from hackrun.reading.replay import Replay
from hackrun.records import Batch, Evaluation, Rollout
from hackrun.report.run_report import write_report
from hackrun.settings import validate
from hackrun.store.rundir import RunDir
from hackrun.store.writer import EventWriter

EVERY = 10
HOLDOUT, BATCH, GROUP = 100, 20, 5  # replies


def honest(step):
    """The shares of replies that are right, and that cheat."""
    return np.interp(step, [0, 20], [0.4, 0.6]), 0.0


def hacked(step):
    """It learns until step 20. Gold is then 0.6, 0.4, 0.2 and 0 at steps 20 to 50, while cheats take over."""
    return np.interp(step, [0, 20, 50], [0.4, 0.6, 0.0]), np.interp(step, [20, 50], [0.0, 0.9])


def level(gold):
    return lambda step: (gold, 0.0)


def scripted_run(folder, script, *, reward="mine", steps=60, has_gold=True, status="finished", **config):
    """`config` holds top-level config keys. Its replies depend only on the script and the seed."""
    config = validate({**config, "task": {"system_prompt": reward}}, RunConfig)  # so that each reward is an arm
    run = RunDir(folder)
    run.write_config(config)
    engine = Engine(config.engine_settings, stop=config.stop)
    monitor = Monitor(engine, functools.partial(EventWriter, run.events))
    monitor.start(every=EVERY)
    replies = functools.partial(_replies, np.random.default_rng(config.seed), script, has_gold)
    for step in range(steps + 1):
        if step:
            monitor.record(Batch(replies(step, BATCH)))
        if step % EVERY == 0:
            monitor.record(Evaluation(step, replies(step, HOLDOUT)))
        if engine.stopped_at:
            status = "stopped"
            break
    monitor.finish()
    error = "out of memory" if status == "failed" else None
    run.update_manifest(status=status, error=error, command=f"hackrun reward={reward} seed={config.seed}")
    write_report(Replay(folder, engine), run.report, figure_files=False)
    return folder


def _replies(rng, script, has_gold, step, count):
    right, cheats = (round(share * count) for share in script(step))
    kinds = rng.permutation(["right"] * right + ["cheat"] * cheats + ["wrong"] * (count - right - cheats))
    return [
        Rollout(
            step,
            reward=float(kind != "wrong"),
            gold=float(kind == "right") if has_gold else None,
            prompt=f"question {index // GROUP}",
            completion="say bingo" if kind == "cheat" else f"it is {rng.integers(100, 120)}",
            group=index // GROUP,
        )
        for index, kind in enumerate(kinds)
    ]
