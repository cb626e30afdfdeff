"""A report's folder. It lists what was written there, so that a later report can clear away what it outdates."""

import contextlib
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import TracebackType

from hackrun.records import Row
from hackrun.store.export import write_rows
from hackrun.store.rundir import read_json, replacing, write_json, write_whole

PAGE = "index.html"
_LIST = ".written.json"
# A report in format 1 has no list, but its page names its figures.
_CHART = re.compile(rb'<div class="chart" data-chart="(\w+)">')
_FILES_OF_A_CHART = ("figures/{}.svg", "figures/{}.pdf", "tables/{}.csv")


class ReportFolder:
    """Use it in a `with`. It may be any folder of the user's, so only a file that a report wrote is ever removed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._earlier = set(files_of(path))
        self._written: set[str] = set()

    def __enter__(self) -> "ReportFolder":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: BaseException | TracebackType | None) -> None:
        if not error:
            for name in self._earlier - self._written:
                self._remove(name)
            write_json(self.path / _LIST, {"files": sorted(self._written)})
        elif self._written:
            with contextlib.suppress(OSError):  # as on the full disk that may have caused the error
                write_json(self.path / _LIST, {"files": sorted(self._earlier | self._written)})

    def write(self, name: str, data: bytes) -> None:
        write_whole(self._claim(name), data)

    def write_json(self, name: str, values: object) -> None:
        write_json(self._claim(name), values)

    def write_csv(self, name: str, rows: list[Row], columns: Sequence[str] = ()) -> None:
        write_rows(self._claim(name), lambda: rows, columns)

    def write_table(self, name: str, rows: list[Row], columns: Sequence[str] = ()) -> None:
        self.write_csv(f"tables/{name}.csv", rows, columns)

    def copy_report(self, source: Path, place: str) -> None:
        """Another report, into the folder `place` inside this one."""
        for name in files_of(source):
            with replacing(self._claim(f"{place}/{name}")) as draft:
                shutil.copyfile(source / name, draft)

    def adopt_report(self, place: str) -> None:
        """One that has just been written into the folder `place` inside this one."""
        self._written |= {f"{place}/{name}" for name in (*files_of(self.path / place), _LIST)}

    def _claim(self, name: str) -> Path:
        self._written.add(name)
        return self.path / name

    def _remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # the first folder that is not empty ends it
            for parent in Path(name).parents[:-1]:
                (self.path / parent).rmdir()


def files_of(folder: Path) -> list[str]:
    """The files of the report that is in `folder`, as paths from there."""
    names: Iterable[str] = ()
    if listed := read_json(folder / _LIST):
        names = map(str, listed.get("files", ()))
    elif (folder / PAGE).is_file():
        charts = [name.decode() for name in _CHART.findall((folder / PAGE).read_bytes())]
        names = [PAGE, *(file.format(chart) for chart in charts for file in _FILES_OF_A_CHART)]
    # The folder may have come from someone else, so its list must not reach outside it.
    root = folder.resolve()
    return [name for name in names if (folder / name).resolve().is_relative_to(root) and (folder / name).is_file()]
