"""What every fork of tests/forks.py starts with."""

import importlib

from hackrun.report.page import chart_script
from hackrun.train.library_logs import libraries_logged_to

MODULES = [
    "trl.trainer.grpo_trainer",
    "transformers.models.llama.modeling_llama",
    "hackrun.cli.inspecting",
    "hackrun.cli.training",
    "hackrun.cli.sweeping",
    "hackrun.train.run",
    "hackrun.train.build",
    "hackrun.train.run_monitor",
    "hackrun.live.hack_monitor",
]

with libraries_logged_to(None):  # the libraries read their settings as they load
    for name in MODULES:
        importlib.import_module(name)
chart_script()
