"""Applies overrides to a saved config: for `repeat`, for `branch`, and for the repair of `stop=roll_back`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from hackrun.cli.config_groups import options
from hackrun.cli.dependent_keys import with_dependents
from hackrun.cli.overrides import applied, parse, quoted, split_label
from hackrun.cli.resolve import resolve
from hackrun.config import RunConfig, plain_values
from hackrun.dotted_keys import flattened, set_values
from hackrun.errors import SetupError
from hackrun.records import Json
from hackrun.train.branching.settings import check_change, check_repair

if TYPE_CHECKING:
    from hackrun.cli.compose import Composer


def changed_config(saved: dict[str, Json], overrides: Sequence[str], composer: "Composer") -> RunConfig:
    """The config that these overrides would have given the command that made `saved`."""
    return with_repair_resolved(_changed(saved, overrides, {}, composer), composer)


def with_repair_resolved(config: RunConfig, composer: "Composer") -> RunConfig:
    """Turns `stop.repair` into the values that it sets, by dotted key. A mistake in it then shows before training.

    A rollback needs neither Hydra nor the user's config folders after that, wherever it is resumed.
    """
    stop = config.stop
    if stop.repair is None:
        return config
    saved = plain_values(config)
    try:
        repaired = _changed(saved, *_parts_of(saved["stop"]["repair"]), composer)
        check_change(config, repaired, None)
        check_repair(repaired)
    except SetupError as error:
        raise SetupError(f"stop.repair: {error}") from None
    repaired.stop.repair = stop.repair
    stop.repair = _differences(saved, plain_values(repaired))
    return config


def _changed(
    saved: dict[str, Json], overrides: Sequence[str], settings: Mapping[str, Json], composer: "Composer"
) -> RunConfig:
    """`settings` are further values, by dotted key."""
    values, groups = dict(saved), options(*composer.folders)
    label, ours = split_label(
        [text for text in overrides if not parse(text).is_hydra_override()], lambda: groups["arm"]
    )
    if choices := [text for text in ours if parse(text).key_or_group in groups]:
        values = composer.regrouped(values, choices)
    if label is not None:
        values["arm"] = label
    changes = [text for text in ours if text not in choices]
    renewed = with_dependents(values, set_values(applied(values, changes), settings))
    typed = [text for text in changes if not parse(text).is_delete()]  # these win over a renewed value
    return resolve(set_values(applied(renewed, typed), settings), composer.folder, composer.primary)


def _parts_of(repair: list[str] | dict[str, Json] | str) -> tuple[list[str], dict[str, Json]]:
    """The overrides, and the values by dotted key. In a mapping, `reward: robust_math` chooses an option."""
    if not isinstance(repair, dict):
        return [repair] if isinstance(repair, str) else repair, {}
    overrides, settings = [], {}
    for key, value in repair.items():
        if "." in key:
            settings[key] = value
        elif isinstance(value, str):
            overrides.append(f"{key}={value if value.isidentifier() else quoted(value)}")
        else:
            settings |= flattened({key: value})
    return overrides, settings


def _differences(old: dict[str, Json], new: dict[str, Json], prefix: str = "") -> dict[str, Json]:
    """Below the config's groups, a mapping that has lost a key is given whole. `trainer` takes null for unset."""
    found: dict[str, Json] = {}
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict) and (not prefix or before.keys() <= after.keys()):
            found |= _differences(before, after, f"{prefix}{key}.")
        elif before != after:
            found[f"{prefix}{key}"] = after
    return found
