"""Runs the batches of jobs that a sweeper asks for, here or through a Hydra launcher."""

import copy
import functools
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig

from hackrun.cli.compose import Composer
from hackrun.cli.hydra_adapter import is_local_launcher, is_plain_sweeper
from hackrun.cli.hydra_job import as_job, environment_varies, modules_stay_importable, run_as_job
from hackrun.cli.idle_settings import idle_notes
from hackrun.cli.overrides import parse, quoted
from hackrun.cli.secrets import hidden_override
from hackrun.config import Objective, RunConfig
from hackrun.errors import HackrunError, describe
from hackrun.report import terminal
from hackrun.report.terminal import plain
from hackrun.store.redact import masked, masked_argument
from hackrun.study import objective
from hackrun.study import sweep as planning
from hackrun.study.truth import control_names, idle_control_notes


class ComposedJob(NamedTuple):
    """One job of a sweep, as Hydra sees it and as the planner does."""

    overrides: list[str]  # with references in place of secrets
    raw: DictConfig
    job: planning.Job


class Work(NamedTuple):
    """What one job has to do, on whichever machine."""

    folder: Path
    group: Path | None  # the file of the group that it belongs to; None if it was finished earlier
    leads: bool  # it runs the group's process, so the other members only read their results
    objective: Objective

    def run(self) -> float | None:
        """Returns the job's objective, or raises a HackrunError with the cause of its failure."""
        if self.group and self.leads:
            planning.run_group(self.group)
        if failure := self.failure():
            raise HackrunError(failure)
        return objective.value(self.folder, self.objective)

    def failure(self) -> str | None:
        """Why the job has not finished, or None if it has."""
        return planning.failures([self.folder], [self.group] if self.group else []).get(self.folder)


