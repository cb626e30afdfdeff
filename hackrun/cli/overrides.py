"""Hydra's `key=value` overrides, applied with or without its config groups."""

import copy
import functools
import re
from collections.abc import Callable, Container, Sequence
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, Quote, QuotedString
from hydra.errors import HydraException

from hackrun.dotted_keys import section_for
from hackrun.errors import SetupError

_OPEN_SECTIONS = ("hydra.job.env_set.", "hydra.callbacks.", "hydra.sweeper.params.")  # their keys are the user's


@functools.cache  # a sweep reads each of its few overrides thousands of times
def parse(text: str) -> Override:
    """One `key=value` word as Hydra reads it. Raises a SetupError that says how to quote it."""
    try:
        return OverridesParser.create().parse_override(text)
    except HydraException:
        hint = "Put quotes round a value with spaces or punctuation: \"key='a, b'\"." if "=" in text else "See --help."
        raise SetupError(f"Cannot read '{text}' as key=value. {hint}") from None


def for_hydra(text: str, default_groups: Container[str], is_group: Callable[[str], bool]) -> str:
    """No `+` is needed before a new key: Hydra is told to add any, and the schema then catches a misspelt one."""
    override = parse(text)
    key = override.key_or_group
    if override.is_delete() or "/" in key or (override.is_hydra_override() and not key.startswith(_OPEN_SECTIONS)):
        return text
    if key in default_groups and not override.package:
        return text.lstrip("+")
    return text if is_group(key) else "++" + text.lstrip("+")


def split_label(overrides: Sequence[str], arm_options: Callable[[], Container[str]]) -> tuple[str | None, list[str]]:
    """The label in an `arm=LABEL` that names no option of that group, and the other overrides."""
    label, others = None, []
    for text in overrides:
        override = parse(text)
        is_one_arm = override.key_or_group == "arm" and not (override.is_delete() or override.is_sweep_override())
        value = override.value() if is_one_arm else None
        name = value if isinstance(value, str) else text.partition("=")[2]  # as typed, if it looks like a number
        if value is None or isinstance(value, list | dict) or name in arm_options():
            others.append(text)
        else:
            label = name
    return label, others


def choices_of(text: str, loader: ConfigLoader) -> list[str]:
    """An override for each of a sweep's values, or for the start of an interval. `loader` expands `glob(*)`."""
    if not parse(text).is_sweep_override():
        return [text]
    (override,) = OverridesParser.create(loader).parse_overrides([text])
    sweep = override.value()
    values = [sweep.start] if isinstance(sweep, IntervalSweep) else list(override.sweep_string_iterator())
    if not values:
        raise SetupError(f"'{text}' has no values to sweep over.")
    return [f"{override.get_key_element()}={value}" for value in values]


def quoted(text: str) -> str:
    """As the value of an override."""
    return QuotedString(text, Quote.single).with_quotes()


def as_value(text: str) -> str:
    """The same, with quotes only where it needs them."""
    return text if re.fullmatch(r"[A-Za-z0-9_./-]+", text) else quoted(text)


def applied(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """A copy of plain config values with dotted overrides set."""
    values = copy.deepcopy(values)
    for text in overrides:
        override = parse(text)
        if override.is_sweep_override():
            raise SetupError(f"'{text}' has several values. Only `hackrun -m` sweeps; for a list write key=[a,b].")
        section, last = section_for(values, override.key_or_group)
        if override.is_delete():
            section.pop(last, None)
        else:
            section[last] = override.value()
    return values
