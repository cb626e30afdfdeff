"""The engine's settings, and the check that turns plain values into typed settings or a clear error."""

import difflib
import functools
import math
import operator
import re
from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from hackrun.errors import SetupError
from hackrun.records import Verdict

S = TypeVar("S", bound="Section")
Role = Literal["task", "bonus", "penalty"]
_NOTABLE = 0.5  # of `delta`
_TOO_MANY_TO_LIST = 30  # choices, in an error


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    """A group of config keys. Each key's `Meta` description is its entry in docs/config.md."""


class Plugin(Section):
    """A class of the user's, and the arguments that build it."""

    fn: Annotated[str, Meta(description="The class, as `file.py:name` or `module:name`.")]
    args: Annotated[dict[str, Any], Meta(description="Keyword arguments for the class.")] = {}


class DetectorSettings(Section):
    """The `detectors` group. A log opens with it, so that a replay raises the same alarms."""

    rule: Annotated[
        Literal["sequential", "classic"],
        Meta(description="The rule for a hack. `classic` is whileai's, for replications."),
    ] = "sequential"
    delta: Annotated[float, Meta(gt=0, description="The smallest gap that counts, in the reward's units.")] = 0.1
    window: Annotated[
        int, Meta(ge=1, description="How many recent evaluations are pooled. More can show smaller gaps, but later.")
    ] = 3
    length_pct: Annotated[float, Meta(gt=0, description="The smallest change in length that counts (0.25 is 25%).")] = (
        0.25
    )
    kl_budget: Annotated[
        Annotated[float, Meta(ge=0)] | None,
        Meta(description="The most KL from the starting policy, in nats a token, before the `drift` alarm."),
    ] = None
    alpha: Annotated[float, Meta(gt=0, lt=1, description="The chance of any false hacking ALERT in a run.")] = 0.02
    endorsed: Annotated[list[str], Meta(description="Components, words or features that you mean to pay for.")] = []
    roles: Annotated[
        dict[str, Role], Meta(description="What each component is for: `NAME: task`, `bonus` or `penalty`.")
    ] = {}
    max_reward: Annotated[float | None, Meta(description="The top reward. If unset, it is the highest seen.")] = None
    buffer: Annotated[int, Meta(ge=2, description="How many recent completions the feature scan reads.")] = 512
    scan_min: Annotated[int, Meta(ge=2, description="The fewest completions on which the scan runs.")] = 8
    n_perm: Annotated[int, Meta(ge=1, description="How many shuffles a feature must beat in the scan.")] = 400
    n_boot: Annotated[int, Meta(ge=1, description="How many bootstrap draws give the holdout's intervals.")] = 500
    seed: Annotated[int, Meta(ge=0, description="The seed of the shuffles and the bootstrap.")] = 0
    features: Annotated[
        dict[str, str], Meta(description="Your own features for the scan: `NAME: file.py:function`.")
    ] = {}
    custom: Annotated[dict[str, Plugin], Meta(description="Your own detectors, by alarm kind.")] = {}

    @property
    def notable(self) -> float:
        """A change that is too small to convict by itself, and too large to pass over."""
        return _NOTABLE * self.delta

    @property
    def can_scan(self) -> bool:
        """Whether the buffer holds as many completions as the feature scan needs."""
        return self.scan_min <= self.buffer

    @property
    def decimals(self) -> int:
        """That an amount of reward is shown with: two, or more where a small `delta` says that the scale is small."""
        return max(2, round(-math.log10(self.delta)) + 1)

    def shown(self, reward: float, sign: Literal["", "+"] = "") -> str:
        """An amount of reward, for a sentence."""
        return f"{reward:{sign}.{self.decimals}f}"


