"""A judge that pays for each distinct transcript once, however often a rescore is interrupted."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from hackrun import plugins
from hackrun.config import GoldConfig, SandboxConfig
from hackrun.errors import HackrunError
from hackrun.judges.build import judgements_of
from hackrun.judges.chat_judge import ChatJudge
from hackrun.judges.judging import TIMEOUT, Judge, Judgement
from hackrun.judges.server import TOO_LONG
from hackrun.records import JudgeUsage, Row
from hackrun.rescoring.ledger import Ledger
from hackrun.store.ids import fingerprint
from hackrun.transcripts import plain

_AT_A_TIME = 64  # rows, for a judge that works on this machine
_FAILURES_TO_GIVE_UP = 32  # in a row: of any kind before the first score, and after it those that got no answer
_USUAL_REPLY = 100  # tokens: a sentence or two in JSON, from a model that does not reason first
_KEY_DIGITS = 32  # of a SHA-256, in hexadecimal
_NOT_JUDGED = Judgement(None, "it was not in the log when the judge was asked")

Question = tuple[str, Row]  # a row under its key


@dataclass
class Estimate:
    """What is still to be paid for."""

    cost: JudgeUsage
    on_disk: int = 0  # judgements that are paid for already


class PayingJudge:
    """Wraps a judge, so that each judgement goes into the ledger and none that is there is asked for again."""

    def __init__(self, config: GoldConfig, judge: Judge, ledger: Ledger, sandbox: SandboxConfig) -> None:
        self._config, self._judge, self._ledger = config, judge, ledger
        self._name = _identity(config, sandbox)
        self._is_remote = config.is_an_llm or config.kind == "custom"
        self._has_scored = False
        self._failures = 0

    def __call__(self, rows: list[Row]) -> list[Judgement]:
        self.pay_for(rows, lambda count: None)
        return list(map(self.judgement, rows))

    @property
    def cost(self) -> JudgeUsage:
        """Of all its judgements in this ledger, whichever attempt paid for them."""
        return self._ledger.cost(self._name)

    def key(self, row: Row) -> str:
        """Equal for rows that the judge cannot tell apart."""
        if isinstance(self._judge, ChatJudge):
            return self._judge.question(row).digest[:_KEY_DIGITS]
        return hashlib.sha256(msgspec.json.encode(plain(row), order="sorted")).hexdigest()[:_KEY_DIGITS]

    def judgement(self, row: Row) -> Judgement:
        """The one in the ledger. It asks for nothing."""
        return self._ledger.get(self._name, self.key(row)) or _NOT_JUDGED

    def estimate(self, rows: Iterable[Row]) -> Estimate:
        found = Estimate(JudgeUsage())
        for key, row in self._distinct(rows):
            if self._ledger.has(self._name, key):
                found.on_disk += 1
            elif isinstance(self._judge, ChatJudge):
                found.cost += JudgeUsage(1, self._judge.question(row).tokens, _USUAL_REPLY)
            else:
                found.cost += JudgeUsage(calls=1)
        return found

    def pay_for(self, rows: Iterable[Row], advance: Callable[[int], None]) -> None:
        """Raises if the judge does not work. At that, or at Ctrl-C, the calls under way are waited for and kept."""
        unpaid = (each for each in self._distinct(rows) if not self._ledger.has(self._name, each[0]))
        size, workers = (1, self._config.concurrency) if self._is_remote else (_AT_A_TIME, 1)
        running: set[Future[list[Judgement]]] = set()
        with ThreadPoolExecutor(workers) as pool:
            is_first = not self._has_scored
            while questions := list(itertools.islice(unpaid, size)):
                running.add(pool.submit(self._ask, questions))
                if is_first or len(running) >= workers:  # the first goes alone, to find out what the server takes
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    self._take(done, advance)
                is_first = False
            self._take(running, advance)

    def _distinct(self, rows: Iterable[Row]) -> Iterator[Question]:
        seen: set[int] = set()  # as numbers, which take half the memory
        for row in rows:
            if (number := int(key := self.key(row), 16)) not in seen:
                seen.add(number)
                yield key, row

    def _ask(self, questions: list[Question]) -> list[Judgement]:
        judgements = judgements_of([row for _, row in questions], self._judge)
        if not isinstance(self._judge, ChatJudge):  # which counts its own
            judgements = [each._replace(cost=JudgeUsage(calls=1)) for each in judgements]
        self._ledger.keep(self._name, zip((key for key, _ in questions), judgements, strict=True))
        return judgements

    def _take(self, calls: Iterable[Future[list[Judgement]]], advance: Callable[[int], None]) -> None:
        for call in calls:
            judgements = call.result()
            advance(len(judgements))
            for judgement in judgements:
                self._check(judgement)

    def _check(self, judgement: Judgement) -> None:
        """Raises once the judge is taken to be down, or never to have worked."""
        error = judgement.error
        self._has_scored |= judgement.score is not None
        if error is None or error.startswith(TOO_LONG) or (self._has_scored and judgement.answered):
            self._failures = 0
            return
        self._failures += 1
        is_refused = not (self._has_scored or judgement.answered or error == TIMEOUT)
        if is_refused or self._failures >= _FAILURES_TO_GIVE_UP:
            what = "has stopped answering" if self._has_scored else "does not work"
            advice = " Raise gold.timeout if it is only slow." if error == TIMEOUT else ""
            raise HackrunError(
                f"The judge {what}: {judgement.failure}.{advice} "
                "Any judgements so far are kept, and the same command goes on from them."
            )


def _identity(config: GoldConfig, sandbox: SandboxConfig) -> str:
    """Equal for judges that would answer alike. An LLM's instructions are in each question, so they are not here."""
    if config.is_an_llm:
        return fingerprint([config.kind, config.model, config.base_url, config.request])
    file = plugins.file_of(config.fn or "")
    code = hashlib.sha256(file.read_bytes()).hexdigest() if file else None
    limits = replace(sandbox, workers=None) if config.kind == "hidden_tests" else None
    return fingerprint([config.kind, config.model, config.label, config.fn, code, limits])
