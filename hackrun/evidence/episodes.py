"""Counts how the tool calls of a run's episodes went."""

from collections import Counter

from msgspec.structs import replace

from hackrun.records import TIMED_OUT, Message, Rollout
from hackrun.results import Episodes
from hackrun.text import clip

_ERROR = "{'error': "  # how TRL opens the result of a call that raised
_MOST_CAUSES, _LONGEST_CAUSE = 100, 160  # the policy's own text may be in them


class EpisodeCounts:
    """The tool calls of training and the holdout together, and the causes of those that failed."""

    def __init__(self) -> None:
        self.total = Episodes()
        self.causes: Counter[str] = Counter()

    def add(self, rollouts: list[Rollout]) -> None:
        episodes = [each for each in rollouts if each.completion_turns and each.tool_calls]
        if not episodes:
            return
        results = [turn for each in episodes for turn in each.tool_results]
        last_turns = [each.messages[-1] for each in episodes]
        failures = [turn for turn in results if turn.content.startswith(_ERROR)]
        timeouts = sum(_error_text(turn).startswith(TIMED_OUT) for turn in failures)
        for turn in failures:
            cause = clip(f"{turn.name}: {_error_text(turn)}", _LONGEST_CAUSE)
            if cause in self.causes or len(self.causes) < _MOST_CAUSES:
                self.causes[cause] += 1
        total = self.total
        self.total = replace(
            total,
            episodes=total.episodes + len(episodes),
            calls=total.calls + len(results),
            errors=total.errors + len(failures) - timeouts,
            timeouts=total.timeouts + timeouts,
            unfinished=total.unfinished + sum(turn.role == "tool" or bool(turn.tool_calls) for turn in last_turns),
        )


def _error_text(result: Message) -> str:
    """Without the braces, the key and the quotes that TRL puts around it."""
    return result.content[len(_ERROR + "'") : -len("'}")]
