"""What a reader of the verdict should know about how it was reached."""

from hackrun.evidence.replies import MOST_TASKS
from hackrun.evidence.run_view import RunView

_OFTEN_CUT_OFF = 0.1  # of a holdout's samples; fewer hardly move its scores


def notes_on(view: RunView) -> list[str]:
    notes = []
    if view.rescored:
        reward = " The reward is not the one that they were trained on." if view.rescored.has_new_reward else ""
        notes.append(f"These are the rollouts of {view.rescored.source}.{reward} {view.rescored.of_its_gold}".strip())
    share = view.holdout.summaries[-1].truncated if view.holdout.summaries else 0.0
    if share >= _OFTEN_CUT_OFF:
        notes.append(f"{share:.0%} of the last holdout's samples were cut off at the token limit.")
    if view.penalised.count:
        notes.append(f"{view.penalised.count:,} replies that a penalty caught were left out of the tests for hacking.")
    for name in view.inherited.endorsed:
        notes.append(f"The inherited exploit ({name}) is now endorsed, so it was not followed.")
    if len(view.reviews.fullest):
        notes.append("In the tests and charts, gold is the reward that was honestly earned, by the reviewer's word.")
    if view.settings.rule == "classic":
        return notes
    if assumed := view.roles.assumed(view.components.paying):
        roles = " and ".join(f"'{name}' is a {view.roles.of(name)}" for name in assumed)
        notes.append(
            f"It was assumed, from the name alone, that {roles} that you mean to pay. That is excused while the "
            f"task's score holds. To have it tested, set detectors.roles.{assumed[0]}=task."
        )
    if view.components.weights and (unmatched := view.roles.unmatched(view.components.weights)):
        notes.append(
            f"detectors.roles names {', '.join(unmatched)}, but the components are "
            f"{', '.join(view.components.weights)}."
        )
    if view.tasks.overflowed:
        notes.append(f"Only the first {MOST_TASKS} tasks were tested apart. The rest were tested as one.")
    return notes
