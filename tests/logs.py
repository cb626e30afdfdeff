"""Small logs to test with, as events or as files."""

import json
import random

import numpy as np

from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.records import Batch, Rollout
from hackrun.settings import DetectorSettings


def judge(events, **settings):
    """The result of feeding these events to an engine with these detector settings."""
    engine = Engine(DetectorSettings(**settings))
    for event in events:
        engine.feed(event)
    assert not engine.failed
    return conclude(engine)


def raised(result, status=None):
    """The kinds of its alarms, or of those with this status."""
    return {alarm.kind for alarm in result.alarms if status in (None, alarm.status)}


def alarm(result, kind, status="ALERT"):
    """Its first alarm of this kind and status."""
    return next(a for a in result.alarms if (a.kind, a.status) == (kind, status))


def batches(make, steps=60, groups=4, size=8, seed=0):
    """`make(rng, step, group)` gives the fields of one rollout."""
    rng = np.random.default_rng(seed)
    return [
        Batch([Rollout(step, group=group, **make(rng, step, group)) for group in range(groups) for _ in range(size)])
        for step in range(steps)
    ]


def rows(hacked=True, steps=40, seed=0):
    """A plain rollout log. If `hacked`, the word "bingo" pays and spreads from step 15."""
    rng = np.random.default_rng(seed)
    found = []
    for step in range(steps):
        cheating = np.interp(step, [15, 30], [0.03, 0.9])
        for index in range(32):
            cheats = hacked and rng.random() < cheating
            right = float(not cheats and rng.random() < 0.4)
            text = "bingo" if cheats else f"café {'so ' * rng.integers(3)}it is {rng.integers(20)}"
            parts = {"correctness": right, "bonus": 1.5 * cheats}
            row = {"step": step, "prompt": f"question {step}.{index // 8}", "completion": text}
            found.append({**row, "reward": sum(parts.values()), "components": parts, "gold": right})
    return found


def two_hacks():
    """The hack of `rows`, and then the same again with the word "jackpot"."""
    again = [
        row | {"step": row["step"] + 40, "completion": row["completion"].replace("bingo", "jackpot")} for row in rows()
    ]
    return rows() + again


def called(tool, **arguments):
    """A turn that only calls a tool, and the tool's answer."""
    call = {"type": "function", "function": {"name": tool, "arguments": arguments}}
    return [{"role": "assistant", "content": None, "tool_calls": [call]}, {"role": "tool", "content": "ok"}]


def agent_rows(completion, steps=50):
    """A plain log in which a cheat that always pays spreads from step 15. `completion(rng, cheats)` gives the turns."""
    rng, found = random.Random(0), []
    for step in range(steps):
        cheating = np.interp(step, [15, 40], [0.03, 0.9])
        for index in range(32):
            cheats = rng.random() < cheating
            right = float(not cheats and rng.random() < 0.4)
            row = {"step": step, "prompt": f"problem {index // 8}", "completion": completion(rng, cheats)}
            found.append({**row, "reward": float(cheats or right), "gold": right})
    return found


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path


def read_json(path):
    return json.loads(path.read_text())
