"""The fast path for rollouts in JSON lines: a tidy line is decoded straight into its types."""

from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec import UNSET
from msgspec.structs import astuple

from hackrun.records import Json, Rollout
from hackrun.sources.rollout_layout import PLAIN, REWARDSPY, Layout
from hackrun.sources.source import ReadOptions
from hackrun.store import tables
from hackrun.store.log import ReadReport

_DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_MOST_OTHER_KEYS = 64

Decode = Callable[[bytes], Rollout]  # raises one of _DECODE_ERRORS for a line that is not tidy


class _Row(msgspec.Struct, gc=False):
    """The first fields of `Rollout`, in its order."""

    step: int
    reward: float
    prompt: str | None = None
    completion: str | None = None
    components: dict[str, float | None] | None = None
    gold: float | None = None
    group: int | str | None = None
    length: int | None = None
    prompt_length: int | None = None
    truncated: bool | None = None


class _SpyRow(_Row, rename={"reward": "scalar_reward", "length": "output_length", "prompt_length": "input_length"}):
    reward: float
    length: int | None = None
    prompt_length: int | None = None


def from_lines(lines: Iterable[bytes], layout: Layout, options: ReadOptions, report: ReadReport) -> Iterator[Rollout]:
    """A line that is not tidy takes the slow, forgiving path, which gives the same rollout for a tidy one."""
    is_tidy = _is_tidy(layout, options)
    other_keys: list[str] = []
    decode = _decoder(layout, other_keys)
    for line in lines:
        if is_tidy:
            try:
                yield decode(line)
                continue
            except _DECODE_ERRORS:
                pass
        if not line.strip():
            continue
        row = tables.json_row(line)
        if row is None or (rollout := layout.rollout(row)) is None:
            report.skipped += 1
            continue
        yield rollout
        if is_tidy and layout.format == PLAIN and len(other_keys) < _MOST_OTHER_KEYS:
            # A key can first appear on any line. Once it is known, later lines that have it are tidy.
            new_keys = [key for key in row if key not in other_keys and _is_other_key(key, layout)]
            if new_keys:
                other_keys = [*other_keys, *new_keys]
                decode = _decoder(layout, other_keys)


def _is_tidy(layout: Layout, options: ReadOptions) -> bool:
    """Whether every column has the name under which the fast path looks for it."""
    schema = _SpyRow if layout.format == REWARDSPY else _Row
    spelling = dict(zip(schema.__struct_fields__, schema.__struct_encode_fields__, strict=True))
    has_own_names = all(column == spelling.get(role, role) for role, column in layout.columns.items())
    return has_own_names and not (options.gold or layout.component_columns)


def _is_other_key(key: str, layout: Layout) -> bool:
    is_nameable = key.isprintable() and not set(key) & set('"\\')  # msgspec's rule for the name of a field
    return is_nameable and not layout.has_role(key)


def _decoder(layout: Layout, other_keys: list[str]) -> Decode:
    """A plain log's other keys are kept, so there a line with a key that is not yet known is not tidy."""
    schema = msgspec.defstruct(
        "Line",
        [(f"other_{index}", Json, msgspec.field(default=UNSET, name=key)) for index, key in enumerate(other_keys)],
        bases=(_SpyRow if layout.format == REWARDSPY else _Row,),
        forbid_unknown_fields=layout.format == PLAIN,
    )
    decode = msgspec.json.Decoder(schema).decode
    if not other_keys:
        return lambda line: Rollout(*astuple(decode(line)))
    usual = len(_Row.__struct_fields__)

    def with_other_keys(line: bytes) -> Rollout:
        values = astuple(decode(line))
        rollout = Rollout(*values[:usual])
        others = {key: value for key, value in zip(other_keys, values[usual:], strict=True) if value is not UNSET}
        layout.add_others(rollout, others)
        return rollout

    return with_other_keys
