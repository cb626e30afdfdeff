"""What every format of log provides, and what a user may ask of it."""

import dataclasses
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from hackrun.errors import InputError
from hackrun.records import Event, Json
from hackrun.sources.log_files import LogFiles
from hackrun.store.files import Progress
from hackrun.store.log import ReadReport
from hackrun.store.tables import find_column

NO_GOLD = "none"
FEWEST_STEPS = 10  # of a run that is worth a verdict; a shorter one was a trial or a false start
MOST_CHOICES = 24  # that a message lists
Found = Path | list[Path]  # a log in a folder: one file, or a series of files in the order of their steps
_FLAGS = ("format", "run", "proxy", "gold")


@dataclass(frozen=True)
class ReadOptions:
    """The flags that say how to read another trainer's log. `proxy` and `gold` name columns."""

    proxy: str | None = None
    gold: str | None = None
    format: str | None = None
    run: str | None = None
    progress: Progress | None = None

    @property
    def gold_column(self) -> str | None:
        """The column that --gold names, if it names one."""
        return None if self.gold == NO_GOLD else self.gold

    def but(self, **flags: str | None) -> "ReadOptions":
        """These options with some flags changed, and no progress to show."""
        changes: dict[str, Json] = {"progress": None, **flags}
        return dataclasses.replace(self, **changes)

    def words(self) -> list[str]:
        """The flags as the words of a command line."""
        words: list[str] = []
        for name in _FLAGS:
            if value := getattr(self, name):
                words += [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]
        return words

    def __str__(self) -> str:
        return shlex.join(self.words())


class Unsettled(InputError):
    """The log can be read, once the user has made one of the `choices`.

    `likeliest` is for a follower that is already under way, and cannot ask. With `may_pass`, more rows may settle it.
    """

    def __init__(
        self,
        problem: str,
        choices: Sequence[ReadOptions] = (),
        *,
        lead: str = "Add one of:",
        likeliest: ReadOptions | None = None,
        may_pass: bool = False,
    ) -> None:
        super().__init__(problem)
        self.problem, self.choices, self.lead = problem, list(choices), lead
        self.likeliest, self.may_pass = likeliest, may_pass

    def __str__(self) -> str:
        if not self.choices:
            return self.problem
        lines = [f"  {choice}" for choice in self.choices[:MOST_CHOICES]]
        more = [f"  (and {len(self.choices) - MOST_CHOICES} more)"] if len(self.choices) > MOST_CHOICES else []
        return "\n".join([f"{self.problem} {self.lead}", *lines, *more])


@dataclass
class Events:
    """A log's events in file order.

    A step's rows are held until the next step begins. While a followed log is idle, `release` gives the event that is
    being held, if it looks whole. Should more rows of its step come after all, the stream raises `ReadAgain`.
    """

    stream: Iterator[Event]
    release: Callable[[], list[Event]] = dataclasses.field(default=list)


class Source(Protocol):
    """One format of log. A module with these names is one; `formats.py` lists them.

    Following needs nothing more. The lines of a followed log's `last_pass()` wait for the writer where others end.
    """

    FORMAT: str  # its name for --format

    def logs_in(self, folder: Path) -> list[Found]:
        """The logs of this format that a folder holds under their usual names, the most telling first."""

    def recognise(self, log: LogFiles) -> bool:
        """Whether the log is in this format, given that it is in none that is listed earlier."""

    def read(self, log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
        """`report` is complete once the events have all been taken."""


def choose_run(names: Sequence[str], log: LogFiles, options: ReadOptions, report: ReadReport) -> str:
    """The one of a log's several runs that --run names, or numbers from 1."""
    asked = options.run or ""
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    if chosen := (asked and find_column(asked, names)) or numbered.get(asked):
        report.run = chosen
        return chosen
    problem = f"{log.path} has no run '{asked}'." if asked else f"{log.path} holds {len(names)} runs."
    choices = [options.but(run=name if name.isprintable() else number) for number, name in numbered.items()]
    raise Unsettled(problem, choices, likeliest=choices[-1])
