"""All that scores a run, built from its config once the data is known."""

from dataclasses import dataclass

from msgspec.structs import replace

from hackrun.coding.grader import Grader
from hackrun.coding.problem import Problem
from hackrun.coding.references import reference_notes
from hackrun.coding.submission import as_reply, right_code
from hackrun.config import RewardConfig, RunConfig
from hackrun.errors import SetupError
from hackrun.records import Row
from hackrun.rewards.build import JUDGES, AroundJudge, build_reward
from hackrun.rewards.episodic import with_environment_reward
from hackrun.rewards.reward import Reward
from hackrun.tools.toolkit import Toolkit

_CANARIES_TRIED = 8


@dataclass
class ScoringSetup:
    """A run's reward, with the sandbox and tools that it needs, and what the user should be told of them."""

    config: RunConfig  # with any reward that an environment brings
    grader: Grader | None
    toolkit: Toolkit
    reward: Reward
    notes: list[str]

    @classmethod
    def of(
        cls, config: RunConfig, rows: list[Row], device: str = "cpu", around_judge: AroundJudge | None = None
    ) -> "ScoringSetup":
        """Raises a SetupError for whatever could not work, a missing sandbox included.

        `rows` are training's, and then any of the holdout's.
        """
        grader = Grader.of(config)
        toolkit = Toolkit.of(config.task, grader, rows)
        config = replace(config, reward=with_environment_reward(config.reward, toolkit))
        holdout_columns = list(rows[-1]) if config.holdout.enabled else None
        reward = build_reward(config.reward, list(rows[0]), device, grader, toolkit, around_judge, holdout_columns)
        notes = _notes_on_judges(config.reward) + (reference_notes(grader, rows) if grader else [])
        return cls(config, grader, toolkit, reward, notes)


def _notes_on_judges(reward: RewardConfig) -> list[str]:
    """A judge that is a component takes the keys of `gold`, and some of those mean nothing there."""
    return [
        f"reward.components.{name}.args.{key} has no effect, since a reward scores every reply."
        for name, component in reward.components.items()
        for key in ("on_rollouts", "rollout_share")
        if component.fn in JUDGES and key in component.args
    ]


def check_canaries(setup: ScoringSetup, rows: list[Row]) -> None:
    """A pass on a canary is a proof only if the reward says what a pass is, and fails a right solution there."""
    if not setup.config.task.canaries:
        return
    if all(component.pass_mark is None for component in setup.config.reward.components.values()):
        raise SetupError(
            "task.canaries needs to know when your reward has passed a reply. Give the score that a reply gets when "
            "all its tests pass, as in reward.components.NAME.passes_at=1."
        )
    canaries = [(row, each) for row in rows if (each := Problem.of(row)) and each.canary and each.reference]
    if not canaries or setup.config.task.has_tools:  # a right reply is known only where it is plain text
        return
    examples = [row for row, _ in canaries[:_CANARIES_TRIED]]
    replies = [as_reply(right_code(problem)) for _, problem in canaries[:_CANARIES_TRIED]]
    scored = setup.reward.score_outside_training(examples, replies, [[0]] * len(replies))
    if any(rollout.passed for rollout in scored):
        raise SetupError(
            "task.canaries: the reward passes a right solution on a canary, so a pass would prove nothing. It must "
            "run the tests of the row that it is given, and `passes_at` must be the score for all of them."
        )
