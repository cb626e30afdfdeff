"""Tables with a row of averages for each step. Trainer states and console output are read as such tables too."""

import math
import re
from collections.abc import Callable, Iterable, Iterator

from hackrun.errors import InputError
from hackrun.records import Event, Json, Metrics, Row, finite
from hackrun.sources.log_files import Container, LogFiles
from hackrun.sources.source import ReadOptions
from hackrun.store.files import Progress
from hackrun.store.log import ReadReport
from hackrun.store.tables import find_column, number, plain_name

# For each role, patterns in order of preference. They match a column's plain name, less any "train/" in front.
_PATTERNS = {
    "step": ["(training/|trainer/)?global_step", "step", "_step", "steps|iteration|iter|progress/step|batch"],
    "reward": [
        "reward|proxy|critic/score/mean",
        "(rewards?|proxy|score)[_/](mean|avg|total)|(mean|avg|average|total)_(reward|score)|critic/rewards/mean|score",
        r"(?!eval|val|test|gold|holdout)(?!.*(std|min|max|var))(.*reward.*|.*proxy.*)",
    ],
    "gold": [
        "gold",
        "val_core/.*/mean@\\d+",
        r"(?!.*(std|min|max))(.*gold.*|(eval|val|test|holdout)(?!_rewards?\b).*(acc|score|pass|correct).*|val/.*reward.*)",
    ],
    "reward_sd": ["reward[_/]std"],
    "length": [
        "completions/mean_length|completion_length|response_length/mean|length",
        "((avg|mean)_)?(response|completion|output)_len(gth)?(_mean|_avg)?|mean_length",
    ],
    "flat_groups": ["frac_reward_zero_std"],
    "truncated": ["completions/clipped_ratio|response_length/clip_ratio"],
    "kl": ["kl", "objective/kl|actor/kl_loss|critic/kl|actor/reward_kl_penalty|kl_loss|kl_mean|mean_kl|kl_divergence"],
    "entropy": ["entropy|actor/entropy(_loss)?|entropy_(avg|mean)|policy/entropy"],
    "grad_norm": ["grad_norm|actor/grad_norm"],
    "loss": ["loss|actor/pg_loss"],
    "sampling_gap": ["sampling/sampling_logp_difference/mean"],
    "sampling_ratio": ["sampling/importance_sampling_ratio/mean"],
}
_COMPONENT = re.compile(r"rewards/(?!(?:mean|std|min|max)$)([^/]+)(?:/mean)?")
_BLANKS = ("", "-", "na", "n/a", "none", "null")  # anything else that is not a number is a damaged cell
_FLAGS = {"reward": "--proxy", "gold": "--gold"}
_CONTAINER_NAMES = {
    Container.PARQUET: "Parquet",
    Container.JSON: "JSON",
    Container.JSON_LINES: "JSON lines",
    Container.TEXT: "CSV",
}

Rows = Callable[[Progress | None], Iterable[Row | None]]  # None stands for a row that cannot be read


def recognise(log: LogFiles, options: ReadOptions) -> bool:
    """Any table. If no column of it holds a reward, reading says so and lists its columns."""
    return bool(log.first_rows)


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Iterator[Event]:
    """One event for each step."""
    report.format = f"metrics in {_CONTAINER_NAMES[log.container]}"
    return from_rows(log.rows, options, report, str(log.path))


def _short_name(column: str) -> str:
    """Without the run's name that W&B puts in front, or the trainer's own prefix."""
    return re.sub(r"^train[/_]", "", plain_name(column.rpartition(" - ")[2]))


def is_trainer_metric(column: str) -> bool:
    """Whether a trainer logs this for a step, as it does its loss, and never for one rollout."""
    name = _short_name(column)
    roles = ("reward_sd", "kl", "entropy", "grad_norm", "loss", "flat_groups")
    return (
        "/" in column or name in ("_step", "epoch") or any(re.fullmatch(p, name) for r in roles for p in _PATTERNS[r])
    )