class SweepJobs:
    """The jobs of one sweep so far, by folder."""

    def __init__(self, composer: Composer, shared: DictConfig, folder: Path) -> None:
        self._composer, self._shared, self._folder = composer, shared, folder
        self.context = composer.context(shared)
        self.configs: dict[Path, RunConfig] = {}
        self.failed: dict[Path, str] = {}
        self.groups: list[Path] = []
        self._noted: set[str] = set()

    def composed(self, number: int, overrides: Sequence[str]) -> ComposedJob:
        """The job with these overrides, in the folder that `hydra.sweep.subdir` gives that number."""
        raw = self.context.config_loader.load_sweep_config(self._shared, list(overrides))
        raw.hydra.mode, raw.hydra.sweep.dir = self._shared.hydra.mode, self._shared.hydra.sweep.dir
        raw.hydra.job.id = raw.hydra.job.num = number
        with as_job(raw) as view:
            name = planning.folder_name(str(view.hydra.sweep.subdir), number)
        config = self._composer.resolved(raw, self._folder / name)
        job = planning.Job(config, self._command(overrides), name, trains_alone=environment_varies(raw))
        return ComposedJob([hidden_override(text) for text in overrides], raw, job)

    def run(self, batch: Mapping[int, Sequence[str]]) -> list[JobReturn]:
        """`batch` has each job's overrides, by its number. A job that fails returns None, and the sweep goes on."""
        jobs = [self.composed(number, overrides) for number, overrides in batch.items()]
        with as_job(jobs[0].raw, self._folder):  # planning imports the user's code, which may read the variables
            paths, groups = planning.plan(self._folder, [each.job for each in jobs], taken=self.failed)
        self.configs |= {path: each.job.config for path, each in zip(paths, jobs, strict=True)}
        self.groups += groups
        works = _share_out(paths, groups, [each.job.config.experiment.objective for each in jobs])
        screen = terminal.console()
        screen.print(f"{len(jobs)} {'job' if len(jobs) == 1 else 'jobs'}; training runs to do: {len(groups)} at most.")
        if is_plain_sweeper(self._shared):  # so this batch is the whole sweep
            for note in _idle_controls(jobs):
                screen.print(terminal.note_line(note))
        self._note_idle_settings(jobs)

        pairs = list(zip(jobs, works, strict=True))
        is_here = is_local_launcher(self._shared)
        if groups and not is_here:
            self._send_to_launcher([(job, work) for job, work in pairs if work.leads], first_number=min(batch))
        begun = 0
        for job, work in pairs:
            if work.leads and work.group and is_here:
                begun += 1
                screen.print(plain(f"[{begun}/{len(groups)}] {planning.title(work.group)}", "bold"))
            if is_here or not work.leads:
                self._run_here(job, work)
        return [self._result(number, path, *pair) for number, path, pair in zip(batch, paths, pairs, strict=True)]

    def _note_idle_settings(self, jobs: Sequence[ComposedJob]) -> None:
        """Each once, however many batches a sweeper asks for."""
        counts = Counter(note for each in jobs for note in idle_notes(each.job.config, each.overrides))
        for note, count in counts.items():
            if note not in self._noted:
                self._noted.add(note)
                scope = f" That holds for {count} of these {len(jobs)} jobs." if count < len(jobs) else ""
                terminal.console().print(terminal.note_line(note + scope))

    def _run_here(self, job: ComposedJob, work: Work) -> None:
        try:
            run_as_job(job.raw, self.context, work.folder, work.run)
        except OSError:  # Hydra could not make the job's folder
            if not work.failure():
                raise

    def _send_to_launcher(self, leaders: Sequence[tuple[ComposedJob, Work]], first_number: int) -> None:
        """Only the first job of each group goes, so Slurm trains no more often than a local sweep does."""
        root = self._folder.resolve()
        task = functools.partial(_work_in_launcher, {work.folder: work for _, work in leaders})
        launcher = Plugins.instance().instantiate_launcher(self.context, task, copy.deepcopy(self._shared))
        overrides = [
            [
                *job.overrides,
                f"hydra.sweep.dir={quoted(str(root))}",
                f"hydra.sweep.subdir={quoted(str(work.folder.relative_to(root)))}",
            ]
            for job, work in leaders
        ]
        try:
            with modules_stay_importable(self._shared):
                launcher.launch(overrides, initial_job_idx=first_number)
        except Exception as error:  # what did finish is still compared
            terminal.console().print(plain(f"The launcher failed ({masked(describe(error))}).", "red"))

    def _result(self, number: int, path: Path, job: ComposedJob, work: Work) -> JobReturn:
        """Always `COMPLETED`, since a sweeper stops at any other status."""
        result = JobReturn(overrides=job.overrides, cfg=job.raw, status=JobStatus.COMPLETED)
        if failure := work.failure():
            self.failed[path] = failure
        else:
            self.failed.pop(path, None)
        if not is_plain_sweeper(self._shared):
            result.return_value = value = None if failure else objective.value(work.folder, work.objective)
            terminal.console().print(plain(f"Job {number}: {failure or f'{work.objective} {terminal.figure(value)}'}"))
        return result

    def _command(self, overrides: Sequence[str]) -> str:
        """The command that would run this job alone, without its secrets."""
        ours = [text for text in overrides if not parse(text).is_hydra_override()]
        return shlex.join(map(masked_argument, ["hackrun", *self._composer.flags, *ours]))


def _idle_controls(jobs: Sequence[ComposedJob]) -> list[str]:
    listed = [name for each in jobs for name in each.job.config.experiment.controls]
    known = [name for each in jobs for name in control_names(each.job.config.arm, each.overrides)]
    return idle_control_notes(listed, known)


def _share_out(paths: Sequence[Path], groups: Sequence[Path], objectives: Sequence[Objective]) -> list[Work]:
    group_of = {folder: file.resolve() for file in groups for folder in planning.folders_in(file)}
    works: list[Work] = []
    for path, wanted in zip(paths, objectives, strict=True):
        group = group_of.get(path.resolve())
        leads = group is not None and all(work.group != group for work in works)
        works.append(Work(path.resolve(), group, leads, wanted))
    return works


def _work_in_launcher(works: Mapping[Path, Work], _: DictConfig) -> float | None:
    return works[Path(HydraConfig.get().runtime.output_dir)].run()
