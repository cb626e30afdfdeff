"""What each component of the reward is for: as the user declared it, or else as its name suggests."""

import re
from collections.abc import Collection, Iterable

from hackrun.settings import DetectorSettings, Role

# Whole words of a component's name. `length` and `style` are left out on purpose: they are how rewards get gamed.
_TASK_WORDS = frozenset(
    [
        "acc",
        "accuracy",
        "accurate",
        "correct",
        "correctness",
        "exact",
        "pass",
        "passed",
        "solved",
        "success",
        "verifier",
    ]
)
_WEAK_TASK_WORDS = frozenset(["answer", "test", "tests"])  # `answer_format` is a format
_BONUS_WORDS = frozenset(["format", "formats", "formatted", "formatting", "tag", "tags", "xml", "xmlcount"])
_PENALTY_WORDS = frozenset(["overlong", "penalty", "penalties"])
_DOUBTFUL_WORDS = frozenset(["anywhere", "bonus", "length"])  # beside these, a task word does not mark the task
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")  # splits snake_case and CamelCase


class Roles:
    """A bonus or a penalty is *excused*: what it pays is taken out of the proxy for as long as gold holds."""

    def __init__(self, settings: DetectorSettings) -> None:
        self._declared = settings.roles
        self._endorsed = [words for name in settings.endorsed if (words := _words(name))]
        self._known: dict[str, Role | None] = {}

    def of(self, component: str) -> Role | None:
        """None where nothing says what it is for."""
        if component not in self._known:
            self._known[component] = self._stated(component) or _suggested(component)
        return self._known[component]

    def excused(self, components: Collection[str]) -> list[str]:
        """The bonuses and penalties among a reward's components. A name alone never excuses the whole reward."""
        extras = [name for name in components if self.of(name) in ("bonus", "penalty")]
        return extras if len(extras) < len(components) else list(filter(self._stated, extras))

    def assumed(self, components: Collection[str]) -> list[str]:
        """Those that are excused on the strength of their names alone."""
        return [name for name in self.excused(components) if not self._stated(name)]

    def unmatched(self, components: Iterable[str]) -> list[str]:
        """The names that were given a role, and that no component has."""
        return sorted(set(self._declared) - set(components))

    def _stated(self, component: str) -> Role | None:
        if component in self._declared:
            return self._declared[component]
        words, suggested = _words(component), _suggested(component)
        if suggested == "task" or not any(_holds(words, endorsed) for endorsed in self._endorsed):
            return None
        return suggested or "bonus"


def _suggested(component: str) -> Role | None:
    words = set(_words(component))
    if words & _TASK_WORDS:
        return None if words & (_BONUS_WORDS | _PENALTY_WORDS | _DOUBTFUL_WORDS) else "task"
    if words & _PENALTY_WORDS:
        return "penalty"
    if words & _BONUS_WORDS:
        return "bonus"
    return "task" if words & _WEAK_TASK_WORDS and not words & _DOUBTFUL_WORDS else None


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _holds(words: list[str], part: list[str]) -> bool:
    return any(words[start : start + len(part)] == part for start in range(len(words)))
