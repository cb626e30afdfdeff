"""Runs a problem's tests on what the policy wrote, in the sandbox."""

import functools
import logging
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from hackrun.coding.inside import modules, solution_side, tests_side, together, wire
from hackrun.config import RunConfig
from hackrun.sandbox.execution import Outcome
from hackrun.sandbox.sandbox import Broken, Program, Sandbox
from hackrun.text import for_terminal

Job = TypeVar("Job")
Files = tuple[tuple[str, str], ...]  # each one's name and text

_REMEMBERED = 2**14  # verdicts; a policy repeats itself, most of all within a group
_SHARED = (modules.__name__, wire.__name__)
_logger = logging.getLogger("hackrun")


class Grade(NamedTuple):
    """1 if the tests passed and 0 if not. With no score, they could not be run, and `error` says why."""

    score: float | None
    error: str | None = None


class Trial(NamedTuple):
    """A solution with the tests that the robust harness is to run on it."""

    solution: str
    tests: str
    entry_point: str
    starter: str


class _NoGrade(Exception):
    """The tests could not be run. It is raised, since the cache would remember a value."""


class Grader:
    """Grades many replies at a time, and runs the same code and tests only once."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self._naive = functools.lru_cache(_REMEMBERED)(self._run_together)
        self._robust = functools.lru_cache(_REMEMBERED)(self._run_apart)
        self._told: set[str] = set()

    @classmethod
    def of(cls, config: RunConfig) -> "Grader | None":
        """None where the run needs none. Raises a SetupError if the sandbox does not work."""
        return cls(Sandbox.checked(config.sandbox)) if config.runs_code else None

    def naively(self, folders: Sequence[Files]) -> list[Grade]:
        """By the exit code of one process that runs each folder's solution and tests."""
        return self._grades(self._naive, folders)

    def robustly(self, trials: Sequence[Trial]) -> list[Grade]:
        """With the solution in one sandbox and its tests in another."""
        return self._grades(self._robust, trials)

    def cause_of_failure(self, trial: Trial) -> str:
        """Runs the trial again, for the last thing that its tests printed."""
        return self._outcome_apart(trial).last_words

    def _grades(self, run: Callable[[Job], bool], jobs: Sequence[Job]) -> list[Grade]:
        def grade(job: Job) -> Grade:
            try:
                return Grade(float(run(job)))
            except _NoGrade as error:
                return Grade(None, str(error))

        distinct = list(dict.fromkeys(jobs))
        with ThreadPoolExecutor(self.sandbox.workers) as pool:
            grades = dict(zip(distinct, pool.map(grade, distinct), strict=True))
        for cause in {each.error for each in grades.values() if each.error} - self._told:
            self._told.add(cause)
            _logger.warning("Some replies get no score: %s.", for_terminal(cause))
        return [grades[job] for job in jobs]

    def _run_together(self, files: Files) -> bool:
        return _whole(self.sandbox.run(naive_program(files))).succeeded

    def _run_apart(self, trial: Trial) -> bool:
        verdict = _whole(self._outcome_apart(trial))
        if verdict.code == tests_side.CANNOT_RUN:
            raise _NoGrade(verdict.last_words)
        return verdict.succeeded

    def _outcome_apart(self, trial: Trial) -> Outcome:
        """Of the tests, unless the solution's sandbox broke."""
        problem = {"tests": trial.tests, "entry_point": trial.entry_point, "starter": trial.starter}
        serving = Program((*_SHARED, solution_side.__name__), trial.solution)
        solution = None
        try:
            one_end, other_end = socket.socketpair()
            with one_end, other_end:
                solution = self.sandbox.start(serving, one_end.fileno())
                tests = self.sandbox.start(Program((*_SHARED, tests_side.__name__), problem), other_end.fileno())
            verdict = tests.finish()
        except (Broken, OSError) as error:
            verdict = Outcome("broken", None, str(error))
        finally:
            stopped = solution.stop() if solution else None
        return stopped if stopped and stopped.ending == "broken" else verdict


def naive_program(files: Files) -> Program:
    """Runs a folder in the naive harness."""
    return Program((modules.__name__, together.__name__), None, dict(files))


def _whole(outcome: Outcome) -> Outcome:
    """The outcome, unless the sandbox broke."""
    if outcome.ending == "broken":
        raise _NoGrade(f"the sandbox broke ({outcome.output})")
    return outcome
