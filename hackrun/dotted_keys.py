"""Nested config values, read and set by keys such as `trainer.max_steps`."""

import copy
from collections.abc import Mapping

from hackrun.records import Json


def flattened(values: Mapping[str, Json], prefix: str = "") -> dict[str, Json]:
    """Nested config under dotted keys."""
    flat: dict[str, Json] = {}
    for key, value in values.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def set_values(values: dict[str, Json], changes: Mapping[str, Json]) -> dict[str, Json]:
    """A copy of plain config values, with each dotted key of `changes` set."""
    values = copy.deepcopy(values)
    for key, value in changes.items():
        section, last = section_for(values, key)
        section[last] = copy.deepcopy(value)
    return values


def section_for(values: dict[str, Json], key: str) -> tuple[dict[str, Json], str]:
    """The mapping that a dotted key is in, which is made if need be, and the key's last part."""
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(values.get(parent), dict):
            values[parent] = {}
        values = values[parent]
    return values, last
