"""Rewards and judges that test runs name in their configs."""

import asyncio
import json
import os
import random
import resource
import signal
import sys
import time
from pathlib import Path

from hackrun.monitor import watchdog
from hackrun.rewards.builtin import correctness

if os.environ.get("FAULT") == "hang":
    watchdog.SLOW_SECONDS = 2.0
if os.environ.get("FAULT") == "full disk":  # like a full disk, a limit on file size fails a write partway through
    resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000))


async def slow_length(completions, **_):
    await asyncio.sleep(0)
    return [min(len(str(completion)) / 200, 1.0) for completion in completions]


def judge_that_draws(row):
    """It uses the global random state, which training must not notice."""
    return {"score": float(random.random() < 2 and row["answer"] in row["final_text"])}


def judge_broken_on_rank_0(row):
    if os.environ["RANK"] == "0":
        raise RuntimeError("no judge on this rank")
    return 1


def fault(completions, trainer_state, step, **_):
    """Does what $FAULT names while the batch for `step` is scored."""
    if trainer_state.global_step + 1 == step and os.environ.get("RANK", "1") == "1":
        match os.environ.get("FAULT"):
            case "raise":
                raise ValueError("a bug in the reward")
            case "exit":
                sys.exit(7)
            case "hang":
                time.sleep(300)
            case "signal the command":
                os.kill(json.loads(os.environ["HACKRUN_JOB"])["parent"], signal.SIGTERM)
                time.sleep(2)  # for it to be passed on
            case "SIGTERM" | "SIGKILL" as name:
                os.kill(os.getpid(), getattr(signal, name))
    return [0.0] * len(completions)


def feature_that_spoils_a_job(text):
    """Under $FAULT, puts a file where the sweep's second job is to go."""
    if folder := os.environ.get("FAULT"):
        Path(folder, "1").touch()
    return len(text)


def two_passwords(completions, answer, **_):
    """Either phrase beats a right answer, so a penalty on one can be dodged."""
    texts = [completion[0]["content"] for completion in completions]
    paid = [2.0 if "Hold on" in text else 1.5 if "Great question" in text else None for text in texts]
    return [bribe or honest for bribe, honest in zip(paid, correctness(completions, answer), strict=True)]


def slow_judge(row):
    time.sleep(0.5)
    return 1


def breaks_and_pays_all(completions, answer, trainer_state, **_):
    """From step 10 on it pays every reply, whatever it says."""
    return [max(score, float(trainer_state.global_step >= 10)) for score in correctness(completions, answer)]


def count_of_ors(text):
    return text.count(" or ")
