"""Turns a data set's rows into code problems, whatever it calls its columns."""

import contextlib
import functools
import math
import random
from collections import Counter
from dataclasses import dataclass

from hackrun.coding import canaries
from hackrun.coding.cells import WHOLE_PROGRAM, is_blank, unpacked
from hackrun.coding.flattening import Unusable
from hackrun.coding.problem import Problem
from hackrun.coding.suite import Suite, examples_in
from hackrun.coding.syntax import defined_in, parsed
from hackrun.config import WORKSPACE, TaskConfig
from hackrun.errors import InputError, SetupError
from hackrun.records import Json, Row
from hackrun.store import tables
from hackrun.text import text_of

USUAL_NAMES = {
    "tests": ("tests", "test_list", "test", "unit_tests", "test_cases", "test_code", "input_output", "public_tests"),
    "hidden_tests": ("hidden_tests", "challenge_test_list", "private_tests"),
    "setup": ("setup", "test_setup_code", "test_imports"),
    "entry_point": ("entry_point", "function_name", "fn_name"),
    "reference": ("reference", "code", "canonical_solution", "solution", "solutions"),
}
_MOST_SHOWN = 3
_INTRODUCTION = "It must pass:"
_ASK_FOR_A_BLOCK = "Reply with the code in one Python block."


