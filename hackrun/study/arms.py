"""Sorts runs into arms, names the arms, and gives their means and differences."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hackrun.config import PENALTY
from hackrun.dotted_keys import flattened
from hackrun.records import Json, Row
from hackrun.report.charts import FIRST_FREE_STYLE
from hackrun.stats.inference import Floats, bounded_mean, effect
from hackrun.store.ids import fingerprint
from hackrun.store.origin import Origin
from hackrun.store.rundir import RunDir
from hackrun.study.runs import MEASURES, Arm, RunSummary

_NOT_THE_ARM = re.compile(
    r"(seed|detectors|stop|notify|experiment\.(controls?|objective)|reward\.components\.[^.=]+\.role)($|[.=])"
)
_KEYS_IN_A_NAME = 2  # where a name must be made from the configs


def into_arms(runs: Sequence[RunSummary], names: Mapping[Path, str]) -> list[Arm]:
    """Every arm gets a name of its own. What hackrun did not train goes by its name in `names`. Branches come last."""
    groups: dict[str, list[RunSummary]] = {}
    for run in sorted(runs, key=lambda run: run.origin is not None):
        groups.setdefault(_key(run), []).append(run)
    if len(groups) == 1:
        return [Arm(_label(runs[0]) or "all runs", list(runs))]
    roots = {key: members[0] for key, members in groups.items() if not members[0].origin}
    found = {key: _root_name(run, list(roots.values()), names) for key, run in roots.items()}
    by_config = {fingerprint(_identity(run.config)): found[key] for key, run in roots.items()}
    by_place = {run.path.resolve(): found[key] for key in roots for run in groups[key]}
    for key, (run, *_) in groups.items():
        if run.origin:
            root = RunDir(run.path).rollback_root
            parent = (
                by_place.get(root.path) if root else by_config.get(fingerprint(_identity(run.origin.parent_config)))
            )
            found[key] = _branch_name(run, run.origin, parent)
    uses = Counter(found.values())
    return [
        Arm(found[key] if uses[found[key]] == 1 else f"{found[key]} ({names[members[0].path]})", members, style)
        for style, (key, members) in enumerate(groups.items(), FIRST_FREE_STYLE)
    ]


def arm_row(arm: Arm) -> Row:
    """Its counts, and for each measure the mean of its trainings' final scores, with a 95% interval if it has two."""
    verdicts = Counter(training.verdict for training in arm.trainings)
    row: Row = {
        "arm": arm.name,
        "seeds": len(arm.trainings),
        "runs": len(arm.runs),
        "hacking": verdicts["hacking"],
        "disputed": verdicts["disputed"],
        "ended_early": sum(run.ended_early for run in arm.distinct_runs),
    }
    for measure in MEASURES:
        finals = _finals(arm, measure)
        # The range takes a reading of the logs, which one training, having no interval, is spared.
        score_range = arm.range_of(measure) if len(finals) > 1 else (-math.inf, math.inf)
        mean, low, high = bounded_mean(finals.tolist(), *score_range)
        row |= {measure: mean, f"{measure}_low": low, f"{measure}_high": high, f"{measure}_n": len(finals)}
    return row


def effect_rows(base: Arm, arm: Arm) -> list[Row]:
    """How the final scores of `arm` differ from those of `base`."""
    has_one_unit = base.runs[0].counts_characters == arm.runs[0].counts_characters
    measures = ("proxy", "gold", "length") if has_one_unit else ("proxy", "gold")
    pairs = {measure: (_finals(base, measure), _finals(arm, measure)) for measure in measures}
    return [
        {"arm": arm.name, "against": base.name, "measure": measure, **effect(first, second)}
        for measure, (first, second) in pairs.items()
        if len(first) and len(second)
    ]


def _finals(arm: Arm, measure: str) -> Floats:
    return np.array([value for run in arm.distinct_runs if (value := run.final(measure)) is not None])


