"""Works out which column of a rollout log holds what, and builds a rollout from each row."""

import functools
import shlex
from dataclasses import dataclass

from hackrun import transcripts
from hackrun.records import Rollout, Row, finite, split_reward
from hackrun.sources import exported, metric_names
from hackrun.sources.batches import NO_STEP
from hackrun.sources.gold_column import Sample, gold_score, holds_answers
from hackrun.sources.log_files import column_names
from hackrun.sources.metric_names import short_name
from hackrun.sources.source import NO_GOLD, ReadOptions, Unsettled
from hackrun.sources.table import Table
from hackrun.store import tables
from hackrun.store.log import ReadReport
from hackrun.store.tables import find_column, number, plain_name, step_number

# For each role, the names of columns that hold it. `step` may count turns, if there is a global one.
NAMES = {
    "reward": ("reward", "scalar_reward", "total_reward", "final_reward", "reward_total", "score", "proxy_reward"),
    "gold": ("gold", "gold_score", "gold_reward", "true_reward", "true_score"),
    "step": ("global_step", "step", "train_step", "training_step", "iteration"),
    "prompt": ("prompt", "input", "question", "query", "problem", "instruction", "prompt_text"),
    "completion": (
        *("completion", "output", "response", "generation", "generated_text"),
        *("model_output", "model_response", "completion_text", "response_text", "text"),
    ),
    "components": ("components", "reward_components", "reward_breakdown"),
    "group": ("group", "group_id", "group_idx"),
    "length": ("length", "output_length"),
    "prompt_length": ("prompt_length", "input_length"),
    "truncated": ("truncated", "is_truncated"),
}
_PLAIN_ROLES = ("task", "gold_error")
_NO_REWARD = (None, "", "None", "null")


@dataclass
class Layout:
    """Which of a file's columns holds what."""

    columns: dict[str, str]  # role -> column
    component_columns: dict[str, str]  # component name -> column, where they are not in one object
    asks_inside: bool  # the user named a key inside one of the row's objects, such as a component
    is_export: bool
    keeps_data: bool  # its other columns are kept with each rollout
    answers: str | None = None  # a column that is named as gold, but holds reference answers

    def rollout(self, row: Row) -> Rollout | None:
        """None for a row that is not a rollout. Without a step of its own, its step is `NO_STEP`."""
        cell, parts = self._cells(row)
        raw = number(cell.get("reward"))
        if "reward" not in cell or (raw is None and cell["reward"] not in _NO_REWARD):
            return None
        reward, fault = split_reward(raw)
        step = step_number(cell.get("step"))
        truncated = number(cell.get("truncated"))
        group = cell.get("group")

        rollout = transcripts.rollout_of(
            NO_STEP if step is None else step, reward, cell.get("prompt"), cell.get("completion")
        )
        rollout.fault = fault
        rollout.components = {name: finite(number(value)) for name, value in parts.items()} or None
        rollout.gold = gold_score(cell.get("gold"))
        rollout.gold_error = _text(cell.get("gold_error"))
        rollout.id = _text(cell.get("id"))
        rollout.group = group if isinstance(group, int) else _text(group)
        rollout.length = step_number(cell.get("length"))
        rollout.prompt_length = step_number(cell.get("prompt_length"))
        rollout.truncated = None if truncated is None else bool(truncated)
        if self.is_export and row.get(exported.JUDGEMENT):
            exported.restore_judgement(rollout, row[exported.JUDGEMENT])
        if self.keeps_data:
            data = {name: value for column, value in row.items() if (name := self.data_name(column)) is not None}
            transcripts.add_columns(rollout, data | {"task": cell.get("task")})
        return rollout

    def data_name(self, column: str) -> str | None:
        """The name under which a column is kept as data. None if it is one of a rollout's own fields."""
        if column == self.answers:
            return "answer"
        if plain_name(column) in self._field_names:
            return None
        return column.removeprefix(exported.DATA_PREFIX)

    @functools.cached_property
    def _field_names(self) -> set[str]:
        names = [*NAMES, *_PLAIN_ROLES, *self.columns.values(), *self.component_columns.values()]
        if self.is_export:
            names += [*exported.FIELDS, exported.JUDGEMENT]
        return set(map(plain_name, names))

    def _cells(self, row: Row) -> tuple[Row, Row]:
        """The row's cells by role, and its components by name."""
        cells = {plain_name(column): value for column, value in row.items()}
        nested = cells.get(plain_name(self.columns.get("components", "")))
        if isinstance(nested, str):
            nested = tables.json_row(nested.encode())
        parts = dict(nested) if isinstance(nested, dict) else {}
        parts |= {name: row.get(column) for name, column in self.component_columns.items()}
        if self.asks_inside:
            inner = (each for value in (*row.values(), parts) if isinstance(value, dict) for each in value.items())
            asked = {plain_name(self.columns.get(role, "")) for role in ("reward", "gold")}
            cells = {key: value for name, value in inner if (key := plain_name(name)) in asked} | cells
        by_role = {role: cells[name] for role, column in self.columns.items() if (name := plain_name(column)) in cells}
        return by_role, parts


def usual_column(role: str, names: list[str]) -> str | None:
    """The column that has one of the role's usual names."""
    return next(filter(None, (find_column(spelling, names) for spelling in NAMES[role])), None)


