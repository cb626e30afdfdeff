"""Every judgement that a rescore has paid for, kept on disk as it comes."""

import sqlite3
import threading
from collections.abc import Iterable
from pathlib import Path

import msgspec

from hackrun.errors import InputError, describe
from hackrun.judges.judging import Judgement
from hackrun.records import JudgeUsage
from hackrun.transcripts import plain

_TABLE = """create table if not exists judgements (
    judge text, question text, judgement text, is_final integer,
    calls integer, prompt_tokens integer, completion_tokens integer,
    primary key (judge, question)
) without rowid"""
_KEEP = """insert into judgements values (?, ?, ?, ?, ?, ?, ?) on conflict do update set
    judgement = excluded.judgement, is_final = excluded.is_final, calls = calls + excluded.calls,
    prompt_tokens = prompt_tokens + excluded.prompt_tokens,
    completion_tokens = completion_tokens + excluded.completion_tokens"""
_COST = "select total(calls), total(prompt_tokens), total(completion_tokens) from judgements where judge = ?"


class Ledger:
    """Judgements by judge and question. It is empty until a file is opened, and can be called from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:")
        self._database.execute(_TABLE)

    def open(self, path: Path) -> None:
        self.close()
        try:
            self._database = sqlite3.connect(path, check_same_thread=False)
            self._database.execute("pragma synchronous = off")  # a commit still outlives a killed process
            self._database.execute(_TABLE)
        except sqlite3.Error as error:
            raise InputError(f"Cannot read the judgements in {path} ({describe(error)}).") from None

    def close(self) -> None:
        self._database.close()

    def has(self, judge: str, question: str) -> bool:
        """Whether it need not be asked again."""
        return bool(
            self._one("select 1 from judgements where judge = ? and question = ? and is_final", judge, question)
        )

    def get(self, judge: str, question: str) -> Judgement | None:
        found = self._one("select judgement from judgements where judge = ? and question = ?", judge, question)
        return msgspec.json.decode(str(found[0]), type=Judgement) if found else None

    def keep(self, judge: str, judgements: Iterable[tuple[str, Judgement]]) -> None:
        rows = [
            (
                judge,
                question,
                msgspec.json.encode(plain(each)).decode(),
                _is_final(each),
                *msgspec.structs.astuple(each.cost),
            )
            for question, each in judgements
        ]
        with self._lock, self._database:
            self._database.executemany(_KEEP, rows)

    def cost(self, judge: str) -> JudgeUsage:
        return JudgeUsage(*map(int, self._one(_COST, judge)))

    def _one(self, query: str, *values: str) -> tuple[float, ...]:
        with self._lock:
            return tuple(self._database.execute(query, values).fetchone() or ())


def _is_final(judgement: Judgement) -> bool:
    """A failure is tried again by the next rescore, unless the judge wrote a reply, which was paid for."""
    return judgement.error is None or judgement.has_replied
