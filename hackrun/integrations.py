"""Adapters for trainers: `watch_trl` for TRL's batch rewards, and `GRPOSpy` for a loop of your own."""

from hackrun.live.grpo_spy import GroupRecord, GRPOSpy
from hackrun.live.watching import watch_trl

__all__ = ["GRPOSpy", "GroupRecord", "watch_trl"]
