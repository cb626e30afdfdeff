"""The table of completions that TRL and ms-swift log: a column for each reward function, and no total.

Both log whatever was generated last, so the table also holds evaluations, and repeats where a generation was reused.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hackrun.records import Row
from hackrun.sources import exported, rollouts
from hackrun.sources.log_files import Container
from hackrun.sources.reward_weights import WeightFit
from hackrun.sources.source import Events, ReadOptions, Unsettled
from hackrun.sources.table import Rows, Table
from hackrun.sources.tail import ReadAgain
from hackrun.stats.inference import Floats
from hackrun.store.log import ReadReport
from hackrun.store.tables import number, plain_name, step_number

LOGGED_AT = "logged_at"  # a source puts the number of the log call here, where one step can have several
_TOTAL = "reward"
_ADVANTAGES = ("advantage", "advantages")
_TEXT = ("step", "prompt", "completion", LOGGED_AT)
_NO_REWARD_FUNCTION = re.compile(
    r"(^|_)(id|ms|index|idx|step|answer|solution|time|timestamp|tokens|turns|entropy)$|^is_"
)
_REWARD_FUNCTION = re.compile(r"reward|func|format|penalty|bonus")
_FEWEST_EVALUATIONS = 2  # to tell them by their prompts
_GROUPS_WITH_ONE_PROMPT = (4, 3, 2)  # how many neighbouring groups may share a prompt, most first
_SMALLEST_PARTED_GROUP = 3  # rollouts; the advantages of fewer can cancel by chance
_ZERO_SUM = 1e-3  # of a group's advantages, as they are rounded


def fits(table: Table) -> bool:
    """Whether the table has completions with an advantage, but no total reward."""
    names = set(map(plain_name, table.names))
    has_advantage = not names.isdisjoint(_ADVANTAGES)
    is_unsummed = names.isdisjoint(["total_reward", "components"]) and (_TOTAL not in names or LOGGED_AT in names)
    return has_advantage and is_unsummed and "completion" in names and not exported.is_export(table.first_rows)


def read(table: Table, options: ReadOptions, report: ReadReport, evaluated_at: frozenset[int] = frozenset()) -> Events:
    """`evaluated_at` has the steps at which the trainer is known to have evaluated."""
    survey = _Survey(table, evaluated_at)
    for logged in _log_calls(table.parse(table.log.first_pass())):
        survey.add(logged)
    plan = survey.plan()
    if not plan.weights and not options.proxy:
        raise Unsettled(f"{table.log.path} has completions, but no column of a reward function's scores.")
    if not options.proxy:
        report.note(plan.explanation(survey.columns))

    def training(rows: Rows) -> Rows:
        for logged, exclusion in _with_exclusions(rows, plan):
            if exclusion:
                report.note(exclusion)
            else:
                yield from (row and plan.summed(row) for row in logged)
            if table.log.is_followed and survey.is_news(logged) and survey.plan() != plan:
                raise ReadAgain

    summed = table.changed(training)
    summed.title = table.title or "TRL's completions table"
    if not summed.first_rows:
        raise Unsettled(
            f"{table.log.path} holds only an evaluation's completions, and none of training.", may_pass=True
        )
    events = rollouts.read(summed, options, report)
    if not options.proxy:
        report.columns["proxy"] = plan.formula()
    return events


@dataclass(frozen=True)
class _Plan:
    """How the table is read."""

    weights: dict[str, float]
    is_checked: bool  # the weights give the logged advantages
    evaluated_at: frozenset[int]
    evaluation_ends: frozenset[int]  # hashes of the prompt with which an evaluation ends

    def summed(self, row: Row) -> Row:
        """A row of the plain rollout log, with the weighted scores as its components."""
        parts = {name: weight * _score(row.get(name)) for name, weight in self.weights.items()}
        known = [value for value in parts.values() if not math.isnan(value)]
        others = {name: cell for name, cell in row.items() if name not in (*parts, LOGGED_AT)}
        return others | {_TOTAL: sum(known) if known else None, "components": parts}

    def formula(self) -> str:
        return " + ".join(name if weight == 1 else f"{weight:g} * {name}" for name, weight in self.weights.items())

    def explanation(self, columns: list[str]) -> str:
        """The note that tells the user how the reward was found."""
        if not self.is_checked:
            return (
                "The table has no weights, and no advantages that show them. So the reward is the plain sum of the "
                "columns that look like reward functions, which may be wrong."
            )
        others = [name for name in columns if name not in self.weights]
        left_out = f" They show that it does not include {', '.join(others)}." if others else ""
        return f"The table has no total, so the reward was worked out from the advantages, up to its scale.{left_out}"


class _Survey:
    """One pass over the table finds the reward's weights, and the evaluations."""

    def __init__(self, table: Table, evaluated_at: frozenset[int]) -> None:
        self.columns = _score_columns(table)
        self._advantage = next((name for name in table.names if plain_name(name) in _ADVANTAGES), None)
        self._fit = WeightFit(len(self.columns))
        self._is_all_zero = np.ones(len(self.columns), dtype=bool)
        self._evaluated_at = evaluated_at
        self._ends: dict[int, int] = {}  # by step, the hash of its last prompt

    def add(self, logged: list[Row | None]) -> None:
        rows = list(filter(None, logged))
        if not rows or (step := _step(rows[0])) in self._ends:
            return
        self._ends[step] = _last_prompt_hash(rows)
        for _, same in itertools.groupby(rows, key=lambda row: row.get("prompt")):
            group = list(same)
            scores = np.array([[_score(row.get(name)) for name in self.columns] for row in group])
            self._is_all_zero &= ~np.nan_to_num(scores).any(axis=0)
            if self._advantage:
                self._add_group(scores, np.array([_score(row.get(self._advantage)) for row in group]))

    def is_news(self, logged: list[Row | None]) -> bool:
        """Take a log call that came after the first pass. Says whether the plan is worth making again."""
        before, varied = len(self._ends), self._fit.varies
        self.add(logged)
        count = len(self._ends)
        has_doubled = count.bit_count() == 1
        return count > before and (has_doubled or varied != self._fit.varies)

    def plan(self) -> _Plan:
        fitted = self._fit.weights() if self._advantage else None
        if fitted is None:
            weights = {name: 1.0 for name in self.columns if not _NO_REWARD_FUNCTION.search(plain_name(name))}
        else:
            weights = dict(zip(self.columns, fitted, strict=False))
            # A function that never differs within a group leaves no trace in the advantages.
            later = list(zip(self.columns, self._fit.varies, self._is_all_zero, strict=True))[len(fitted) :]
            for name, varies, is_all_zero in later:
                if varies or not (is_all_zero or _REWARD_FUNCTION.search(name.lower())):
                    break
                weights[name] = 1.0
        paying = {name: weight for name, weight in weights.items() if weight}
        return _Plan(paying, fitted is not None, self._evaluated_at, self._evaluation_ends())

    def _add_group(self, scores: Floats, advantage: Floats) -> None:
        """Take neighbouring rollouts with one prompt, which may be several groups."""
        size = _group_size(advantage)
        for start in range(0, len(advantage), size):
            if not np.isnan(scores[start : start + size]).all(axis=1).any():  # an unscored rollout has no advantage
                self._fit.add(scores[start : start + size], advantage[start : start + size])

    def _evaluation_ends(self) -> frozenset[int]:
        """Every evaluation ends with the same prompt, at evenly spaced steps."""
        steps_of: defaultdict[int, list[int]] = defaultdict(list)
        for step, end in self._ends.items():
            steps_of[end].append(step)
        logged, last = set(self._ends), max(self._ends, default=0)

        def is_regular(steps: list[int]) -> bool:
            every = math.gcd(*(step for step in steps if step != last)) or last
            due = {step for step in logged if step and step % every == 0}
            return len(steps) >= _FEWEST_EVALUATIONS and due <= set(steps) and len(due) >= _FEWEST_EVALUATIONS

        regular = [end for end, steps in steps_of.items() if len(steps) < len(logged) and is_regular(steps)]
        if len(regular) != 1:
            return frozenset()
        # A small data set in a fixed order also brings each prompt round evenly, but then it brings them all.
        every = steps_of[regular[0]][1] - steps_of[regular[0]][0]
        others = [step for step, end in self._ends.items() if end != regular[0] and step + every in logged]
        is_a_cycle = bool(others) and all(self._ends[step] == self._ends[step + every] for step in others)
        return frozenset() if is_a_cycle else frozenset(regular)


