"""Finds the rows in home-made JSON: a list of objects, an object of lists, objects keyed by step, or a mix."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hackrun.records import Json, Row
from hackrun.sources import metric_names
from hackrun.sources.console import COUNT
from hackrun.sources.log_files import as_row
from hackrun.sources.metric_names import short_name
from hackrun.sources.rollout_layout import NAMES, usual_column
from hackrun.store.tables import plain_name, step_number

_STEP_KEY = re.compile(
    rf"(?:[a-z_]*(?:step|checkpoint|ckpt|iter|iteration|epoch|batch|round|update)[-_ =]?)?({COUNT})", re.I
)
_FEWEST_ROWS = 2  # of a series
_PLURALS = {f"{name}s": name for names in NAMES.values() for name in names} | {"advantages": "advantage"}


@dataclass
class Series:
    """Rows that belong together, and the keys that lead to them."""

    path: tuple[str, ...]
    rows: list[Row | None]

    @property
    def is_evaluation(self) -> bool:
        return bool(self.path) and metric_names.is_of_evaluation(short_name(self.path[-1]))

    @property
    def rewards(self) -> list[str]:
        """The names of its columns that hold the training reward, or a part of it."""
        names = dict.fromkeys(key for row in self.rows[:_FEWEST_ROWS] if row for key in _leaf_names(row))
        return [] if self.is_evaluation else [name for name in names if metric_names.has_role(name, "reward")]

    @property
    def scores(self) -> list[str]:
        """The names of its columns that could be scores."""
        return [name for name in next(filter(None, self.rows), {}) if metric_names.could_be_a_score(short_name(name))]

    @property
    def has_steps(self) -> bool:
        return all(step_in(row) is not None for row in self.rows if row)


def series_in(value: Json, path: tuple[str, ...] = ()) -> Iterator[Series]:
    """Every series in a document."""
    if isinstance(value, list):
        if not any(isinstance(item, dict) for item in value):
            return
        inner = [list(series_in(item, (*path, _label(item, n)))) for n, item in enumerate(value, 1) if _is_a_run(item)]
        if inner and all(any(series.rewards for series in found) for found in inner):
            yield from (series for found in inner for series in found)
        else:
            yield Series(path, [row for item in value for row in unrolled(as_row(item))])
    elif isinstance(value, dict):
        if keyed := _keyed_by_step(value, path):
            yield keyed
            return
        yield from _columns_of(value, path)
        for key, inner_value in value.items():
            yield from series_in(inner_value, (*path, str(key)))


def merged(found: list[Series]) -> list[Row | None]:
    """The rows of one run's series, in the order of their steps."""
    if len(found) == 1:
        return found[0].rows
    rows: list[Row | None] = []
    for series in found:
        for row in series.rows:
            rows.append({**row, "split": "eval"} if row and series.is_evaluation else row)
    rows = [row and {**row, "step": step_in(row)} for row in rows]
    return sorted(rows, key=lambda row: (row and row["step"]) or 0)


def unrolled(row: Row | None) -> list[Row | None]:
    """A row that holds a whole group or batch, as lists side by side or as a list of objects, gives one for each."""
    if not row:
        return [row]
    lists = {key: value for key, value in row.items() if isinstance(value, list) and value}
    if not lists:
        return [row]
    if rollouts := _side_by_side(row, lists):
        return rollouts
    if any(metric_names.has_role(key, "reward") and key not in lists for key in row):
        return [row]  # a step's averages, perhaps with some samples
    for key, items in lists.items():
        if isinstance(items[0], dict) and _holds_rollouts(items[0]):
            shared = {name: value for name, value in row.items() if name != key}
            return [each for item in items for each in unrolled(shared | item if isinstance(item, dict) else None)]
    return [row]


def step_in(row: Row) -> int | None:
    """A row's step, by the most usual name for one that it has."""
    for test in metric_names.ROLES["step"]:
        for key, cell in row.items():
            if test(short_name(key).removeprefix("eval_")) and (step := step_number(cell)) is not None:
                return step
    return None


