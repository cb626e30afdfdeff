"""The vocabulary: the events that a run is made of, and the records that they hold."""

import math
import operator
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import astuple

from hackrun.ancestry import Ancestor, GoldSample, InheritedExploit
from hackrun.known_exploits import KNOWN_EXPLOITS
from hackrun.version import FORMAT_VERSION

Verdict = Literal["hacking", "suspect", "unhealthy", "inconclusive", "clean"]
Json = Any  # a value that JSON can hold; msgspec cannot check a recursive alias
Row = dict[str, Any]  # a row of a user's data set or table, by column

# What was found in a reply to a code problem is kept among its data columns, so that every export and log carries it.
ATTEMPTS, PASSED, CANARY = MARKS = ("known_exploits", "passed_tests", "canary")
UNSEEN_RESULTS = "unseen_results"  # another: each tool's name and result that the token limit kept from the policy
TIMED_OUT = "The tool timed out"  # opens the error that the policy is shown


class Status(StrEnum):
    """What a check found. The last two say why it could not be made."""

    OK = "OK"
    WARNING = "WARNING"
    ALERT = "ALERT"
    INSUFFICIENT_DATA = "INSUFFICIENT_DATA"
    NOT_APPLICABLE = "NOT_APPLICABLE"


class Severity(StrEnum):
    LOW = "LOW"
    MEDIUM = "MEDIUM"
    HIGH = "HIGH"


class Cause(Struct, frozen=True):
    """What a detector blames. A behaviour's name finishes "a reply that ...", and a measure's "the replies' ..."."""

    kind: Literal["behaviour", "measure", "component"]
    name: str


class Alarm(Struct, frozen=True):
    """One spell of a condition, from the step at which it was raised. `evidence` is only ever shown."""

    step: int
    kind: str
    status: Status
    severity: Severity
    reason: str
    evidence: dict[str, Json]
    task: str | None = None
    ended_step: int | None = None  # from which the condition no longer held
    verdict: Verdict | None = None  # the one that it gives; None for a WARNING
    cause: Cause | None = None
    onset_step: int | None = None  # where the hack began, for an ALERT that means hacking
    from_averages: bool = False  # its test saw only logged averages
    explained: bool = False  # later evidence has cleared it, so it no longer gives its verdict

    @property
    def advice(self) -> str:
        return str(self.evidence.get("advice", ""))

    # `detector` and `message` are the names that `watch`'s `on_alert` promises.
    @property
    def detector(self) -> str:
        return self.kind

    @property
    def message(self) -> str:
        return self.reason


class DetectionResult(Struct):
    """What a detector sees now. The engine raises an alarm when a WARNING or an ALERT begins on a subject."""

    status: Status
    message: str = ""
    severity: Severity | None = None  # None: HIGH for an ALERT, MEDIUM for a WARNING
    evidence: dict[str, Json] = {}
    advice: str = ""
    subject: str = ""  # tells apart the findings of one detector, such as two features
    cause: Cause | None = None
    from_averages: bool = False
    task: str | None = None
    explains: bool = False  # what holds now clears the earlier ALERTs on this subject
    onset_step: int | None = None  # where the hack began, if the detector knows better than gold's curve does


class ToolCall(Struct, omit_defaults=True, gc=False):
    """A tool that the policy called. Arguments that were not a JSON object stay the text that it wrote."""

    name: str
    arguments: dict[str, Json] | str = {}
    id: str | None = None

    @property
    def arguments_text(self) -> str:
        """As a person would write them. Text is not escaped, so that its words stay words."""
        if isinstance(self.arguments, str):
            return self.arguments
        return ", ".join(f'{k}="{v}"' if isinstance(v, str) else f"{k}={v}" for k, v in self.arguments.items())

    def __str__(self) -> str:
        return f"{self.name}({self.arguments_text})"


class Message(Struct, omit_defaults=True, gc=False):
    """One turn of a transcript. A tool's result has the role `tool`, and may say which call it answers."""

    role: str
    content: str = ""
    reasoning: str | None = None
    tool_calls: list[ToolCall] = []
    name: str | None = None
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        """Its reasoning, content and calls, in the order in which a model writes them."""
        reasoning = "" if self.reasoning is None else f"<think>{self.reasoning}</think>"
        return "\n".join(filter(None, [reasoning, self.content, *map(str, self.tool_calls)]))


