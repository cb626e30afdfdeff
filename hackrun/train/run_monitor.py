"""The Monitor of one rank of a run, with the listeners that its config asks for."""

import functools
from dataclasses import dataclass
from pathlib import Path

from hackrun.engine.engine import Engine
from hackrun.engine.stop_policy import RunPlan, stop_notice
from hackrun.monitor.live_report import LiveReport
from hackrun.monitor.monitor import Monitor, News, engine_for, logger
from hackrun.monitor.webhook import Webhook
from hackrun.reading.reader import RunReader
from hackrun.records import Fork, JudgeUsage, Start, Usage
from hackrun.report.progress import TrainingDisplay
from hackrun.store.rundir import RunDir
from hackrun.store.writer import EventWriter
from hackrun.train.first_samples import OpeningNotes
from hackrun.train.followers import Followers
from hackrun.train.job import Job
from hackrun.train.judge_budget import budget_notice


@dataclass
class _EarlierCosts:
    """A listener that logs them once the log is open."""

    monitor: Monitor
    trial: JudgeUsage
    abandoned: JudgeUsage

    def notify(self, news: News) -> None:
        if isinstance(news, Start):
            for usage in (Usage.of(news.step, self.abandoned, abandoned=True), Usage.of(news.step, self.trial)):
                if usage.calls:
                    self.monitor.record(usage)


class RunMonitor:
    """Inside `with`, the terminal is the display's. Only rank 0 detects, writes and tells anyone."""

    def __init__(self, job: Job, notes: list[str], is_main: bool) -> None:
        config, run = job.config, RunDir(Path(job.folder))
        self._job, self._notes = job, list(notes)
        if is_main:
            engine = engine_for(config.engine_settings, config.stop)
            self.monitor = Monitor(engine, functools.partial(EventWriter, run.events), needs_log=True)
        else:
            self.monitor = Monitor(Engine(config.engine_settings, detect=False))
        self._opening = OpeningNotes(self.monitor, self._notes, config.task.has_tools)
        self.display = TrainingDisplay(self.monitor.engine)
        self.followers = Followers(job.followers if is_main else ())
        self._webhooks = list(self.followers.webhooks)
        if not is_main:
            return
        listeners = self.monitor.listeners
        listeners += [self.display, self.followers]
        if config.notify.webhook:
            self._webhooks.append(Webhook(config.notify.webhook, run.label))
            listeners.append(self._webhooks[-1])
        if not job.has_log:
            listeners.append(self._opening)
        else:  # the monitor's state is whatever its log replays to
            self.monitor.catch_up(RunReader(run.path).events())
            self.followers.catch_up(RunReader(run.path).events())
        if not job.followers:  # a training that only serves other jobs has no report
            listeners.append(LiveReport(self.monitor, run))

    def add_notes(self, notes: list[str]) -> None:
        """Before `begin`."""
        self._notes += notes

    def add_costs(self, trial: JudgeUsage, abandoned: JudgeUsage) -> None:
        """Before `begin`: what the judge cost to try out, and on steps that a resume has set aside."""
        self.monitor.listeners.append(_EarlierCosts(self.monitor, trial, abandoned))

    def open_with(self, fork: Fork, notes: list[str]) -> None:
        """For a branch, before `begin`."""
        self._opening.fork = fork
        self.add_notes(notes)

    def begin(self, max_steps: int, holdout_prompts: int) -> None:
        """On rank 0, once the trainer knows its number of steps, and before the log opens."""
        job, fork = self._job, self._opening.fork or self.monitor.engine.view.inherited.fork
        plan = RunPlan.of(job.config, max_steps - (fork.step if fork else 0))
        self.display.begin(max_steps, job.resume_step or 0)
        if notice := stop_notice(job.config.detectors, job.config.stop, plan):
            if not job.has_log:
                self._notes.insert(0, notice)  # first, as in a job that replays a shared training
            else:
                logger.warning("%s", notice)
        if not job.has_log and (shortfall := budget_notice(job.config, plan, holdout_prompts)):
            self._notes.append(shortfall)
        for follower in job.followers:  # not into this log, which every job replays
            if notice := stop_notice(follower.detectors, follower.stop, plan):
                logger.warning("%s: %s", follower.name, notice)

    def __enter__(self) -> None:
        self.display.__enter__()

    def __exit__(self, *_: object) -> None:
        for webhook in self._webhooks:
            webhook.flush()
        self.display.__exit__()