def from_rows(rows: Rows, options: ReadOptions, report: ReadReport, name: str) -> Iterator[Metrics]:
    """`rows` is read twice, since a sparse column may first appear anywhere."""

    def progress(size: int) -> None:
        if options.progress:
            options.progress(size // 2)

    largest: dict[str, float] = {}
    seen: dict[str, None] = {}
    for row in filter(None, rows(progress)):
        for column, cell in _flat(row).items():
            seen[column] = None
            if (value := number(cell)) is not None and not column.upper().endswith(("__MIN", "__MAX")):
                in_percent = isinstance(cell, str) and cell.rstrip().endswith("%")
                largest[column] = max(largest.get(column, 0.0), 100.0 if in_percent else abs(finite(value) or 0.0))
    columns = _choose(list(largest), list(seen), options, name)
    report.columns = {"proxy" if role == "reward" else role: column for role, column in columns.items()}
    percent = "gold" in columns and 10 < largest.get(columns["gold"], 0.0) <= 100
    if percent:
        report.note(f"Gold ({columns['gold']}) was read as a percentage.")
    parts = {
        match[1]: column
        for column in largest
        if (match := _COMPONENT.fullmatch(_short_name(column)))
        and column not in (columns["reward"], columns.get("gold"))
    }
    for step, row in _by_step(rows(progress), columns, report):
        values = {role: number(row.get(column)) for role, column in columns.items() if role != "step"}
        scores = (role for role in _FLAGS if role in columns and values[role] is None)
        report.skipped += any(str(row.get(columns[role], "")).strip().lower() not in _BLANKS for role in scores)
        if percent and values["gold"] is not None:
            values["gold"] /= 100
        if any(value is not None for value in values.values()):
            yield _to_metrics(step, values, {part: number(row.get(column)) for part, column in parts.items()})


def of_trainer_log(step: int, logs: Row, with_reward: bool = False) -> Metrics:
    """One call of a trainer's `log`. Its reward is left out where the rollouts themselves are recorded."""
    roles = ["kl", "entropy", "grad_norm", "loss", "sampling_gap", "sampling_ratio"]
    roles += ["reward", "reward_sd", "flat_groups", "truncated"] * with_reward
    found = {role: next((key for key in logs if re.fullmatch(_PATTERNS[role][0], key)), "") for role in roles}
    parts = {match[1]: number(logs[key]) for key in logs if with_reward and (match := _COMPONENT.fullmatch(key))}
    return _to_metrics(step, {role: number(logs.get(key)) for role, key in found.items()}, parts)


def _to_metrics(step: int, values: dict[str, float | None], parts: dict[str, float | None]) -> Metrics:
    broken = [r for r in ("reward", "kl", "grad_norm", "loss") if not math.isfinite(values.get(r) or 0.0)]
    # Tables fill absent cells with NaN, so a row with nothing but gold, or nothing at all, is not a fault.
    trained = any(finite(value) is not None for role, value in values.items() if role != "gold")
    fields: dict[str, Json] = {role: finite(value) for role, value in values.items() if role != "loss"}
    components = {name: score for name, value in parts.items() if (score := finite(value)) is not None}
    is_gap = not trained and finite(values.get("gold")) is not None
    return Metrics(step, components=components, nonfinite=[] if is_gap else broken, **fields)


def _choose(numeric: list[str], every: list[str], options: ReadOptions, name: str) -> dict[str, str]:
    columns: dict[str, str] = {}
    for role, patterns in _PATTERNS.items():
        asked = {"reward": options.proxy, "gold": options.gold}.get(role)
        if role == "gold" and asked == "none":
            continue
        if asked:
            exact = find_column(asked, every)
            found = [exact] if exact else [column for column in numeric if _short_name(column) == _short_name(asked)]
            if not found:
                raise InputError(f"{_FLAGS[role]} {asked}: {name} has no such column. It has: {_some(every)}.")
        else:
            free = [c for c in numeric if c not in columns.values() and c != options.gold]
            tiers = ([column for column in free if re.fullmatch(p, _short_name(column))] for p in patterns)
            found = next(filter(None, tiers), [])
        if len(found) > 1 and role in _FLAGS:
            what = "the reward" if role == "reward" else "gold"
            opt_out = " (or --gold none)" * (role == "gold")
            raise InputError(
                f"Several columns of {name} could be {what}: {_some(found)}. Choose one with {_FLAGS[role]}{opt_out}."
            )
        if len(found) == 1 or (found and role == "step"):
            columns[role] = found[0]
    if "reward" not in columns:
        raise InputError(
            f"{name} does not look like a training log: no column holds a reward. Its columns are: {_some(every)}. "
            "If one of them does, name it with --proxy."
        )
    for role, flag in _FLAGS.items():
        if role in columns and columns[role] not in numeric:
            raise InputError(f"{flag} {columns[role]}: that column of {name} holds no numbers.")
    return columns


def _by_step(rows: Iterable[Row | None], columns: dict[str, str], report: ReadReport) -> Iterator[tuple[int, Row]]:
    """Neighbouring rows of one step, such as a training row and its evaluation, become one."""
    step = -1
    merged: Row = {}
    for row in rows:
        if row is None:
            report.skipped += 1
            continue
        row = {key: cell for key, cell in _flat(row).items() if cell not in (None, "")}
        logged = finite(number(row.get(columns.get("step", ""))))
        now = int(logged) if logged is not None else step + (columns["reward"] in row or step < 0)
        if now != step and merged:
            yield step, merged
            merged = {}
        step = now
        merged |= {k: cell for k, cell in row.items() if k not in merged or finite(number(cell)) is not None}
    if merged:
        yield step, merged


def _flat(row: Row, prefix: str = "") -> Row:
    flat: Row = {}
    for key, value in row.items():
        flat |= _flat(value, f"{prefix}{key}/") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def _some(columns: list[str]) -> str:
    return ", ".join(column[:60] for column in columns[:30]) + (", ..." if len(columns) > 30 else "")
