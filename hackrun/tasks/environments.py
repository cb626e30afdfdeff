"""The tasks of a data set that mixes several environments, as its `task` column names them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hackrun.records import Row
from hackrun.text import clip, text_of
from hackrun.transcripts import task_name

_FEWEST_STATEMENTS = 20  # a small data set may well have one prompt for each of fewer tasks
_UNIQUE_SHARE = 0.8  # of prompts; below 1, since data sets repeat some of their problems
_MOST_LISTED = 10  # tasks in a note, which has to fit on a screen
_LONGEST_NAME = 40  # characters of each, for the same reason


def task_of(row: Row) -> str | None:
    """The name in the row's column `task`, if it has one."""
    return task_name(row.get("task"))


def holds_statements(rows: Sequence[Row]) -> bool:
    """Whether the column `task` states each row's problem, as it does in many data sets, and so names no tasks."""
    pairs = {(task, text_of(row.get("prompt")).strip()) for row in rows if (task := task_of(row))}
    if not pairs:
        return False
    is_the_prompt = sum(task.split() == prompt.split() for task, prompt in pairs) >= _UNIQUE_SHARE * len(pairs)
    tasks, prompts = map(set, zip(*pairs, strict=True))
    return is_the_prompt or len(tasks) >= max(_FEWEST_STATEMENTS, _UNIQUE_SHARE * len(prompts))


def draw_by_task(problems: list[list[Row]], size: int, leave_one: bool) -> dict[int, Row]:
    """`size` of the problems by their index, each as one of its rows. Earlier problems are taken first.

    Every task gets one before any gets two, and then the task that is furthest below its share gets the next.
    With `leave_one`, a task's last problem is taken only if there is nothing else.
    """
    rows = [{task_of(row): row for row in reversed(same)} for same in problems]  # tasks can share a prompt
    stacks: dict[str | None, list[int]] = {}
    for index in reversed(range(len(rows))):
        for task in rows[index]:
            stacks.setdefault(task, []).append(index)
    left = Counter({task: len(stack) for task, stack in stacks.items()})
    due = {task: size * count / left.total() for task, count in left.items()}
    taken: Counter[str | None] = Counter()
    drawn: dict[int, Row] = {}

    def claim(task: str | None) -> tuple[bool, bool, float]:
        has_one_to_spare = left[task] > (1 if leave_one else 0)
        has_none_yet = task is not None and not taken[task]
        return has_one_to_spare, has_none_yet, due[task] - taken[task]

    while len(drawn) < size:
        task = max((each for each, count in left.items() if count > 0), key=claim)
        while (index := stacks[task].pop()) in drawn:
            continue
        drawn[index] = rows[index][task]
        taken[task] += 1
        left.subtract(list(rows[index]))
    return dict(sorted(drawn.items()))


def not_held_out(train: Sequence[Row], holdout: Sequence[Row]) -> list[str]:
    """The tasks that are trained on and have no holdout prompt."""
    return sorted(filter(None, set(map(task_of, train)) - set(map(task_of, holdout))))


def listed(tasks: Iterable[str]) -> str:
    """The names, quoted and cut short enough for a note."""
    names = [f"'{clip(task, _LONGEST_NAME)}'" for task in tasks]
    rest = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")