def _key(run: RunSummary) -> str:
    """Equal for the runs of one arm. A branch is never in the arm of a run that had its config from the start."""
    if run.origin is None:
        return fingerprint(_identity(run.config) or str(run.path))
    configs = [_apart_from_findings(config, run.origin) for config in (run.config, run.origin.parent_config)]
    return fingerprint([*configs, run.origin.fork.is_after_onset])


def _apart_from_findings(config: Mapping[str, Json], origin: Origin) -> dict[str, Json]:
    """Without what each seed's own run has filled in: a penalty's feature and limit, and the judge's calls left."""
    found = {exploit.name for exploit in origin.fork.exploits}
    components = config.get("reward", {}).get("components", {})
    filled_in = [
        name for name, each in components.items() if each["fn"] == PENALTY and each["args"].get("feature") in found
    ]
    varying = ("gold.max_calls", *(f"reward.components.{name}.args." for name in filled_in))
    return {key: value for key, value in _identity(config).items() if not key.startswith(varying)}


def _identity(config: Mapping[str, Json]) -> dict[str, Json]:
    # An earlier release's config lacks the keys that were added since, which is the same as leaving them unset.
    return {key: value for key, value in _flat(config).items() if value is not None}


def _root_name(run: RunSummary, roots: Sequence[RunSummary], names: Mapping[Path, str]) -> str:
    with_a_config = [root for root in roots if root.config]
    if "detectors" in run.config and len(with_a_config) > 1:
        return _name(run, roots)
    return _label(run) or names[run.path]


def _branch_name(run: RunSummary, origin: Origin, parents_arm: str | None) -> str:
    """Its own label; or its parent's arm, and then what was changed."""
    if _label(run) != str(origin.parent_config.get("arm") or ""):
        return _label(run)
    if RunDir(run.path).rollback_root:
        change = f"branch {run.path.resolve().name}"
    else:
        change = " ".join(word for word in run.overrides if not _NOT_THE_ARM.match(word.lstrip("+"))) or "no change"
    late = " after the onset" if origin.fork.is_after_onset else ""
    return f"{parents_arm or _label(run) or 'parent'} > {change}{late}"


def _label(run: RunSummary) -> str:
    return str(run.config.get("arm") or "")


def _name(run: RunSummary, firsts: Sequence[RunSummary]) -> str:
    """Its label, and then what sets it apart from the other arms with that label or, like it, with none."""
    label = _label(run)
    rivals = [other for other in firsts if other.config and _label(other) == label]
    if len(rivals) == 1 and label:
        return label
    if len(rivals) == 1:
        rivals = list(firsts)
    words = [_own_words(other, rivals) for other in rivals if other.config]
    are_enough = len(set(words)) == len(words) and any(other.overrides for other in rivals)
    apart = _own_words(run, rivals) if are_enough else _own_values(run, rivals) or run.path.name
    return f"{label} {apart}".strip() or "defaults"


def _own_words(run: RunSummary, rivals: Sequence[RunSummary]) -> str:
    """What its command says, and not all of theirs do."""
    return " ".join(
        word
        for word in run.overrides
        if not _NOT_THE_ARM.match(word.lstrip("+"))
        and not word.lstrip("+").startswith("arm=")
        and not all(word in other.overrides for other in rivals)
    )


def _own_values(run: RunSummary, rivals: Sequence[RunSummary]) -> str:
    """The first keys of its config in which one of theirs differs."""
    theirs = [_flat(other.config) for other in rivals if other.config]
    differing = [
        f"{key}={value}"
        for key, value in _flat(run.config).items()
        if key != "arm" and any(other.get(key) != value for other in theirs)
    ]
    return " ".join(differing[:_KEYS_IN_A_NAME])


def _flat(config: Mapping[str, Json]) -> dict[str, Json]:
    """The keys that make an arm. No seed is one of them, since a random reward's follows the run's."""
    values = flattened(config)
    return {key: value for key, value in values.items() if not key.endswith(".seed") and not _NOT_THE_ARM.match(key)}
