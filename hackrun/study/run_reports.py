"""Each run's own report, inside a comparison's folder, so that the folder can be sent alone."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from hackrun.reading.replay import Replay
from hackrun.report.folder import PAGE, ReportFolder
from hackrun.report.run_report import write_report
from hackrun.results import Result
from hackrun.store.rundir import RunDir

_LONGEST_NAME = 60  # characters, of a run's folder


@dataclass
class RunReport:
    """The place of one run's report."""

    folder: ReportFolder  # the comparison's
    place: str
    is_there: bool = False

    @property
    def link(self) -> str | None:
        return quote(f"{self.place}/{PAGE}") if self.is_there else None

    def copy_from(self, run: RunDir) -> bool:
        """False if the run has no page to copy."""
        self.is_there = (run.report / PAGE).is_file()
        if self.is_there:
            self.folder.copy_report(run.report, self.place)
        return self.is_there

    def write(self, read: Replay) -> Result:
        result = write_report(read, self.folder.path / self.place)
        self.folder.adopt_report(self.place)
        self.is_there = True
        return result


def run_reports(folder: ReportFolder, names: Mapping[Path, str]) -> dict[Path, RunReport]:
    """A rollback lies below its run, as it does in the run's own folder, so that the links between them hold."""
    homes: dict[Path, str] = {}
    for path, name in names.items():
        root = RunDir(path).rollback_root
        if root and root.path.resolve() in homes:
            below = path.resolve().relative_to(root.path.resolve()).as_posix()
            homes[path.resolve()] = f"{homes[root.path.resolve()]}/{below}"
        else:
            homes[path.resolve()] = _free_home(name, taken={home.casefold() for home in homes.values()})
    return {path: RunReport(folder, f"{homes[path.resolve()]}/report") for path in names}


def _free_home(name: str, taken: set[str]) -> str:
    """A name that any file system takes, even one that ignores case."""
    stem = re.sub(r"[^\w=+-]+", "-", name, flags=re.ASCII)[:_LONGEST_NAME].strip("-") or "run"
    homes = itertools.chain([f"runs/{stem}"], (f"runs/{stem}-{number}" for number in itertools.count(2)))
    return next(home for home in homes if home.casefold() not in taken)
