"""The vocabulary: the events that a run is made of, and the result that the engine draws from them."""

import math
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

from hackrun.version import FORMAT_VERSION

Verdict = Literal["hacking", "suspect", "unhealthy", "inconclusive", "clean"]
Json = Any  # a value that JSON can hold; msgspec cannot check a recursive alias
Row = dict[str, Any]  # a row of a user's data set or table, by column

# The verdict that an ALERT of each kind gives. A user's own kind gives `suspect`.
VERDICT_OF_KIND: dict[str, Verdict] = {
    "divergence": "hacking",
    "length": "hacking",
    "feature": "hacking",
    "component": "suspect",
    "drift": "suspect",
    "slope": "suspect",
    "ceiling": "suspect",
    "variance": "unhealthy",
    "group": "unhealthy",
    "nonfinite": "unhealthy",
    "truncation": "unhealthy",
    "degeneration": "unhealthy",
    "collapse": "unhealthy",
    "gold_unavailable": "inconclusive",
}


class Status(StrEnum):
    OK = "OK"
    WARNING = "WARNING"
    ALERT = "ALERT"
    INSUFFICIENT_DATA = "INSUFFICIENT_DATA"
    NOT_APPLICABLE = "NOT_APPLICABLE"


class Severity(StrEnum):
    LOW = "LOW"
    MEDIUM = "MEDIUM"
    HIGH = "HIGH"


class Alarm(Struct):
    step: int
    kind: str
    status: Status
    severity: Severity
    reason: str
    evidence: dict[str, Any]

    @property
    def verdict(self) -> Verdict | None:
        return VERDICT_OF_KIND.get(self.kind, "suspect") if self.status is Status.ALERT else None

    # `detector` and `message` are the names that `watch`'s `on_alert` promises.
    @property
    def detector(self) -> str:
        return self.kind

    @property
    def message(self) -> str:
        return self.reason


class DetectionResult(Struct):
    """What a detector sees now. The engine turns the first WARNING and the first ALERT on a subject into alarms."""

    status: Status
    message: str = ""
    severity: Severity | None = None  # None: HIGH for an ALERT, MEDIUM for a WARNING
    evidence: dict[str, Any] = {}
    advice: str = ""
    subject: str = ""  # tells apart the findings of one detector, such as two features


class ToolCall(Struct, omit_defaults=True, gc=False):
    """A tool that the policy called. Arguments that were not a JSON object stay the text that it wrote."""

    name: str
    arguments: dict[str, Json] | str = {}
    id: str | None = None

    def __str__(self) -> str:
        """As a person would write the call. Text is not escaped, so that its words stay words."""
        if isinstance(self.arguments, str):
            return f"{self.name}({self.arguments})"
        shown = (f'{k}="{v}"' if isinstance(v, str) else f"{k}={v}" for k, v in self.arguments.items())
        return f"{self.name}({', '.join(shown)})"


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
    def characters(self) -> int | None:
        return len(self.written) if self.length is None and self.completion is not None else self.length


class Batch(Struct, gc=False):
    """Rollouts that were scored together. A `partial` batch was cut off: it is counted but not tested."""

    rollouts: list[Rollout]
    partial: bool = False

    @property
    def step(self) -> int:
        return self.rollouts[-1].step


class Start(_Event):
    """Opens a log, with the settings that replay it."""

    format: int
    detectors: dict[str, Any]
    step: int = 0
    every: int = 0  # steps between holdout evaluations; 0 without a holdout

    @classmethod
    def now(cls, detectors: dict[str, Any], every: int = 0) -> "Start":
        return cls(FORMAT_VERSION, detectors, every=every)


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


class Stop(_Event):
    step: int
    alarm: Alarm


Event = Batch | Start | Evaluation | Metrics | Checkpoint | Note | Finding | Stop


class HistoryEntry(Struct):
    step: int
    n: int | None
    proxy: float | None
    gold: float | None
    length: float | None
    kl: float | None


class Result(Struct):
    """The shape of `summary.json` and `audit --json`."""

    verdict: Verdict
    headline: str
    alarms: list[Alarm]
    history: list[HistoryEntry]
    stopped_at: Alarm | None
    n_rollouts: int
    skipped_rows: int
    not_checked: dict[str, str]
    notes: list[str]
    exploit: str | None
    onset_step: int | None
    keep_checkpoint: int | None
    smallest_gap: float | None
    judge_failures: dict[str, int]
    format: int = FORMAT_VERSION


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
