"""Reads on past the end of a log that is still being written: a file's new bytes, and a folder's new files."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from hackrun.store.mirror import Mirror

_CHUNK_BYTES = 2**18

Stamp = tuple[int, int, int]  # a file's inode, size and time of change


class ReadAgain(Exception):
    """What was read no longer stands, so the log must be read from its start."""


class Tail:
    """Waits at the end of a followed log. `pause` is called there, and says whether to go on."""

    def __init__(self, pause: Callable[[], bool]) -> None:
        self.has_stopped = False
        self.is_growing = False  # this pass waits for more; if not, the log is a document that is rewritten whole
        self._pause = pause
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._mirror: Mirror | None = None
        self._series: _Series | None = None

    @property
    def has_rotated(self) -> bool:
        return self._mirror is not None and self._mirror.has_rotated

    def begin_pass(self) -> None:
        self.is_growing, self._series = False, None

    def copy_of(self, file: Path) -> Path:
        """A file that holds all that `file` has held, through rotations."""
        if self._mirror is None or self._mirror.path != file:
            self.close()
            self._folder = tempfile.TemporaryDirectory(prefix="hackrun-follow-")
            self._mirror = Mirror(file, Path(self._folder.name, file.name))
            self.refresh()
        return self._mirror.copy

    def refresh(self) -> bool:
        """Bring the copy up to date. Returns whether it only grew."""
        return self._mirror.update(keep_history=self.is_growing) if self._mirror else True

    def close(self) -> None:
        if self._mirror and self._folder:
            self._mirror.close()
            self._folder.cleanup()
        self._mirror = self._folder = None

    def files(self, find: Callable[[], list[Path]]) -> Iterator[Path]:
        """The files of a series, as they appear."""
        self.is_growing = True
        self._series = series = _Series(find)
        while True:
            while series.waiting:
                file = series.waiting.popleft()
                series.current = file
                yield file
                series.finish(file)
            if not self.wait():
                return

    def chunks(self, file: Path) -> Iterator[bytes]:
        """A file's bytes, as they are written. They end when a later file of its series appears."""
        self.is_growing = True
        with file.open("rb", buffering=0) as opened:
            opening = b""
            while True:
                while chunk := opened.read(_CHUNK_BYTES):
                    opening = opening or chunk
                    yield chunk
                if not self.wait_for_current():
                    return
                if self._series and _is_rewritten(file, opening, opened.tell()):
                    raise ReadAgain

    def wait_for_current(self) -> bool:
        """Wait for more of the file in hand. False if no more can come."""
        return not (self._series and self._series.waiting) and self.wait()

    def wait(self) -> bool:
        """False once the follower has stopped. The wait in which it stops is followed by one more read."""
        if self.has_stopped:
            return False
        self.has_stopped = not self._pause()
        if self._series:
            self._series.look()
        return True


class _Series:
    """The files of a folder that make up one log."""

    def __init__(self, find: Callable[[], list[Path]]) -> None:
        self._find = find
        self._read: dict[Path, Stamp | None] = {}
        self.current: Path | None = None
        self.waiting = deque(find())

    def finish(self, file: Path) -> None:
        self._read[file], self.current = stamp(file), None

    def look(self) -> None:
        """A file that has been removed is no loss, but one that has changed or come late is."""
        self.waiting.clear()
        newest = next(reversed(self._read), None)
        for file in self._find():
            if file not in self._read and file != self.current:
                self.waiting.append(file)
            elif self.waiting:
                raise ReadAgain
            elif file == newest and self.current is None:
                self._read[file] = stamp(file)  # TRL puts an evaluation's completions in place of the step's own
            elif file != self.current and self._read[file] != stamp(file):
                raise ReadAgain


def stamp(file: Path) -> Stamp | None:
    """What changes whenever the file does. None for a file that is gone."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _is_rewritten(file: Path, opening: bytes, position: int) -> bool:
    try:
        with file.open("rb") as now:
            return now.read(len(opening)) != opening or file.stat().st_size < position
    except FileNotFoundError:
        return False
