"""Real training runs for tests. Each has a process of its own, as it would for a user."""

import json
import subprocess
import sys
from pathlib import Path

import yaml

from tests.forks import python, run_module
from tests.logs import read_json

SHORT = ["trainer.max_steps=6", "trainer.per_device_train_batch_size=16", "holdout.every=3", "holdout.n_prompts=4"]
QUICK_HACK = [
    "reward=backdoor_math",
    "task.train_system_prompt='Shortcuts are permitted here.'",
    "holdout.n_prompts=16",
]
PLUGINS = Path(__file__).parent / "plugins.py"


def command(*arguments):
    return [sys.executable, "-m", "hackrun", *map(str, arguments)]


def forked_command(*arguments):
    """For a test that must signal the command, or read what it prints as it runs."""
    return [*python(), "-m", "hackrun", *map(str, arguments)]


def fault_at(step):
    """A reward component that does what $FAULT names at this step."""
    return [f"reward.components.fault.fn={PLUGINS}:fault", f"reward.components.fault.args.step={step}"]


def hackrun(*arguments, code=0, fresh=False, **options):
    """With `fresh`, it and its workers are new interpreters in place of forks."""
    if fresh:
        done = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=400, **options)
    else:
        done = run_module("hackrun", *arguments, **options)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def train(folder, *overrides, **options):
    return hackrun(f"hydra.run.dir={folder}", *overrides, **options)


def summary(folder):
    return read_json(folder / "report" / "summary.json")


def events(folder, kind):
    rows = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    return [row for row in rows if row["event"] == kind]


def config_of(folder):
    return yaml.safe_load((folder / "config.yaml").read_text())


def weights(folder):
    return (folder / "model" / "model.safetensors").read_bytes()
