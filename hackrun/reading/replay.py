"""A log that has been fed to an engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.records import Result
from hackrun.sources.source import ReadOptions
from hackrun.store.log import ReadReport
from hackrun.store.rundir import RunDir


@dataclass
class Replay:
    """An engine that has seen the log at `path`, and how that log was read."""

    path: Path
    engine: Engine
    report: ReadReport = field(default_factory=ReadReport)
    options: ReadOptions = field(default_factory=ReadOptions)
    changes: Sequence[str] = ()  # the detector overrides, as they were typed

    def describe(self) -> str:
        """Which format and columns were used, and how much was read."""
        view, report = self.engine.view, self.report
        columns = "; ".join(f"{role}: {column}" for role, column in report.columns.items())
        counts = {
            "rollouts": self.engine.n_rollouts,
            "evaluations": len(view.history),
            "logged steps": len(view.metrics),
            "unusable rows skipped": report.skipped,
        }
        amount = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "no rows"
        return f"Read {self.path} as {report.format}{f' ({columns})' if columns else ''}: {amount}."

    def result(self) -> Result:
        """The verdict on what has been read, with the reader's notes."""
        notes, failure = list(self.report.notes), None
        if self.path.is_dir():
            run = RunDir(self.path)
            manifest, failure = run.manifest(), run.failure()
            if manifest.get("status") in ("running", "failed", "interrupted"):
                cause = manifest.get("error") or "it is still running, or was interrupted"
                notes.insert(
                    0, f"The run did not finish, so this covers only steps up to {self.engine.view.step}: {cause}"
                )
        return conclude(self.engine, self.report.skipped, notes, failure=failure)
