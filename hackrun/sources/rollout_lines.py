"""The fast path for rollouts in JSON lines: a tidy line is decoded straight into its types."""

import itertools

import msgspec
from msgspec import NODEFAULT, UNSET, Struct, field
from msgspec.structs import astuple

from hackrun.records import Json, Rollout, Row
from hackrun.sources.batches import NO_STEP
from hackrun.sources.rollout_layout import Layout
from hackrun.store import tables
from hackrun.store.log import ReadReport
from hackrun.transcripts import task_name

_DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_MOST_OTHER_KEYS = 64
_TEXT_FIELDS = ("task", "gold_error", "id")  # fields of a rollout that are not in `_FIELDS`
# The first fields of `Rollout`, in its order. A line without the first two is not tidy.
_FIELDS = {
    "step": int,
    "reward": float,
    "prompt": str | None,
    "completion": str | None,
    "components": dict[str, float | None] | None,
    "gold": float | None,
    "group": int | str | None,
    "length": int | None,
    "prompt_length": int | None,
    "truncated": bool | None,
}
_ROW_SIZE = len(_FIELDS)


class _OtherKeys:
    """The keys of a plain log beyond `_FIELDS`. They are learnt from the lines, since any line can add one."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.fields: list[str] = []  # keys that are text fields of a rollout
        self.data: dict[str, str] = {}  # key -> the name of its data column
        unread = ("fault", "gold", "gold_error") if layout.is_export else ("gold", "gold_error")
        self.ignored = [key for key in unread if key not in (*layout.columns.values(), layout.answers)]

    def learn(self, row: Row) -> bool:
        """Returns whether the row had a new key."""
        before = len(self.fields) + len(self.data)
        for key in row:
            if key in _TEXT_FIELDS and key in self._layout.columns and key not in self.fields:
                self.fields.append(key)
            name = self._layout.data_name(key)
            if name not in (None, "prompt", "task") and _can_name_a_field(key) and len(self.data) < _MOST_OTHER_KEYS:
                self.data[key] = str(name)
        return len(self.fields) + len(self.data) > before

    def decoder(self) -> msgspec.json.Decoder[Struct]:
        """It refuses a line with a key that has not been learnt, so that no data column is lost."""
        layout = self._layout
        keys = {role: layout.columns.get(role, f"no {role}") for role in _FIELDS}
        defaults = dict.fromkeys(("step", "reward"), NODEFAULT)
        usual = [(role, kind, field(default=defaults.get(role), name=keys[role])) for role, kind in _FIELDS.items()]
        data = [(f"data_{i}", Json, field(default=UNSET, name=key)) for i, key in enumerate(self.data)]
        texts = [(key, str | None, None) for key in self.fields]
        ignored = [(f"ignored_{i}", Json, field(default=None, name=key)) for i, key in enumerate(self.ignored)]
        every = [*usual, *data, *texts, *ignored]
        schema = msgspec.defstruct("Line", every, kw_only=True, gc=False, forbid_unknown_fields=layout.keeps_data)
        return msgspec.json.Decoder(schema)

    def rollout(self, row: Struct) -> Rollout:
        """From a line that the latest decoder gave."""
        values = astuple(row)
        rollout = Rollout(*values[:_ROW_SIZE])
        cells = zip(self.data.values(), values[_ROW_SIZE:], strict=False)
        rollout.columns = {name: value for name, value in cells if value is not UNSET} or None
        for name in self.fields:
            setattr(rollout, name, getattr(row, name) or None)
        if rollout.task:
            rollout.task = task_name(rollout.task)
        return rollout


class LineDecoder:
    """A line that is not tidy takes the slow, forgiving path, which gives the same rollout for a tidy one."""

    def __init__(self, layout: Layout, report: ReadReport) -> None:
        self._layout = layout
        self._report = report
        names = list(layout.columns.values())
        is_flat = not layout.component_columns and len(set(names)) == len(names)
        may_be_tidy = is_flat and not layout.asks_inside and all(map(_can_name_a_field, names))
        self._others = _OtherKeys(layout)
        self._decoder = self._others.decoder() if may_be_tidy else None

    def rollouts(self, lines: list[bytes], step: int = NO_STEP) -> list[Rollout]:
        """The rollouts on these lines. A line that holds none is counted as skipped, unless it is blank.

        `step` is for lines that have none of their own.
        """
        if tidy := self._tidy(lines):
            return tidy
        return [rollout for line in lines if line.strip() for rollout in self._tidy([line]) or self._untidy(line, step)]

    def _tidy(self, lines: list[bytes]) -> list[Rollout]:
        """Empty unless every line is tidy. For most logs, no Python code runs for each line."""
        if not self._decoder:
            return []
        rows = map(self._decoder.decode, lines)
        try:
            if self._others.fields or self._others.data or self._others.ignored:
                return list(map(self._others.rollout, rows))
            return list(itertools.starmap(Rollout, map(astuple, rows)))
        except _DECODE_ERRORS:
            return []

    def _untidy(self, line: bytes, step: int) -> list[Rollout]:
        row = tables.json_row(line)
        if row is None or (rollout := self._layout.rollout(row)) is None:
            self._report.skipped += 1
            return []
        if rollout.step == NO_STEP:
            rollout.step = step
        if self._decoder and self._layout.keeps_data and self._others.learn(row):
            self._decoder = self._others.decoder()
        return [rollout]


def _can_name_a_field(key: str) -> bool:
    """msgspec refuses a name that JSON would have to escape."""
    return key.isprintable() and '"' not in key and "\\" not in key