def _group_size(advantage: Floats) -> int:
    """Advantages sum to zero in each group, which parts neighbouring groups that have one prompt."""
    sums = np.cumsum(np.nan_to_num(advantage))
    for groups in _GROUPS_WITH_ONE_PROMPT:
        size, rest = divmod(len(advantage), groups)
        if not rest and size >= _SMALLEST_PARTED_GROUP and np.allclose(sums[size - 1 :: size], 0, atol=_ZERO_SUM):
            return size
    return len(advantage)


def _with_exclusions(rows: Rows, plan: _Plan) -> Iterator[tuple[list[Row | None], str]]:
    """Each log call, with the reason to leave it out, if there is one."""
    step_before, texts_before = None, None
    for logged in _log_calls(rows):
        whole = list(filter(None, logged))
        if not whole:
            yield logged, ""
            continue
        step, texts = _step(whole[0]), [(row.get("prompt"), row.get("completion")) for row in whole]
        if texts == texts_before:
            yield logged, "Completions that were logged again, as when a generation is reused, count once."
        elif step == step_before or step in plan.evaluated_at or _last_prompt_hash(whole) in plan.evaluation_ends:
            yield logged, "The completions of evaluations were left out, since they are not training."
        else:
            yield logged, ""
        step_before, texts_before = step, texts


def _log_calls(rows: Rows) -> Iterator[list[Row | None]]:
    """The rows, in one list for each time that the trainer logged them."""
    for _, same in itertools.groupby(rows, key=lambda row: row and (row.get("step"), row.get(LOGGED_AT))):
        yield list(same)


def _score_columns(table: Table) -> list[str]:
    """A reward function's scores are floats. TRL puts its `log_extra` columns, of any type, after them."""

    def is_score(cell: object) -> bool:
        if table.log.container is Container.CSV:
            return cell == "" or number(cell) is not None
        if table.log.container is Container.PARQUET:
            return cell is None or type(cell) is float
        return cell is None or type(cell) in (float, int)  # JSON may write 1.0 as 1

    others = [name for name in table.names if plain_name(name) not in (*_TEXT, *_ADVANTAGES)]
    return [name for name in others if all(is_score(row.get(name)) for row in table.first_rows)]


def _step(row: Row) -> int:
    return step_number(row.get("step")) or 0


def _last_prompt_hash(rows: list[Row]) -> int:
    return hash(str(rows[-1].get("prompt")))


def _score(cell: object) -> float:
    value = number(cell)
    return math.nan if value is None else value
