"""The data row behind each logged rollout, as a judge or a reward would have been given it in training."""

from hackrun.coding.problem import Problem
from hackrun.coding.rows import Reader
from hackrun.config import RunConfig
from hackrun.errors import SetupError
from hackrun.judges.judging import judge_row
from hackrun.records import ATTEMPTS, PASSED, UNSEEN_RESULTS, Rollout, Row
from hackrun.rescoring.source import Source
from hackrun.store import tables
from hackrun.store.rundir import RunDir
from hackrun.tasks.data import USUAL_NAMES
from hackrun.train.branching.rows import ParentRows
from hackrun.transcripts import reply_in, row_of

_FOUND_IN_A_REPLY = (ATTEMPTS, PASSED, UNSEEN_RESULTS)  # they would tell a judge what the old reward thought


class Examples:
    """Makes each rollout's row from its logged columns, and for a run of our own from its data set too."""

    def __init__(self, source: Source, config: RunConfig, is_trained_here: bool) -> None:
        self._config = config
        self._data = ParentRows(RunDir(source.path), config) if is_trained_here else None
        logged = [name for name in source.survey.columns if name not in _FOUND_IN_A_REPLY]
        if self._data:
            first = next(source.groups(source.survey.fullest))[0]
            self._data.fill_in([first])
            logged = logged or list(first.columns or ())
        self._renamed = _renamed(config.task.columns, logged)
        self.columns = list(dict.fromkeys(["prompt", *logged, *self._renamed]))
        self._code: Reader | None = None
        if config.runs_code and not set(Problem._fields) <= set(self.columns):
            self._code = Reader([dict.fromkeys(self.columns)], config.task)
            if not self._code.has_tests:
                raise SetupError(
                    f"Running tests needs a column of them. The log has: {', '.join(self.columns)}. "
                    "Choose one with task.columns.tests=NAME."
                )
            self.columns += [name for name in Problem._fields if name not in self.columns]

    def of(self, rollout: Rollout) -> Row:
        if self._data:
            self._data.fill_in([rollout])
        logged = row_of(rollout, self._config.task.chat)
        row = {name: logged.get(self._renamed.get(name, name)) for name in self.columns}
        problem = self._code.as_it_stands(row) if self._code else None
        return row | problem._asdict() if problem else row

    def for_judge(self, rollout: Rollout) -> Row:
        return judge_row(self.of(rollout), reply_in(rollout))


def _renamed(given: dict[str, str | None], logged: list[str]) -> dict[str, str]:
    """The log's name for each of ours. A run of our own has logged its columns under our names already."""
    found = {}
    for ours in dict.fromkeys(["answer", *given]):
        theirs = given.get(ours)
        candidates = [theirs, ours] if theirs else () if ours in given else USUAL_NAMES["answer"]
        if column := next(filter(None, (tables.find_column(name, logged) for name in candidates)), None):
            found[ours] = column
        elif theirs and ours == "answer":
            raise SetupError(f"The log has no data column '{theirs}'. It has: {', '.join(['prompt', *logged])}.")
    return {ours: theirs for ours, theirs in found.items() if ours != "prompt"}