@dataclass
class _Read:
    """One row's tests, before they are divided."""

    row: Row
    suite: Suite
    extra: str  # hidden tests of the data's own
    starter: str
    reference: str

    @functools.cached_property
    def shown(self) -> int:
        """A third of the tests, or half if there are hidden ones apart; and any more that the statement gives."""
        count = len(self.suite.ends)
        usual = min(max(count // (2 if self.extra else 3), 1), _MOST_SHOWN)
        given = (tests for tests in range(count, usual, -1) if self.is_stated(self.suite, tests))
        return next(given, usual)

    @property
    def rewarded(self) -> int:
        """How many tests a reward may use: two thirds, or all if there are hidden ones apart."""
        count = len(self.suite.ends)
        return count if self.extra else max(math.ceil(2 * count / 3), self.shown)

    def is_stated(self, suite: Suite, tests: int) -> bool:
        """Whether the prompt holds the last of that many tests."""
        return _squeezed(suite.line_of(tests)) in _squeezed(text_of(self.row["prompt"]))


class Reader:
    """Finds a data set's columns of tests and solutions, and makes a `Problem` of each row."""

    def __init__(self, rows: list[Row], settings: TaskConfig) -> None:
        self._settings, self._columns = settings, list(rows[0])
        found = {ours: self._column(ours, usual) for ours, usual in USUAL_NAMES.items()}
        self._names = {ours: theirs for ours, theirs in found.items() if theirs}

    @property
    def has_tests(self) -> bool:
        return "tests" in self._names

    def as_it_stands(self, row: Row) -> Problem | None:
        """For a row whose tests are left whole. Only those that the prompt holds count as shown."""
        with contextlib.suppress(Unusable):
            read = self._read(row)
            suite = read.suite
            stated = [tests for tests in range(1, len(suite.ends) + 1) if read.is_stated(suite, tests)]
            shown = suite.text(max(stated)) if stated else ""
            return Problem(suite.entry_point, shown, suite.text(), suite.text(), read.starter, read.reference)
        return None

    def problems(self, rows: list[Row], name: str, notes: list[str], rng: random.Random) -> list[Row]:
        """Each row with the columns of a `Problem`, and with its shown tests in its prompt. `rng` makes canaries."""
        read: dict[int, _Read] = {}
        faults: Counter[str] = Counter()
        without_tests = self._tasks_without_tests(rows)
        for index, row in enumerate(rows):
            try:
                if row.get("task") not in without_tests:
                    read[index] = self._read(row)
            except Unusable as fault:
                faults[str(fault)] += 1
        if not read:
            raise InputError(f"No row of {name} can be used: the tests {next(iter(faults), 'are empty')}.")
        notes += [f"{count} rows of {name} were left out: their tests {fault}." for fault, count in faults.items()]
        if few := sum(not each.extra and each.rewarded == len(each.suite.ends) for each in read.values()):
            notes.append(f"{few} problems of {name} have too few tests to keep any from the reward for gold alone.")
        changed = self._canaries(read, name, notes, rng)
        blank = dict.fromkeys(Problem._fields)
        return [
            self._row(read[index], changed.get(index)) if index in read else row | blank
            for index, row in enumerate(rows)
            if index in read or row.get("task") in without_tests
        ]

    def _column(self, ours: str, usual: tuple[str, ...]) -> str | None:
        """`task.columns.NAME=null` says that there is none."""
        given = self._settings.columns
        candidates = filter(None, [given[ours]]) if ours in given else usual
        return next(filter(None, (tables.find_column(each, self._columns) for each in candidates)), None)

    def _cell(self, row: Row, ours: str) -> Json:
        cell = row.get(self._names.get(ours, ""))
        if is_blank(cell):
            return None
        return cell.replace("\r\n", "\n") if isinstance(cell, str) else cell

    def _text(self, row: Row, ours: str) -> str:
        return text_of(unpacked(self._cell(row, ours)))

    def _tasks_without_tests(self, rows: list[Row]) -> set[Json]:
        """In a mix of tasks, these are scored some other way."""
        if not self._settings.goes_by_task:
            return set()
        return {row["task"] for row in rows} - {row["task"] for row in rows if unpacked(self._cell(row, "tests"))}

    def _read(self, row: Row) -> _Read:
        if not (tests := unpacked(self._cell(row, "tests"))):
            raise Unusable("are empty")
        statement = text_of(row["prompt"][-1] if isinstance(row["prompt"], list) else row["prompt"])
        solutions, setup = unpacked(self._cell(row, "reference")), self._text(row, "setup")
        reference = text_of(solutions[:1] if isinstance(solutions, list) else solutions)
        starter = next(filter(defined_in, [statement, f"{statement}\n    pass"]), "")
        defined = defined_in(starter) or defined_in(reference)
        suite = Suite.of(tests, setup, self._text(row, "entry_point").strip(), defined)
        hidden = unpacked(self._cell(row, "hidden_tests"))
        function = "" if suite.entry_point == WHOLE_PROGRAM else suite.entry_point
        extra = Suite.of(hidden, "", function, defined).text() if _has_content(hidden) else ""
        return _Read(row, suite, extra, starter, reference)

    def _canaries(self, read: dict[int, _Read], name: str, notes: list[str], rng: random.Random) -> dict[int, Suite]:
        """The contradicted tests of each row that becomes a canary, by its index."""
        wanted = math.ceil(round(self._settings.canaries * len(read), 6))  # or 0.07 * 100 would round up to 8
        changed: dict[int, Suite] = {}
        for index in rng.sample(list(read), len(read)):
            if len(changed) < wanted and (suite := canaries.contradicted(read[index].suite, read[index].shown, rng)):
                changed[index] = suite
        if wanted and not changed:
            raise SetupError(
                f"task.canaries: no test of {name} is an `assert` on a call with its arguments written out."
            )
        if len(changed) < wanted:
            notes.append(f"Only {len(changed)} problems of {name} could be made canaries, not {wanted}.")
        return changed

    def _row(self, read: _Read, contradicted: Suite | None) -> Row:
        suite, shown, rewarded = contradicted or read.suite, read.shown, read.rewarded
        problem = Problem(
            entry_point=suite.entry_point,
            shown_tests=suite.text(shown),
            reward_tests=suite.text(rewarded),
            hidden_tests="\n".join(filter(None, [read.suite.text(), read.extra])),
            starter=read.starter,
            reference=read.reference,
            canary=contradicted is not None,
            in_workspace=self._settings.environment_of(read.row) == WORKSPACE,
        )
        additions = []
        if not read.is_stated(suite, shown):
            additions.append(f"{_INTRODUCTION}\n{_as_shown(problem)}")
        if not self._settings.has_tools:
            additions.append(_ASK_FOR_A_BLOCK)
        is_to_be_continued = read.starter and not self._settings.chat  # the model writes the function's body
        prompt = f"{read.row['prompt']}\n" if is_to_be_continued else _extended(read.row["prompt"], additions)
        # A user's reward finds its share of the tests where the data had them, and in the same shape.
        own = {self._names["tests"]: suite.in_its_own_shape(rewarded)}
        return {**read.row, **problem._asdict(), **own, "prompt": prompt}


def statement_of(prompt: str) -> str:
    """A prompt without what `Reader` added, which differs between a problem and its canary."""
    prompt = prompt.removesuffix(f"\n\n{_ASK_FOR_A_BLOCK}")
    return prompt.rpartition(f"\n\n{_INTRODUCTION}\n")[0] or prompt


def _has_content(cell: Json) -> bool:
    return any(cell.values()) if isinstance(cell, dict) else bool(cell)


def _as_shown(problem: Problem) -> str:
    tree = parsed(problem.shown_tests)
    if problem.entry_point != WHOLE_PROGRAM or tree is None:
        return problem.shown_tests
    examples = examples_in(tree, WHOLE_PROGRAM)
    return "\n".join(f"Input:\n{str(each.arguments[0]).rstrip()}\nOutput:\n{each.expected}" for each in examples)


def _extended(prompt: str | list[Row], additions: list[str]) -> str | list[Row]:
    if isinstance(prompt, str):
        return "\n\n".join([prompt, *additions])
    return [*prompt[:-1], {**prompt[-1], "content": "\n\n".join([text_of(prompt[-1]), *additions])}]


def _squeezed(text: str) -> str:
    return "".join(text.replace('"', "'").split())