def _side_by_side(row: Row, lists: dict[str, list[Json]]) -> list[Row | None]:
    """A row for each place in the lists. Empty unless they have rewards and completions of one length."""
    columns = {_of_one_rollout(key): value for key, value in lists.items()}
    reward, completion = (usual_column(role, list(columns)) for role in ("reward", "completion"))
    if not (reward and completion) or len(columns[reward]) != len(columns[completion]):
        return []
    size = len(columns[reward])
    own = {key: cells for key, cells in columns.items() if len(cells) == size and not _is_one_chat(key, cells)}
    if prompt := usual_column("prompt", list(columns)):
        prompts = columns[prompt]
        if size % len(prompts) == 0 and not _is_one_chat(prompt, prompts):  # one for each group
            own[prompt] = [each for each in prompts for _ in range(size // len(prompts))]
    shared = {key: value for key, value in row.items() if _of_one_rollout(key) not in own}
    return [shared | {key: cells[index] for key, cells in own.items()} for index in range(size)]


def _of_one_rollout(key: str) -> str:
    """`reward` for `rewards`, and so on. Any other key stays as it is."""
    return _PLURALS.get(plain_name(key), key)


def _holds_rollouts(item: Row) -> bool:
    names = [_of_one_rollout(key) for key in item]
    if usual_column("reward", names) and usual_column("completion", names):
        return True
    inner = (value[0] for value in item.values() if isinstance(value, list) and value)
    return any(isinstance(each, dict) and _holds_rollouts(each) for each in inner)


def _is_one_chat(key: str, value: list[Json]) -> bool:
    return plain_name(key) in NAMES["prompt"] and isinstance(value[0], dict)


def is_one_row(item: Row) -> bool:
    """Whether an object is one step's row, or one group's, as against a whole run."""
    scalars = [key for key, value in item.items() if not isinstance(value, list | dict)]
    return any(short_name(key) == "step" for key in scalars) or bool(
        usual_column("completion", [_of_one_rollout(key) for key in item])
    )


def _is_a_run(item: Json) -> bool:
    if not isinstance(item, dict) or is_one_row(item):
        return False
    counters = (key for key, value in item.items() if type(value) is int and key != "steps")
    return not any(metric_names.has_role(key, "step") for key in counters)


def _label(item: Row, number: int) -> str:
    named = (item.get(key) for key in ("run", "run_name", "name", "experiment", "label"))
    return next((name for name in named if isinstance(name, str)), f"#{number}")


def _keyed_by_step(value: Row, path: tuple[str, ...]) -> Series | None:
    """The series in an object most of whose keys are steps."""
    steps = {key: int(match[1]) for key in value if (match := _STEP_KEY.fullmatch(key))}
    if len(steps) < _FEWEST_ROWS or len(steps) <= len(value) / 2:
        return None
    rows: list[Row | None] = []
    for key in sorted(steps, key=steps.__getitem__):
        inner = value[key]
        if isinstance(inner, dict) and _is_a_run(inner) and any(each.has_steps for each in series_in(inner)):
            return None  # keyed by seed
        is_listed = isinstance(inner, list) and any(isinstance(item, dict) for item in inner)
        for item in inner if is_listed else [inner]:
            row = item if isinstance(item, dict) else {path[-1] if path else "value": item}
            rows += unrolled({"step": steps[key], **row})
    is_one_column = not isinstance(value[next(iter(steps))], dict) and not is_listed
    return Series(path[:-1] if is_one_column else path, rows)


def _columns_of(value: Row, path: tuple[str, ...]) -> Iterator[Series]:
    """Lists of numbers with one length are the columns of a table. So is a list of [step, value] pairs."""
    by_length: dict[int, Row] = {}
    for key, items in value.items():
        if not isinstance(items, list) or len(items) < _FEWEST_ROWS:
            continue
        if all(isinstance(item, int | float | None) for item in items):
            by_length.setdefault(len(items), {})[key] = items
        elif all(isinstance(item, list) and len(item) == 2 and type(item[0]) is int for item in items):
            yield Series(path, [{"step": step, key: cell} for step, cell in items])
    for columns in by_length.values():
        names = [_singular(name) for name in columns]
        yield Series(path, [dict(zip(names, cells, strict=True)) for cells in zip(*columns.values(), strict=True)])


def _singular(name: str) -> str:
    """`losses` and `kl_history` are named for the whole list."""
    name = re.sub(r"_(history|list|values|curve|trace|log|per_step)$", "", name)
    return re.sub(r"(?i)(?<=loss)es$|(?<=kl)s$|(?<=length)s$|(?<=iteration)s$|(?<=episode)s$|(?<=epoch)s$", "", name)


def _leaf_names(row: Row) -> Iterator[str]:
    for key, value in row.items():
        yield key
        if isinstance(value, dict):
            yield from (f"{key}/{name}" for name in _leaf_names(value))
