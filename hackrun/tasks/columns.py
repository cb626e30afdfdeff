"""Gives a column the same values in the holdout as in training.

TRL reads training rows from an Arrow table, where a column has one type: 1 beside 2.5 becomes 1.0, and a dict gains
the keys of its neighbours. The holdout never enters that table, so the conversion is made here for both.
"""

from typing import Any

import pyarrow

from hackrun.records import Row

_NO_COMMON_TYPE = (pyarrow.ArrowException, OverflowError)


def with_column_types(train: list[Row], holdout: list[Row]) -> tuple[list[Row], list[Row]]:
    """Copies of both sets of rows, converted together. The holdout gains no column and never changes training."""
    train, holdout = [dict(row) for row in train], [dict(row) for row in holdout]
    for name in list(train[0]):
        held = [row for row in holdout if name in row]
        values = _converted(name, [row[name] for row in train], [row[name] for row in held])
        for row, value in zip(train + held, values, strict=True):
            row[name] = value
    return train, holdout


def _converted(name: str, train: list[Any], held: list[Any]) -> list[Any]:
    """The training values and then the holdout's."""
    alone = _array(train)
    if alone is None or pyarrow.types.is_string(alone.type):
        if name == "prompt":  # messages stay messages, even if their contents differ in type
            return train + held
        return [None if value is None else str(value) for value in train + held]
    joint = _array(train + held)
    if joint is not None and joint.type == alone.type:
        return list(joint.to_pylist())
    # Converting them together would widen training's type, and so change what is trained on.
    return [*alone.to_pylist(), *(_widened(value, alone.type) for value in held)]


def _array(values: list[Any]) -> Any:
    """None for values of mixed types."""
    try:
        return pyarrow.array(values)
    except _NO_COMMON_TYPE:
        return None


def _widened(value: Any, training_type: Any) -> Any:
    """One value as it would be beside training's, or unchanged if they have no type in common."""
    try:
        tables = [pyarrow.table({"value": column}) for column in (pyarrow.array([], training_type), [value])]
        return pyarrow.concat_tables(tables, promote_options="permissive")["value"][0].as_py()
    except _NO_COMMON_TYPE:
        return value
