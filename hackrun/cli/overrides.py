"""Hydra's `key=value` overrides, applied with or without its config groups."""

import copy
from collections.abc import Container, Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from hackrun.errors import SetupError


def parse(text: str) -> Override:
    try:
        return OverridesParser.create().parse_override(text)
    except HydraException:
        hint = "Put quotes round a value with spaces or punctuation: \"key='a, b'\"." if "=" in text else "See --help."
        raise SetupError(f"Cannot read '{text}' as key=value. {hint}") from None


def with_plus(text: str, groups: Container[str]) -> str:
    """No `+` is ever needed: Hydra is told to add any key, and the schema then catches a misspelt one."""
    override = parse(text)
    key = override.key_or_group
    if override.is_delete() or key.startswith("hydra") or "/" in key:
        return text
    return text.lstrip("+") if key in groups else "++" + text.lstrip("+")


def applied(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """A copy of plain config values with dotted overrides set."""
    values = copy.deepcopy(values)
    for text in overrides:
        override = parse(text)
        if override.is_sweep_override():
            raise SetupError(f"'{text}' has several values. Only `hackrun -m` sweeps; for a list write key=[a,b].")
        *parents, last = override.key_or_group.split(".")
        section = values
        for parent in parents:
            if not isinstance(section.get(parent), dict):
                section[parent] = {}
            section = section[parent]
        if override.is_delete():
            section.pop(last, None)
        else:
            section[last] = override.value()
    return values