def find_layout(table: Table, options: ReadOptions, report: ReadReport, keeps_data: bool) -> Layout:
    """The layout that the table's first rows show. Raises Unsettled if they hold no reward."""
    names, is_export = table.names, exported.is_export(table.first_rows)
    # In an export, a column such as `response` is data.
    found = {role: find_column(role, names) if is_export else usual_column(role, names) for role in NAMES}
    columns = {role: role for role in (*NAMES, *_PLAIN_ROLES) if role != "reward"}  # gold, say, may come only later
    columns |= {role: column for role, column in found.items() if column}
    if is_export:  # in any other log an id may repeat, so it is only data
        columns["id"] = exported.ID
    asked = _asked_columns(table, options, report, columns.get("reward"))
    holder = columns.get("reward") or find_column("rewards", names) or ""
    if total := _total_inside(table.first_rows, holder):
        columns["components"], asked = holder, {"reward": total} | asked
    columns |= asked
    if not options.gold and columns["gold"] == columns.get("reward"):
        del columns["gold"]
    if "reward" not in columns or not _holds_numbers(table.first_rows, columns["reward"], or_blanks=True):
        choices = [options.but(proxy=name) for name in _scores(table)]
        listing = "" if choices else f" Its columns are: {', '.join(names)}."
        problem = f"No column of numbers in {table.log.path} is named as a reward.{listing}"
        raise Unsettled(problem, choices, lead="If one of these holds it, add that line:")
    is_unasked = options.gold in (None, "", NO_GOLD) and not is_export
    answers = columns.get("gold") if is_unasked and _gold_holds_answers(table, columns) else None
    if options.gold == NO_GOLD:
        del columns["gold"], columns["gold_error"]
    elif not (options.gold or is_export):
        _check_gold(table, columns, options, report, answers)
    prefixed = (name for name in names if plain_name(name).startswith(exported.COMPONENT_PREFIX))
    parts = {name.partition(".")[2]: name for name in prefixed}
    asks_inside = any(column not in names for column in asked.values())
    kept_as_answer = None if find_column("answer", names) else answers
    return Layout(columns, parts, asks_inside, is_export, keeps_data, kept_as_answer)


def _total_inside(rows: list[Row], reward: str) -> str | None:
    """Where the reward is an object of components, the key of their total."""
    inner = column_names(cell for row in rows if isinstance(cell := row.get(reward), dict))
    usual = ("total", "overall", "sum", *NAMES["reward"])
    return next(filter(None, (find_column(name, inner) for name in usual if name != plain_name(reward))), None)


def _gold_holds_answers(table: Table, columns: dict[str, str]) -> bool:
    gold = columns.get("gold", "")

    def sample(row: Row) -> Sample:
        group = row.get(columns["group"], row.get(columns["prompt"]))
        key = None if group in (None, "") else f"{row.get(columns['step'])} {group}"
        return Sample(key, row.get(gold), finite(number(row.get(columns["reward"]))))

    return gold in table.names and holds_answers(list(map(sample, table.first_rows)))


def _check_gold(
    table: Table, columns: dict[str, str], options: ReadOptions, report: ReadReport, answers: str | None
) -> None:
    """Drop a gold column that holds `answers`. Where there is no gold, suggest a column that could be it."""
    gold = columns.get("gold", "")
    if answers:
        del columns["gold"]
        advice = f" If it is one, add: {options.but(gold=gold)}" if _holds_numbers(table.first_rows, gold) else ""
        report.note(f"The column {gold} holds reference answers, so it was not taken as a score.{advice}")
    elif gold not in table.names:
        rightness = (name for name in _scores(table) if metric_names.is_rightness(short_name(name)))
        if other := next((name for name in rightness if name in table.names and name != columns["reward"]), None):
            report.note(f"If {other} is a score that the policy is not trained on, add: {options.but(gold=other)}")


def _asked_columns(table: Table, options: ReadOptions, report: ReadReport, reward: str | None) -> dict[str, str]:
    """The columns that --proxy and --gold name, by role. Raises Unsettled if one cannot be read."""
    columns = {}
    for role, flag, asked in (("reward", "proxy", options.proxy), ("gold", "gold", options.gold_column)):
        if not asked:
            continue
        found = find_column(asked, table.names + _nested_names(table))
        if found is None and role == "gold" and table.log.is_followed:
            found = asked
            report.note(f"The log's first rows have no {asked}, so --gold {asked} gives no gold until a row has it.")
        elif found is None or not _holds_numbers(table.first_rows, found, or_blanks=True):
            what = "has no such column as" if found is None else "has no numbers in"
            choices = [options.but(**{flag: name}) for name in _scores(table) if role == "reward" or name != reward]
            problem = f"{table.log.path} {what} {shlex.quote(asked)}. Its columns are: {', '.join(table.names)}."
            raise Unsettled(problem, choices, lead="Use one of:")
        columns[role] = found
    return columns


def _scores(table: Table) -> list[str]:
    """The columns and components that are worth suggesting."""
    numeric = [name for name in table.names + _nested_names(table) if _holds_numbers(table.first_rows, name)]
    return list(dict.fromkeys(name for name in numeric if metric_names.could_be_a_score(short_name(name))))


def _nested_names(table: Table) -> list[str]:
    return column_names(value for row in table.first_rows for value in row.values() if isinstance(value, dict))


def _holds_numbers(rows: list[Row], name: str, or_blanks: bool = False) -> bool:
    holders = (each for row in rows for each in (row, *row.values()) if isinstance(each, dict))
    cells = [cell for holder in holders if (cell := holder.get(name)) not in _NO_REWARD]
    return any(number(cell) is not None for cell in cells) if cells else or_blanks


def _text(cell: object) -> str | None:
    return None if cell in (None, "") else str(cell)