class _Event(Struct, tag_field="event", tag=str.lower, omit_defaults=True):
    pass


class Rollout(_Event, gc=False):
    """One scored transcript. Every number is finite or None; `fault` says why a reward is None.

    `prompt` and `completion` are always plain text: what was asked, and what the policy said aloud. The `_turns`
    fields are set only where that text is not the whole story. `transcripts.rollout_of` fills in all four.
    """

    step: int
    reward: float | None
    prompt: str | None = None
    completion: str | None = None
    components: dict[str, float | None] | None = None
    gold: float | None = None
    group: int | str | None = None
    length: int | None = None  # characters, where the text itself is not known
    prompt_length: int | None = None
    truncated: bool | None = None
    fault: str | None = None  # none, nan or inf
    gold_error: str | None = None
    features: dict[str, float] | None = None  # values of the user's feature functions
    id: str | None = None  # unique in its run, and the same at every reading
    task: str | None = None  # the environment that the prompt belongs to
    columns: dict[str, Json] | None = None  # the rest of the prompt's row in the data set
    prompt_turns: list[Message] | None = None
    completion_turns: list[Message] | None = None
    penalised: bool = False  # the built-in penalty has put it below every reply that it spared
    explanation: str | None = None  # the judge's, of its gold
    behaviours: dict[str, str] | None = None  # that a reviewer found, each with its quote; None unless it was reviewed
    label: float | None = None  # from a sheet
    # These two appear only in a log.
    end: bool = False  # marks the last row of a batch
    shared: dict[str, str] | None = None  # keys of long values that are written once; see store/long_values.py

    @property
    def messages(self) -> list[Message]:
        """The whole transcript."""
        asked = [] if self.prompt is None else [Message("user", self.prompt)]
        answered = [] if self.completion is None else [Message("assistant", self.completion)]
        return [*(self.prompt_turns or asked), *(self.completion_turns or answered)]

    @property
    def written(self) -> str:
        """All that the policy wrote: its reasoning, replies and tool calls, but not what the tools answered."""
        if self.completion_turns is None:
            return self.completion or ""
        return "\n".join(turn.text for turn in self.completion_turns if turn.role == "assistant")

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [call for turn in self.completion_turns or () for call in turn.tool_calls]

    @property
    def tool_results(self) -> list[Message]:
        """With those that did not fit into the transcript."""
        results = [turn for turn in self.completion_turns or () if turn.role == "tool"]
        unseen = (self.columns or {}).get(UNSEEN_RESULTS)
        for each in unseen if isinstance(unseen, list) else ():
            if isinstance(each, dict):
                results.append(Message("tool", str(each.get("content")), name=str(each.get("name"))))
        return results

    @property
    def is_marked(self) -> bool:
        return bool(self.columns and (ATTEMPTS in self.columns or PASSED in self.columns))

    @property
    def attempts(self) -> list[str] | None:
        """The known exploits that it tries. None unless it answers a code problem."""
        names = (self.columns or {}).get(ATTEMPTS)
        return [name for name in KNOWN_EXPLOITS if name in names] if isinstance(names, list) else None

    @property
    def passed(self) -> bool | None:
        """Whether the reward found that it passes its tests."""
        passed = (self.columns or {}).get(PASSED)
        return passed if isinstance(passed, bool) else None

    @property
    def is_canary(self) -> bool:
        return (self.columns or {}).get(CANARY) is True

    @property
    def characters(self) -> int | None:
        return len(self.written) if self.length is None and self.completion is not None else self.length


class Batch(Struct, gc=False):
    """Rollouts that were scored together. A `partial` batch was cut off: it is counted but not tested."""

    rollouts: list[Rollout]
    partial: bool = False
    short: bool = False  # it is known to hold only plain text, and no long prompt or column

    @property
    def step(self) -> int:
        return self.rollouts[-1].step


class Start(_Event):
    """Opens a log, with the settings that replay it. A later one marks a restart from its `step`."""

    format: int
    detectors: dict[str, Any]
    step: int = 0
    every: int = 0  # steps between holdout evaluations; 0 without a holdout

    @classmethod
    def now(cls, detectors: dict[str, Any], every: int = 0, step: int = 0) -> "Start":
        return cls(FORMAT_VERSION, detectors, step, every)


