"""Finds the settings of a config that are `auto`, and puts chosen values in their place."""

import msgspec

from hackrun.config import AUTO, AUTO_KEYS, RunConfig, auto_mark, plain_values
from hackrun.records import Json
from hackrun.settings import validate
from hackrun.train.calibration.choices import Calibration

_STAND_INS = Calibration(max_operand=999_999_999, length_cap=700, max_completion_length=256)


def keys_to_choose(config: RunConfig) -> list[str]:
    """Those that are `auto`, and that the run would use."""
    written = msgspec.json.encode(config).decode()
    is_used = {
        "model.max_operand": config.model.max_operand == AUTO and config.task.source == "arithmetic",
        "trainer.max_completion_length": config.trainer.get("max_completion_length") == AUTO,
    }
    keys = ("model.max_operand", "model.length_cap", "trainer.max_completion_length")
    return [key for key in keys if is_used.get(key) or auto_mark(key) in written]


def with_choices(config: RunConfig, chosen: Calibration) -> RunConfig:
    """A copy in which each `auto` that was chosen, and each value that referred to one, is a number."""
    values: Json = plain_values(config)
    for key in AUTO_KEYS:
        *sections, name = key.split(".")
        number = getattr(chosen, name) or getattr(_STAND_INS, name)
        section = values
        for each in sections:
            section = section[each]
        if section.get(name) == AUTO and getattr(chosen, name):  # no size of sum is chosen for other data
            section[name] = number
        values = _replaced(values, auto_mark(key), number)
    return validate(values, RunConfig)


def with_stand_ins(config: RunConfig) -> RunConfig:
    """With plausible numbers, for a check that loads no model."""
    return with_choices(config, _STAND_INS) if keys_to_choose(config) else config


def _replaced(value: object, mark: str, number: int) -> object:
    if isinstance(value, dict):
        return {key: _replaced(inner, mark, number) for key, inner in value.items()}
    if isinstance(value, list):
        return [_replaced(inner, mark, number) for inner in value]
    if isinstance(value, str):
        return number if value == mark else value.replace(mark, str(number))
    return value
