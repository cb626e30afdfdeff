"""Gives a command its output folder, so that commands started in the same second never share one."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_RETRIES = 5  # after another command has tidied an empty parent folder away


@dataclass(frozen=True)
class OutputFolder:
    """Where a command is asked to write."""

    path: Path
    time_stamped: bool  # the clock chose the name, so another command may want it too

    @contextlib.contextmanager
    def claimed(self) -> Iterator[Path]:
        """The folder to write in. New folders that are still empty at the end are removed.

        A time-stamped name that is taken gets -2, -3 and so on. A fixed name is used as it is.
        """
        new_parents = [parent for parent in self.path.parents if not parent.exists()]
        is_new = self.time_stamped or not self.path.exists()
        path = _claim(self.path) if self.time_stamped else self.path
        try:
            yield path
        finally:
            for folder in [path, *new_parents] if is_new else []:
                with contextlib.suppress(OSError):  # rmdir refuses a folder that holds anything
                    folder.rmdir()


def _claim(path: Path) -> Path:
    for _ in range(_RETRIES):
        with contextlib.suppress(FileNotFoundError, FileExistsError):
            return _make_first_free(path)
    return _make_first_free(path)


def _make_first_free(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    numbered = (Path(f"{path}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if _made(name))


def _made(path: Path) -> bool:
    """mkdir succeeds for exactly one caller, which a check before it could not promise."""
    try:
        path.mkdir()
    except FileExistsError:
        return False
    return True
