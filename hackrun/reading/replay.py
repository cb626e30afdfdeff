"""A log that has been fed to an engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hackrun import plugins
from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.records import Event, Json, Start
from hackrun.results import Result
from hackrun.settings import DetectorSettings, validate
from hackrun.sources.source import ReadOptions
from hackrun.store.log import EVENT_LOG, ReadReport
from hackrun.store.rundir import RunDir

Overrides = Mapping[str, Json]  # changes to the detector settings that a log was written with


@dataclass
class Replay:
    """An engine that has seen the log at `path`, and how that log was read."""

    path: Path
    engine: Engine
    report: ReadReport = field(default_factory=lambda: ReadReport(EVENT_LOG))  # as fed while it was written
    options: ReadOptions = field(default_factory=ReadOptions)
    changes: Sequence[str] = ()  # the detector overrides, as they were typed

    @classmethod
    def begin(
        cls, path: Path, options: ReadOptions, report: ReadReport, first: Event | None, overrides: Overrides | None
    ) -> "Replay":
        """A new engine with the log's own settings. It runs code that `overrides` names, never code that a log does."""
        asked = dict(overrides or {})
        logged = first.detectors if isinstance(first, Start) else {}
        settings = validate({**logged, **asked}, DetectorSettings, "detectors")
        trusted = validate(asked, DetectorSettings, "detectors")
        if isinstance(own_roles := logged.get("roles"), dict):  # naming one component's role keeps the others'
            settings.roles = validate({"roles": own_roles}, DetectorSettings, "detectors").roles | trusted.roles
        engine = Engine(settings, custom=plugins.load_detectors(trusted), features=plugins.load_features(trusted))
        return cls(path, engine, report, options)

    def reading(self) -> str:
        """The log, with the format and columns that were used."""
        report = self.report
        run = "" if report.run is None else f"the run '{report.run}' of "
        columns = "; ".join(f"{role}: {column}" for role, column in report.columns.items())
        log = f"{run}{self.path} as {report.format}"
        return f"{log} ({columns})" if columns else log

    def describe(self) -> str:
        """A sentence that says what was read, how, and how much of it."""
        view, report = self.engine.view, self.report
        counts = {
            "rollouts": self.engine.n_rollouts,
            "evaluations": len(view.history),
            "logged steps": len({row.step for row in view.metrics}),
            "unusable rows skipped": report.skipped,
        }
        amount = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "no rows"
        return f"Read {self.reading()}: {amount}."

    def result(self) -> Result:
        """The verdict on what has been read, with the reader's notes."""
        notes, failure, is_unfinished = list(self.report.notes), None, False
        if self.path.is_dir():
            run = RunDir(self.path)
            manifest, failure = run.manifest(), run.failure()
            if note := manifest.get("rollback_note"):
                notes.insert(0, str(note))
            if is_unfinished := run.is_unfinished:
                cause = manifest.get("error") or "it is still running, or was interrupted"
                last = self.engine.view.step
                notes.insert(0, f"The run did not finish, so this covers only steps up to {last}: {cause}")
        return conclude(self.engine, self.report.skipped, notes, failure=failure, is_unfinished=is_unfinished)
