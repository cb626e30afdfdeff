"""The data rows behind a parent's holdout and rollouts. Its data may have been edited or deleted since."""

import functools

from hackrun.config import RunConfig
from hackrun.errors import HackrunError, SetupError
from hackrun.reading.reader import RunReader
from hackrun.records import Rollout, Row
from hackrun.store.rundir import RunDir
from hackrun.tasks.task import Task, default_holdout, load_task, without_system_prompt
from hackrun.text import text_of
from hackrun.transcripts import add_columns, plain, rollout_of, row_of


class ParentRows:
    """Recovers a parent's rows from its data where that is as it was, and otherwise from its log."""

    def __init__(self, run: RunDir, config: RunConfig) -> None:
        self._run, self._config = run, config

    def holdout(self) -> list[Row] | None:
        """From its data if that still gives the prompts in its log, and otherwise from the log."""
        evaluation = next(RunReader(self._run.path).evaluations(), None)
        logged = list({sample.group: sample for sample in evaluation.samples}.values()) if evaluation else []
        task, asked = self._task, [sample.prompt for sample in logged]
        if task and (not logged or self._are_asked(task.holdout, asked)):
            return list(plain(task.held_out))
        if logged and self._is_format_1:
            raise SetupError(
                f"The data of {self._run.path} has changed or gone, and its log is too old to hold the holdout's "
                "columns. Put the old data back, and give the branch its new data under another task.path."
            )
        rows = [row_of(sample, self._config.task.chat) for sample in logged]
        return [without_system_prompt(row, self._config.task) for row in rows] or None

    def fill_in(self, rollouts: list[Rollout]) -> None:
        """Format 1 logged only the text of a prompt, and a reward needs its turns and columns too."""
        if not (rollouts and self._is_format_1 and self._task):
            return
        for rollout in rollouts:
            if rollout.columns is None and (row := self._by_prompt.get(rollout.prompt or "")):
                rollout.prompt_turns = rollout_of(0, None, row["prompt"], None).prompt_turns
                add_columns(rollout, row)

    def _are_asked(self, rows: list[Row], asked: list[str | None]) -> bool:
        """An environment adds to the end of a prompt."""
        matches = str.startswith if self._config.task.environment else str.__eq__
        prompts = [text_of(row["prompt"]) for row in rows]
        return len(rows) == len(asked) and all(map(matches, (text or "" for text in asked), prompts))

    @functools.cached_property
    def _by_prompt(self) -> dict[str, Row]:
        assert self._task
        return {text_of(row["prompt"]): row for row in (*self._task.train, *self._task.holdout)}

    @functools.cached_property
    def _is_format_1(self) -> bool:
        """By its first line, since a resume raises the manifest's."""
        return getattr(next(RunReader(self._run.path).events(), None), "format", None) == 1

    @functools.cached_property
    def _task(self) -> Task | None:
        on_gpu = self._run.manifest().get("hardware", {}).get("device", "cpu") != "cpu"
        try:
            return load_task(self._config, default_holdout(on_gpu))
        except HackrunError:
            return None
