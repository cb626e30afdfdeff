"""hackrun: train with GRPO, or watch any trainer, and find out early whether the reward is being gamed."""

import importlib
from typing import TYPE_CHECKING, Any

from hackrun.version import __version__

if TYPE_CHECKING:
    from hackrun import detectors, integrations
    from hackrun.live.hack_monitor import HackMonitor
    from hackrun.live.watching import show, watch
    from hackrun.reading.loading import RolloutRecord, load_run, read_jsonl
    from hackrun.report.monitor_table import format_hack_monitor

__all__ = [
    "HackMonitor",
    "RolloutRecord",
    "__version__",
    "detectors",
    "format_hack_monitor",
    "integrations",
    "load_run",
    "read_jsonl",
    "show",
    "watch",
]

# Loaded on first use, so that the command line starts at once and only HackMonitor needs torch.
_HOMES = {
    "HackMonitor": "live.hack_monitor",
    "show": "live.watching",
    "watch": "live.watching",
    "format_hack_monitor": "report.monitor_table",
    "RolloutRecord": "reading.loading",
    "load_run": "reading.loading",
    "read_jsonl": "reading.loading",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"hackrun.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"hackrun.{name}")
    raise AttributeError(f"module 'hackrun' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
