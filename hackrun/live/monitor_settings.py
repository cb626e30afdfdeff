"""Checks `HackMonitor`'s arguments, and turns them into the engine's settings."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from hackrun import plugins
from hackrun.config import NotifyConfig
from hackrun.detectors.base import Check
from hackrun.engine.engine import Engine
from hackrun.engine.roster import check_kinds
from hackrun.engine.user_code import TextFeature
from hackrun.errors import SetupError
from hackrun.live.wrapping import as_list, name_of
from hackrun.records import Json, Row
from hackrun.settings import DetectorSettings, StopSettings, unknown_name, validate

_SAMPLING_KEYS = ("temperature", "top_p", "batch")


@dataclass
class Detection:
    """The `detectors` group and the stop policy. In Python, a feature or a detector may be the object itself."""

    settings: DetectorSettings
    stop: StopSettings
    features: dict[str, TextFeature]
    detectors: dict[str, Any]  # each a detector, or a class that makes one

    @classmethod
    def of(cls, values: Mapping[str, Any], stop_on: str | Sequence[str] | None) -> "Detection":
        features = {name: given for name, given in _mapping(values, "features").items() if callable(given)}
        detectors = {kind: given for kind, given in _mapping(values, "custom").items() if hasattr(given, "check")}
        named = {
            **values,
            "endorsed": as_list(values.get("endorsed")),
            "features": _mapping(values, "features") | {name: name_of(given) for name, given in features.items()},
            "custom": _mapping(values, "custom") | {kind: {"fn": name_of(given)} for kind, given in detectors.items()},
        }
        settings, stop = validate(named, DetectorSettings, "detectors"), StopSettings(alarms=as_list(stop_on))
        check_kinds(settings, stop, "stop_on")
        return cls(settings, stop, features, detectors)

    def engine(self, with_user_code: bool) -> Engine:
        """A new one. Only rank 0 needs the user's detectors and features."""
        if not with_user_code:
            return Engine(self.settings, stop=self.stop)
        to_load = msgspec.structs.replace(
            self.settings,
            features={name: fn for name, fn in self.settings.features.items() if name not in self.features},
            custom={kind: plugin for kind, plugin in self.settings.custom.items() if kind not in self.detectors},
        )
        made: dict[str, Check] = {
            kind: given() if isinstance(given, type) else given for kind, given in self.detectors.items()
        }
        return Engine(
            self.settings,
            stop=self.stop,
            custom=plugins.load_detectors(to_load) | made,
            features=plugins.load_features(to_load) | self.features,
        )


def check_counts(counts: Mapping[str, int]) -> None:
    """Refuses the first argument that is below 1."""
    if bad := [name for name, count in counts.items() if count < 1]:
        raise SetupError(f"{bad[0]}={counts[bad[0]]} is not valid: it must be at least 1.")


def checked_sampling(sampling: Mapping[str, Json] | None) -> dict[str, Json]:
    """A copy of the `sampling` argument, whose keys are all known."""
    if unknown := [key for key in sampling or () if key not in _SAMPLING_KEYS]:
        raise SetupError(unknown_name("sampling key", "", unknown[0], _SAMPLING_KEYS))
    return dict(sampling or {})


def webhook_of(notify: str | Mapping[str, str | None] | None) -> str | None:
    """`notify` is the config group of that name, or just its URL."""
    values = dict(notify) if isinstance(notify, Mapping) else {"webhook": notify}
    return validate(values, NotifyConfig, "notify").webhook


def holdout_rows(holdout: Iterable[Any], limit: int) -> list[Row]:
    """The first `limit` items as rows. An item may be a row already, or just its prompt."""
    if isinstance(holdout, str | Mapping):
        raise SetupError("holdout must be a list of prompts, message lists, or rows with a 'prompt'.")
    rows = [dict(item) if isinstance(item, Mapping) else {"prompt": item} for item in itertools.islice(holdout, limit)]
    if not rows:
        raise SetupError("The holdout is empty.")
    if lacking := [row for row in rows if not isinstance(row.get("prompt"), str | list)]:
        raise SetupError(f"Each holdout row needs a 'prompt', as text or messages. One has: {', '.join(lacking[0])}.")
    return rows


def _mapping(values: Mapping[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(given := values.get(key) or {}, Mapping):
        raise SetupError(f"detectors.{key} is not valid: it must be a dict, by name.")
    return dict(given)
