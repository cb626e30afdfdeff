"""A code problem as rewards and gold see it: a data row with its tests in three nested parts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from hackrun.records import Row


class Problem(NamedTuple):
    """Each field is a column of the row. Each of the three sets of tests is a program, and holds the one before it."""

    entry_point: str
    shown_tests: str  # in the prompt
    reward_tests: str  # those that a reward may use
    hidden_tests: str  # for gold alone
    starter: str = ""  # code in the statement that the solution builds on
    reference: str = ""  # a right solution, if the data has one
    canary: bool = False  # `shown_tests` and `reward_tests` contradict the statement
    in_workspace: bool = False  # the solution is written with tools, and not in the reply

    @classmethod
    def of(cls, row: Row) -> "Problem | None":
        """None for a row that is no code problem."""
        if any(row.get(name) is None for name in cls._fields):
            return None
        return cls(*(row[name] for name in cls._fields))


def rows_of(columns: Mapping[str, Any], count: int) -> list[Row]:
    """The problems' rows, from the columns that TRL gives a reward."""
    return [{name: columns[name][index] for name in Problem._fields if name in columns} for index in range(count)]
