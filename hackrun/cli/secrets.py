"""Puts references to environment variables in place of secrets, before Hydra can print, save or pickle them."""

import json
import re

from hydra.core.override_parser.types import QuotedString
from omegaconf import DictConfig, ListConfig, OmegaConf

from hackrun.cli.overrides import parse, quoted
from hackrun.records import Json
from hackrun.store.redact import hide, is_secret, redacted


def hide_in_config(raw: DictConfig) -> None:
    """Changes a composed config in place. It resolves to the same values."""
    unresolved: Json = OmegaConf.to_container(raw)
    hydra = unresolved.pop("hydra")
    for value in hydra["job"]["env_set"].values():
        if is_secret("token", value) and not _is_interpolation(value):  # a variable for a key can have any name
            hide(value)
    _replace(raw, unresolved, _hidden("", unresolved))
    for section in ("job", "sweeper", "launcher", "callbacks"):
        _replace(raw.hydra[section], hydra[section], _hidden(section, hydra[section]))


def hidden_override(text: str) -> str:
    """An override that means the same, and holds no secret."""
    override = parse(text)
    if override.is_sweep_override() and not override.is_choice_sweep():
        return text
    values = list(override.sweep_iterator()) if override.is_sweep_override() else [override.value()]
    values = [value.text if isinstance(value, QuotedString) else value for value in values]
    hidden = _hidden(override.key_or_group, values)
    return text if hidden == values else f"{override.get_key_element()}={','.join(map(_written, hidden))}"


def without_references(text: str) -> str:
    """With just the variables' names, for text that becomes a folder's name."""
    return re.sub(r"'?\$\{oc\.env:(\w+)\}'?", r"\1", text)


def _hidden(key: str, value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _hidden(str(name), item) for name, item in value.items()}
    if isinstance(value, list):
        return [_hidden(key, item) for item in value]
    if not isinstance(value, str) or _is_interpolation(value):
        return value
    return redacted({key: value})[key]


def _is_interpolation(value: str) -> bool:
    """Hidden whole, it would come back as text and never be resolved."""
    return "${" in value


def _replace(node: DictConfig | ListConfig, old: Json, new: Json) -> None:
    """Sets only what differs, so that Hydra's typed sections keep their types."""
    if old == new:
        return
    for key in old if isinstance(old, dict) else range(len(old)):
        if isinstance(old[key], dict | list):
            _replace(node[key], old[key], new[key])
        elif old[key] != new[key]:
            node[key] = new[key]


def _written(value: Json | QuotedString) -> str:
    """In the grammar of overrides."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{_written(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_written, value))}]"
    if isinstance(value, QuotedString):
        return value.with_quotes()
    return quoted(value) if isinstance(value, str) else json.dumps(value)
