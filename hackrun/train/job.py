"""What one training process is told to do. It travels to workers in an environment variable."""

from msgspec import Struct

from hackrun.config import NotifyConfig, RunConfig
from hackrun.settings import DetectorSettings, StopSettings

VARIABLE = "HACKRUN_JOB"


class Follower(Struct):
    """A sweep job that shares this training. It gets a checkpoint where it would have stopped."""

    name: str
    detectors: DetectorSettings
    stop: StopSettings
    notify: NotifyConfig


class Job(Struct):
    """One attempt at training `config` in `folder`. Every rank gets the same."""

    config: RunConfig
    folder: str
    on_gpu: bool
    resume_step: int | None = None  # of the checkpoint that training goes on from
    has_log: bool = False  # it takes up an earlier attempt's log, where a new run or branch opens its own
    followers: list[Follower] = []
    parent: int | None = None  # workers end when this process does
