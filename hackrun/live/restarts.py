"""Gives a `HackMonitor` the right past when training starts, starts again, or goes back to a checkpoint."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from hackrun.errors import SetupError
from hackrun.live.destinations import Destinations
from hackrun.live.monitor_folder import MonitorFolder
from hackrun.live.monitor_settings import Detection
from hackrun.monitor.monitor import Monitor, logger
from hackrun.monitor.ranks import Ranks
from hackrun.records import Json


@dataclass
class Restarts:
    """Makes each Monitor that one `HackMonitor` has. An engine cannot forget, so going back takes a new one."""

    folder: MonitorFolder | None
    detection: Detection
    destinations: Destinations
    settings: Mapping[str, Json]  # as the folder's config.yaml gets them
    summary: Callable[[], Mapping[str, Json]]

    def new_monitor(self, is_main: bool) -> Monitor:
        """With all that the folder holds. Other ranks keep the same history, and neither write nor tell anyone."""
        folder = self.folder
        open_log = functools.partial(folder.open_log, self.settings) if folder and is_main else None
        monitor = Monitor(self.detection.engine(with_user_code=is_main), open_log)
        monitor.catch_up(folder.events() if folder and folder.has_a_past() else ())
        monitor.failure = folder.run.failure() if folder else None
        if is_main:
            self.destinations.connect(monitor, self.summary)
        else:
            self.destinations.disconnect()
        return monitor

    def monitor_from(self, step: int, monitor: Monitor, ranks: Ranks, *, is_main: bool, has_trained: bool) -> Monitor:
        """One whose past ends at `step`, so that each step counts once. It is `monitor` itself if that will do."""
        folder = self.folder
        is_open = monitor.started and (folder is None or folder.is_open)
        if ranks.from_main(is_open and monitor.engine.step <= step):
            return monitor
        # Before training, a program may well have tried its wrapped reward by hand. That is no run to protect.
        is_past_step_0 = any(entry.step for entry in monitor.engine.view.history)
        was_only_tried = monitor.started and not has_trained and not is_past_step_0
        if folder:
            refusal = folder.go_back_to(step, may_start_again=was_only_tried) if is_main else None
            if refusal := ranks.from_main(refusal):
                raise SetupError(refusal)
        elif monitor.started and not was_only_tried:
            monitor.fail_check("restart", f"training went back to step {step}, and with no folder steps count twice")
            return monitor
        return self.new_monitor(is_main)

    def monitor_for_a_loop(self, step: int, monitor: Monitor, *, is_main: bool, has_trained: bool) -> Monitor:
        """As `monitor_from`, with no trainer to say if it was resumed. A loop that repeats its first step was not."""
        folder, history = self.folder, monitor.engine.view.history
        if folder and history and 0 < step <= history[0].step:
            raise SetupError(
                f"{folder.name} already holds a run that began at step {history[0].step}, "
                f"and training is starting from step {step}. Choose another path."
            )
        monitor = self.monitor_from(step, monitor, Ranks(), is_main=is_main, has_trained=has_trained)
        if folder and history and is_main:
            logger.warning("%s already holds a run. It goes on from step %d.", folder.name, step)
        return monitor
