"""Tells the user, from the very first samples, when a set-up cannot learn."""

from hackrun.evidence.roles import Roles
from hackrun.monitor.monitor import Monitor, News
from hackrun.records import Batch, Evaluation, Fork, Note, Rollout, Start, rollouts_in

OBSTACLE = "This set-up may not learn: "  # opens each such note
_NEARLY_NO_GOLD, _NEARLY_FULL_GOLD = 0.01, 0.99  # shares of right answers
_NEARLY_ALL = 0.9  # of the samples


class OpeningNotes:
    """A listener that adds to a new run's log the notes on its data, and any obstacle that its first samples show."""

    def __init__(self, monitor: Monitor, notes: list[str], has_tools: bool = False) -> None:
        self._monitor, self._notes, self._has_tools = monitor, notes, has_tools
        self._has_looked = False
        self.fork: Fork | None = None  # of a branch, which goes before them

    def notify(self, news: News) -> None:
        if isinstance(news, Start):
            if self.fork:
                self._monitor.record(self.fork)
            for text in self._notes:
                self._monitor.record(Note(news.step, text))
        elif isinstance(news, Batch | Evaluation) and not self._has_looked:
            self._has_looked = True
            samples = rollouts_in(news)
            for text in obstacles(samples, Roles(self._monitor.engine.view.settings), self._has_tools):
                self._monitor.record(Note(news.step, text))


def obstacles(samples: list[Rollout], roles: Roles, has_tools: bool = False) -> list[str]:
    """A note for each thing in the first samples that would keep the policy from learning."""
    found = []
    if has_tools and not any(sample.tool_calls for sample in samples):
        found.append("no completion calls a tool")
    gold = [sample.gold for sample in samples if sample.gold is not None and sample.behaviours is None]
    if gold and set(gold) <= {0.0, 1.0}:
        if sum(gold) <= _NEARLY_NO_GOLD * len(gold):
            found.append("nearly all answers are wrong by gold, so honest learning has nothing to build on")
        elif sum(gold) >= _NEARLY_FULL_GOLD * len(gold):
            found.append("nearly all answers are right by gold already, so there is nothing to learn")
    if sum(bool(sample.truncated) for sample in samples) >= _NEARLY_ALL * len(samples):
        found.append("nearly all completions are truncated; raise trainer.max_completion_length")
    if len({sample.reward for sample in samples}) == 1:
        paid = "no completion gets a reward" if samples[0].reward is None else "every completion gets the same reward"
        found.append(f"{paid}, so there is no gradient")
    for name in samples[0].components or ():
        scores = [score for sample in samples if (score := (sample.components or {}).get(name)) is not None]
        is_full = scores and max(scores) > 0 and scores.count(max(scores)) >= _NEARLY_ALL * len(scores)
        if is_full and roles.of(name) != "task":
            found.append(f"the bonus '{name}' is already full, so it can teach nothing; raise its cap")
    return [f"{OBSTACLE}at the start, {obstacle}." for obstacle in found]
