"""Keeps a log from repeating itself. A long prompt or column is written once, and later rows name it by a key.

A row's `shared` maps each of its long parts to a key. The first row with that key holds the value, and later ones hold
none. A part is a field, a column, or the content of one turn of the prompt, such as a system prompt that all prompts
have. Text that follows from a row's turns is left out too.
"""

import hashlib
from collections import OrderedDict
from typing import Generic, TypeVar

from msgspec.structs import replace

from hackrun.records import Json, Rollout
from hackrun.transcripts import LONG, SCALARS, completion_text, prompt_text

# Both sides forget the oldest values, so memory stays flat. The reader remembers more, as writers can share a file.
_WRITER_MEMORY, _READER_MEMORY = 2**23, 2**25  # characters
_KEY_BYTES = 8
_FIELDS = ("prompt", "prompt_turns", "task")
_COLUMN, _TURN = "columns.", "prompt_turns."

K = TypeVar("K")
V = TypeVar("V")


class _Recent(Generic[K, V]):
    """The latest entries that fit in `capacity`, and always the very last one."""

    def __init__(self, capacity: int) -> None:
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self._room = capacity

    def get(self, key: K) -> V | None:
        entry = self._entries.get(key)
        return entry[0] if entry else None

    def put(self, key: K, value: V, size: int) -> None:
        if key in self._entries:
            self._room += self._entries.pop(key)[1]
        self._entries[key] = value, size
        self._room -= size
        while self._room < 0 and len(self._entries) > 1:
            self._room += self._entries.popitem(last=False)[1][1]


class LongValueWriter:
    """Turns rollouts into the rows of one log."""

    def __init__(self) -> None:
        self._keys: _Recent[tuple[str, str], str] = _Recent(_WRITER_MEMORY)

    def row(self, rollout: Rollout) -> Rollout:
        """The rollout itself if it has nothing to leave out, and otherwise a copy."""
        if _is_short(rollout):
            return rollout
        row = replace(
            rollout,
            prompt=None if rollout.prompt_turns else rollout.prompt,
            completion=None if rollout.completion_turns else rollout.completion,
            columns=rollout.columns and dict(rollout.columns),
            prompt_turns=rollout.prompt_turns and list(rollout.prompt_turns),
        )
        whole_parts = self._share(row, [*_FIELDS, *(_COLUMN + name for name in row.columns or ())])
        turns = self._share(row, [f"{_TURN}{index}" for index in range(len(row.prompt_turns or ()))])
        row.shared = (turns | whole_parts) or None  # turns come first, since a reader needs them to have the whole
        return row

    def _share(self, row: Rollout, parts: list[str]) -> dict[str, str]:
        """The keys of the long ones. Those that have been written before are taken out of the row."""
        keys = {}
        for part in parts:
            content = _content(_get(row, part))
            if len(content) < LONG:
                continue
            if key := self._keys.get((part, content)):
                _set(row, part, None)
            else:
                key = _key(content)
                self._keys.put((part, content), key, len(content))
            keys[part] = key
        return keys


class LongValueReader:
    """Turns the rows of one log, in order, back into rollouts."""

    def __init__(self) -> None:
        self._values: _Recent[tuple[str, str], Json] = _Recent(_READER_MEMORY)

    def restore(self, row: Rollout) -> bool:
        """Fill in what was left out. False if some of it was on a line that could not be read."""
        whole = True
        for part, key in (row.shared or {}).items():
            try:
                whole &= self._restore_part(row, part, key)
            except (LookupError, ValueError):  # it names a part that the row does not have
                whole = False
        row.shared = None
        if row.prompt_turns:
            row.prompt = prompt_text(row.prompt_turns)
        if row.completion_turns:
            row.completion = completion_text(row.completion_turns)
        return whole

    def _restore_part(self, row: Rollout, part: str, key: str) -> bool:
        if value := _get(row, part):
            self._values.put((part, key), value, len(_content(value)))
        elif value := self._values.get((part, key)):
            _set(row, part, value)
        return bool(value)


def _is_short(rollout: Rollout) -> bool:
    if rollout.prompt_turns or rollout.completion_turns:
        return False
    for value in (rollout.prompt, rollout.task, *(rollout.columns or {}).values()):
        if type(value) not in SCALARS and not (type(value) is str and len(value) < LONG):
            return False
    return True


def _get(row: Rollout, part: str) -> Json:
    if part in _FIELDS:
        return getattr(row, part)
    if part.startswith(_TURN):
        return (row.prompt_turns or [])[int(part.removeprefix(_TURN))].content
    return (row.columns or {})[part.removeprefix(_COLUMN)]


def _set(row: Rollout, part: str, value: Json) -> None:
    if part in _FIELDS:
        setattr(row, part, value)
    elif part.startswith(_TURN) and row.prompt_turns:
        index = int(part.removeprefix(_TURN))
        row.prompt_turns[index] = replace(row.prompt_turns[index], content=value or "")
    elif row.columns:
        row.columns[part.removeprefix(_COLUMN)] = value


def _content(value: Json) -> str:
    """Text that differs whenever the values do."""
    return value if isinstance(value, str) else "\0" + repr(value)


def _key(content: str) -> str:
    return hashlib.blake2b(content.encode(errors="backslashreplace"), digest_size=_KEY_BYTES).hexdigest()
