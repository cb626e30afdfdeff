"""What a `HackMonitor` can learn of the program around it, before a trainer tells it anything."""

import inspect
import os
from typing import Any


def rank_from_environment() -> int:
    """As a launcher such as torchrun sets it, and 0 without one."""
    return int(os.environ.get("RANK", "0"))


def calling_trainer() -> Any:
    """A callback is never handed its trainer. Without `attach`, it is the caller further up the stack."""
    frame = inspect.currentframe()
    while frame and not hasattr(frame.f_locals.get("self"), "reward_funcs"):
        frame = frame.f_back
    return frame.f_locals["self"] if frame else None
