"""The fast path for rollouts in JSON lines: a tidy line is decoded straight into its types."""

import itertools

import msgspec
from msgspec import UNSET
from msgspec.structs import astuple

from hackrun.records import Json, Rollout, Row
from hackrun.sources.rollout_layout import PLAIN, REWARDSPY, Layout
from hackrun.sources.source import ReadOptions
from hackrun.store import tables
from hackrun.store.log import ReadReport

_DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_MOST_OTHER_KEYS = 64
_TEXT_FIELDS = ("task", "gold_error", "id")  # fields of a rollout that are not in `_Row`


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


_ROW_SIZE = len(_Row.__struct_fields__)


class _OtherKeys:
    """The keys of a plain log beyond those of `_Row`. They are learnt from the lines, since any line can add one."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.fields: list[str] = []  # keys that are text fields of a rollout
        self.data: dict[str, str] = {}  # key -> the name of its data column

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

    def decoder(self) -> msgspec.json.Decoder[_Row]:
        """It refuses a line with a key that has not been learnt, so that no data column is lost."""
        fields = [(key, str | None, None) for key in self.fields]
        data = [(f"data_{i}", Json, msgspec.field(default=UNSET, name=key)) for i, key in enumerate(self.data)]
        ignored = [("fault", Json, None)] if self._layout.is_export else []
        schema = msgspec.defstruct("Line", [*data, *fields, *ignored], bases=(_Row,), forbid_unknown_fields=True)
        return msgspec.json.Decoder(schema)

    def rollout(self, row: _Row) -> Rollout:
        """From a line that the latest decoder gave."""
        values = astuple(row)
        rollout = Rollout(*values[:_ROW_SIZE])
        cells = zip(self.data.values(), values[_ROW_SIZE:], strict=False)
        rollout.columns = {name: value for name, value in cells if value is not UNSET} or None
        for name in self.fields:
            setattr(rollout, name, getattr(row, name) or None)
        return rollout


class LineDecoder:
    """A line that is not tidy takes the slow, forgiving path, which gives the same rollout for a tidy one."""

    def __init__(self, layout: Layout, options: ReadOptions, report: ReadReport) -> None:
        schema = _SpyRow if layout.format == REWARDSPY else _Row
        self._layout = layout
        self._report = report
        self._may_be_tidy = _has_usual_names(layout, schema) and not (options.gold or layout.component_columns)
        self._others = _OtherKeys(layout)
        self._decoder = self._others.decoder() if layout.format == PLAIN else msgspec.json.Decoder(schema)

    def rollouts(self, lines: list[bytes]) -> list[Rollout]:
        """The rollouts on these lines. A line that holds none is counted as skipped, unless it is blank."""
        if tidy := self._tidy(lines):
            return tidy
        return [rollout for line in lines if line.strip() for rollout in self._tidy([line]) or self._untidy(line)]

    def _tidy(self, lines: list[bytes]) -> list[Rollout]:
        """Empty unless every line is tidy. For most logs, no Python code runs for each line."""
        if not self._may_be_tidy:
            return []
        rows = map(self._decoder.decode, lines)
        try:
            if self._others.fields or self._others.data:
                return list(map(self._others.rollout, rows))
            return list(itertools.starmap(Rollout, map(astuple, rows)))
        except _DECODE_ERRORS:
            return []

    def _untidy(self, line: bytes) -> list[Rollout]:
        row = tables.json_row(line)
        if row is None or (rollout := self._layout.rollout(row)) is None:
            self._report.skipped += 1
            return []
        if self._may_be_tidy and self._layout.format == PLAIN and self._others.learn(row):
            self._decoder = self._others.decoder()
        return [rollout]


def _has_usual_names(layout: Layout, schema: type[_Row]) -> bool:
    """Whether every column has the name under which the fast path looks for it."""
    spelling = dict(zip(schema.__struct_fields__, schema.__struct_encode_fields__, strict=True))
    return all(column == spelling.get(role, role) for role, column in layout.columns.items())


def _can_name_a_field(key: str) -> bool:
    """msgspec refuses a name that JSON would have to escape."""
    return key.isprintable() and '"' not in key and "\\" not in key
