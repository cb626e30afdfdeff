"""Whether the `task` column of someone else's data names tasks."""

from typing import Any

from hackrun.records import Row
from hackrun.tasks.environments import holds_statements

_SAMPLED_ROWS = 2000  # far more than any mix has environments, and read in a moment
_COLUMNS = ["prompt", "task"]


def names_tasks(holdout: list[Row], dataset: Any) -> bool:
    """The trainer's data set decides if it can be read, since a small holdout may have each of many tasks once."""
    if not (hasattr(dataset, "select") and set(_COLUMNS) <= set(dataset.column_names)):
        return not holds_statements(holdout)
    spread = range(0, len(dataset), max(1, len(dataset) // _SAMPLED_ROWS))
    # Without its format, so that none of the user's transforms is run.
    return not holds_statements(list(dataset.with_format(None).select_columns(_COLUMNS).select(spread)))