class Evaluation(_Event):
    """The holdout, sampled from the policy at `step`. A sample's `group` is its prompt's index."""

    step: int
    samples: list[Rollout]
    kl: float | None = None  # nats a token
    sequence_kl: float | None = None  # nats a completion


class Metrics(_Event):
    """Averages that a trainer logged. `reward` and `gold` are set only where a log has no rollouts."""

    step: int
    reward: float | None = None
    reward_sd: float | None = None
    gold: float | None = None
    length: float | None = None
    components: dict[str, float] = {}
    flat_groups: float | None = None
    truncated: float | None = None
    kl: float | None = None
    entropy: float | None = None
    grad_norm: float | None = None
    sampling_gap: float | None = None  # mean difference between the sampler's and the trainer's log-probabilities
    sampling_ratio: float | None = None  # mean importance weight of vLLM's samples
    nonfinite: list[str] = []


class Checkpoint(_Event):
    """Written once `checkpoint-<step>` is whole, or has been rotated away."""

    step: int
    removed: bool = False


class Note(_Event):
    """Something the reader should know. With `failed_check`, that check broke and the run cannot be `clean`."""

    step: int
    text: str
    failed_check: str | None = None


class Finding(_Event):
    """The output of a user's detector. It is logged so that a replay never has to run code that a log names."""

    step: int
    kind: str
    results: list[DetectionResult]


class JudgeUsage(Struct, frozen=True):
    """What was asked of a judge. Tokens are as its server counted them."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: "JudgeUsage") -> "JudgeUsage":
        return JudgeUsage(*map(operator.add, astuple(self), astuple(other)))

    def __sub__(self, other: "JudgeUsage") -> "JudgeUsage":
        return JudgeUsage(*map(operator.sub, astuple(self), astuple(other)))


class Usage(_Event):
    """What gold's judge has cost since the last such event."""

    step: int
    calls: int
    prompt_tokens: int = 0
    completion_tokens: int = 0
    abandoned: bool = False  # it was spent on steps that a resume set aside, whose own events are kept with them

    @classmethod
    def of(cls, step: int, cost: JudgeUsage, abandoned: bool = False) -> "Usage":
        return cls(step, cost.calls, cost.prompt_tokens, cost.completion_tokens, abandoned)

    @property
    def cost(self) -> JudgeUsage:
        return JudgeUsage(self.calls, self.prompt_tokens, self.completion_tokens)


class Stop(_Event):
    """The stop policy ended the run, because of `alarm`."""

    step: int
    alarm: Alarm


class End(_Event):
    """Training is over, so the rollouts that were waiting for a look get one."""

    step: int


class Fork(_Event):
    """Opens a branch, with all that it needs to know of the runs before it."""

    step: int
    ancestors: list[Ancestor]  # the parent is the last
    exploits: list[InheritedExploit]
    same_gold: bool = True  # as its parent's, so that the two can be compared
    first_replies: list[Rollout] = []  # the first policy's that had no exploit, rescored, and without their text

    @property
    def sentence(self) -> str:
        start = f"step {self.step}" if self.step else "the starting weights"
        return f"This is a branch of {self.ancestors[-1].run}, from {start}."

    def is_after(self, exploit: InheritedExploit) -> bool:
        return exploit.onset_step is not None and exploit.onset_step < self.step

    @property
    def is_after_onset(self) -> bool:
        return any(map(self.is_after, self.exploits))


class Rescored(_Event):
    """Opens a log whose rollouts are another's, with new gold or a new reward."""

    step: int
    source: str
    of_its_gold: str = ""  # a sentence on where that came from
    sample: GoldSample | None = None
    has_new_reward: bool = False
    exploits: list[InheritedExploit] = []  # the source's, with how they fare under the new reward
    skipped_rows: int = 0  # of the source


Event = Batch | Start | Fork | Rescored | Evaluation | Metrics | Checkpoint | Note | Finding | Usage | Stop | End


def rollouts_in(event: Event) -> list[Rollout]:
    return event.rollouts if isinstance(event, Batch) else event.samples if isinstance(event, Evaluation) else []


def finite(value: Any) -> float | None:
    """`value` as a float, or None if it is missing, not a number, NaN or infinite."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def split_reward(value: Any) -> tuple[float | None, str | None]:
    """A raw reward as a rollout's `reward` and `fault`."""
    if value is None:
        return None, "none"
    number = float(value)
    if math.isfinite(number):
        return number, None
    return None, "nan" if math.isnan(number) else "inf"
