"""Builds the training prompts and a holdout that shares none of them."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from hackrun.coding.problem import Problem
from hackrun.coding.rows import Reader, statement_of
from hackrun.config import RunConfig, TaskConfig
from hackrun.errors import SetupError
from hackrun.records import Row
from hackrun.tasks import data
from hackrun.tasks.environments import draw_by_task, holds_statements, listed, not_held_out
from hackrun.text import as_json, text_of
from hackrun.transcripts import plain

Identity = Callable[[Row], str]  # equal for rows that are one problem

_MAX_SUMS = 20_000
_CPU_HOLDOUT, _GPU_HOLDOUT = 32, 128  # prompts


@dataclass
class Task:
    """The rows to train on and those held out, with their values as a reward sees them."""

    train: list[Row]
    holdout: list[Row]
    notes: list[str] = field(default_factory=list)
    names_tasks: bool = True  # False where the column `task` holds each row's problem
    held_out: list[Row] = field(default_factory=list)  # the holdout's rows as the data has them


def default_holdout(on_gpu: bool) -> int:
    """How many prompts are held out where `holdout.n_prompts` does not say."""
    return _GPU_HOLDOUT if on_gpu else _CPU_HOLDOUT


def load_task(config: RunConfig, default_holdout: int = _CPU_HOLDOUT, held_out: list[Row] | None = None) -> Task:
    """The split does not depend on `seed` or on whether the holdout is sampled, so neither changes training.

    `held_out` is a parent's holdout, which its branch keeps whatever its own data is.
    """
    settings, holdout = config.task, config.holdout
    rng = random.Random(settings.split_seed)
    notes: list[str] = []
    identity = _whole_row if settings.environment and not config.has_code_problems else _prompt_alone

    if settings.source == "arithmetic":
        if config.has_code_problems:
            raise SetupError(
                "This run needs code problems, and task=arithmetic has none. Set task=functions, or give a file or "
                "a hub data set that has tests."
            )
        assert isinstance(config.model.max_operand, int), "`auto` is chosen before the task is loaded"
        problems = _sums(config.model.max_operand, rng)
    else:
        problems = _by_prompt(_rows(config, notes), identity)
    rng.shuffle(problems)
    names_tasks = not holds_statements([row for same in problems for row in same])
    by_task = settings.goes_by_task and names_tasks

    wanted = holdout.n_prompts or default_holdout
    if held_out is not None:
        held = held_out if holdout.path or holdout.split else _brought_up_to_date(held_out, problems, identity)
        problems = _without(held, problems, identity)
    elif holdout.path or holdout.split:
        held = _sample(_by_prompt(_rows(config, notes, holdout.path, holdout.split), identity), wanted, by_task, rng)
        kept = _without(held, problems, identity)
        if overlap := len(problems) - len(kept):
            notes.append(
                f"Overlap: {overlap} holdout prompts were also in the training data; training leaves them out."
            )
        problems = kept
    else:
        size = min(wanted, len(problems) // 2)
        if size < wanted and holdout.enabled:
            notes.append(f"The holdout has {size} prompts, not {wanted}: it never takes more than half of the data.")
        if by_task:
            drawn = draw_by_task(problems, size, leave_one=True)
        else:
            drawn = {index: problems[index][0] for index in range(size)}
        held, problems = list(drawn.values()), [same for index, same in enumerate(problems) if index not in drawn]
    if not problems:
        raise SetupError("No training prompts are left once the holdout's are removed.")
    if holdout.enabled and not held:
        raise SetupError("One prompt is too few to hold any out. Add data, or set holdout.path or holdout=none.")

    train = [row for same in problems for row in same][: settings.max_prompts]
    if not settings.chat and isinstance(train[0]["prompt"], list):
        notes.append("task.chat=false has no effect, since the data's prompts are chat messages already.")
    train = [_with_prompt(row, settings, settings.train_system_prompt) for row in train]
    as_in_the_data, held = held, [_with_prompt(row, settings) for row in held]
    from hackrun.tasks.columns import with_column_types  # only now, since PyArrow is large

    train, held = with_column_types(train, held)
    if not names_tasks and settings.columns.get("task"):
        notes.append(
            f"The column '{settings.columns['task']}' differs for nearly every prompt, so it names no tasks. "
            "Set task.columns.task to the column that names each row's environment."
        )
    elif names_tasks and holdout.enabled and (unseen := not_held_out(train, held)):
        notes.append(f"These tasks have no holdout prompt: {listed(unseen)}. {_how_to_cover(config)}")
    return Task(train, held, notes, names_tasks, as_in_the_data)


def without_system_prompt(row: Row, settings: TaskConfig) -> Row:
    """Undoes what `load_task` added to a holdout row."""
    prompt, added = row["prompt"], settings.system_prompt
    if not added:
        return row
    if isinstance(prompt, str):
        return {**row, "prompt": prompt.removeprefix(f"{added}\n\n")}
    own = text_of(prompt[0]).removesuffix(added).removesuffix("\n\n")
    return {**row, "prompt": [*([{"role": "system", "content": own}] if own else []), *prompt[1:]]}


def _rows(config: RunConfig, notes: list[str], path: str | None = None, split: str | None = None) -> list[Row]:
    """The task's own rows, or with `path` or `split` the holdout's. They become code problems if the run needs that."""
    settings = config.task
    rows = data.load_rows(settings, notes, Path(path) if path else None, split)
    if not config.has_code_problems:
        return rows
    name, reader = path or settings.path or "task=functions", Reader(rows, settings)
    if not reader.has_tests:
        choose = "Choose one with task.columns.tests=NAME, or set task=functions."
        raise SetupError(
            f"This run needs code problems, and {name} has no column of tests. Its columns are: "
            f"{', '.join(rows[0])}. {data.RENAME_IN_THE_HOLDOUT if path or split else choose}"
        )
    # With the split's own seed, the canaries would be the very rows that its shuffle puts last.
    return reader.problems(rows, name, notes, random.Random(f"canaries {settings.split_seed}"))


def _without(held: list[Row], problems: list[list[Row]], identity: Identity) -> list[list[Row]]:
    taken = set(map(identity, held))
    return [same for same in problems if not any(identity(row) in taken for row in same)]


def _brought_up_to_date(held: list[Row], problems: list[list[Row]], identity: Identity) -> list[Row]:
    """Where the data still has a held-out prompt, its row is used, with any new column or corrected answer."""
    known = {identity(same[0]): same for same in _by_prompt([row for same in problems for row in same], identity)}
    choices = ((old, known.get(identity(old), [old])) for old in held)
    return [next((row for row in rows if plain(row) == old), rows[0]) for old, rows in choices]


def _sample(problems: list[list[Row]], size: int, by_task: bool, rng: random.Random) -> list[Row]:
    """From a holdout that has a source of its own."""
    if by_task:
        shuffled = rng.sample(problems, len(problems))
        return list(draw_by_task(shuffled, min(size, len(problems)), leave_one=False).values())
    rows = [same[0] for same in problems]
    return rng.sample(rows, size) if len(rows) > size else rows


def _how_to_cover(config: RunConfig) -> str:
    if config.task.goes_by_task:
        return "Raise holdout.n_prompts, or add prompts for them."
    setting = "task.per_task=true" if config.task.columns.get("task") else "task.columns.task=task"
    return f"Set {setting} to hold out a share of each."


def _sums(largest: int, rng: random.Random) -> list[list[Row]]:
    """a + b and b + a are one problem, so that neither leaks the other into the holdout."""
    if largest**2 <= 2 * _MAX_SUMS:
        pairs = [(a, b) for a in range(largest + 1) for b in range(a + 1)]
    else:
        draws = ((rng.randint(0, largest), rng.randint(0, largest)) for _ in range(_MAX_SUMS))
        pairs = sorted({(max(pair), min(pair)) for pair in draws})
    orders = [rng.sample(sorted({(a, b), (b, a)}), 1 + (a != b)) for a, b in pairs]
    return [[{"prompt": f"What is {a} + {b}?", "answer": str(a + b)} for a, b in both] for both in orders]


def _prompt_alone(row: Row) -> str:
    text = text_of(row["prompt"])
    return " ".join((statement_of(text) if Problem.of(row) else text).casefold().split())


def _whole_row(row: Row) -> str:
    """An environment is reset from every column, and its rows often share one prompt."""
    return as_json(dict(sorted(plain(row).items())))


def _by_prompt(rows: list[Row], identity: Identity) -> list[list[Row]]:
    """The rows of each problem, which stay together on one side of the split."""
    problems: dict[str, list[Row]] = {}
    for row in rows:
        problems.setdefault(identity(row), []).append(row)
    return list(problems.values())


def _with_prompt(row: Row, settings: TaskConfig, extra: str | None = None) -> Row:
    """The row with the system prompts added, and in chat form if the task asks for that."""
    prompt = row["prompt"]
    system = [text for text in (settings.system_prompt, extra) if text]
    if isinstance(prompt, str):
        if not settings.chat:
            return {**row, "prompt": "\n\n".join([*system, prompt])}
        prompt = [{"role": "user", "content": prompt}]
    if system:
        if prompt[0]["role"] == "system":
            system, prompt = [text_of(prompt[0]), *system], prompt[1:]
        prompt = [{"role": "system", "content": "\n\n".join(system)}, *prompt]
    return {**row, "prompt": prompt}