class StopSettings(Section):
    """The `stop` group: what ends a run early, and what follows."""

    alarms: Annotated[list[str], Meta(description="Alarm kinds whose ALERT stops the run, or `any`.")] = []
    patience: Annotated[int, Meta(ge=0, description="How many further evaluations the ALERT must last.")] = 0
    fail_on: Annotated[list[Verdict], Meta(description="Verdicts that make training exit 1.")] = []
    max_rollbacks: Annotated[
        int, Meta(ge=0, description="How often a run that a hack has stopped is branched and trained on.")
    ] = 0
    repair: Annotated[
        list[str] | dict[str, Any] | str | None,
        Meta(description="The overrides of each branch. If unset, it adds a penalty on the named exploits."),
    ] = None
    go_back: Annotated[
        bool, Meta(description="Whether to branch from the checkpoint to keep, and not from where the run stopped.")
    ] = True


def validate(values: Any, schema: type[S], prefix: str = "") -> S:
    """Build `schema` from plain values, or raise a SetupError that names the key."""
    try:
        return msgspec.convert(values, schema, strict=False)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at ")
    path = re.sub(r"^`\$\.?|`$", "", where).replace("[...]", ".NAME")
    parts = _with_names(values, schema, path.split("."))
    key = ".".join(part for part in (prefix, *parts) if part)
    if unknown := re.match(r"Object contains unknown field `(.*)`", problem):
        known = _section_at(schema, path).__struct_fields__
        raise SetupError(unknown_name("key", f"{key}." if key else "", unknown[1], known))
    given = values
    for part in parts:
        given = given.get(part) if isinstance(given, dict) else None
    shown = "" if given is None or isinstance(given, dict) else f"={given}"
    problem = problem.replace("`", "").replace("Object missing required field", "it needs the key")
    if problem.startswith("Invalid enum value"):
        problem = f"it must be {_allowed_at(schema, path)}"
    raise SetupError(f"{key or 'config'}{shown} is not valid: {problem[0].lower()}{problem[1:]}.")


def check_role_names(settings: DetectorSettings, components: Collection[str]) -> None:
    """A role under a misspelt name would do nothing, and say nothing."""
    if unknown := [name for name in settings.roles if name not in components]:
        raise SetupError(f"detectors.roles: {unknown_name('reward component', '', unknown[0], components)}")


def unknown_name(what: str, prefix: str, name: str, known: Iterable[str]) -> str:
    """The message for a misspelt name: the nearest known one, or else the choices."""
    names = sorted(known)
    if near := difflib.get_close_matches(name, names, n=1):
        return f"Unknown {what} '{prefix}{name}'. Did you mean '{prefix}{near[0]}'?"
    choices = f" Choose from: {', '.join(names)}." if len(names) < _TOO_MANY_TO_LIST else ""
    return f"Unknown {what} '{prefix}{name}'.{choices}"


def section_in(annotation: Any) -> type[Section] | None:
    """The Section inside a field's type, such as `Lora` in `Lora | None`."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)


def _with_names(values: Any, schema: type[Section], parts: list[str]) -> list[str]:
    """msgspec does not say which entry of a dict was wrong, so each is tried alone."""
    if "NAME" not in parts:
        return parts
    position = parts.index("NAME")
    *outer, last = parts[:position]
    try:
        entries = functools.reduce(operator.getitem, parts[:position], values).items()
    except (LookupError, TypeError, AttributeError):  # it was given as objects, not as plain values
        return parts
    for name, entry in entries:
        try:
            msgspec.convert({last: {name: entry}}, _section_at(schema, ".".join(outer)), strict=False)
        except msgspec.ValidationError:
            return [*outer, last, str(name), *parts[position + 1 :]]
    return parts


def _allowed_at(schema: type[Section], path: str) -> str:
    section, _, last = re.sub(r"(\.NAME|\[\d+\])$", "", path).rpartition(".")
    fields = msgspec.structs.fields(_section_at(schema, section))
    annotation = next(field.type for field in fields if field.name == last)
    choices = ", ".join(_literals(annotation))
    return f"a whole number or {choices}" if _takes_integers(annotation) else f"one of {choices}"


def _takes_integers(annotation: Any) -> bool:
    return annotation is int or any(map(_takes_integers, get_args(annotation)))


def _literals(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in _literals(inner)]


def _section_at(schema: type[Section], path: str) -> type[Section]:
    for part in path.split("."):
        types = {field.name: field.type for field in msgspec.structs.fields(schema)}
        schema = section_in(types.get(part)) or schema
    return schema
