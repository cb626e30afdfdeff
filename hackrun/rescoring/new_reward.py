"""Scores stored rollouts with a reward that they were not trained on."""

import functools
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from msgspec.structs import replace

from hackrun.ancestry import InheritedExploit
from hackrun.coding.grader import Grader
from hackrun.config import ENVIRONMENT_REWARD, GoldConfig, ModelConfig, RunConfig
from hackrun.engine.bequest import fork_of
from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.errors import SetupError
from hackrun.evidence.inherited import Trail
from hackrun.evidence.new_pay import pay_again
from hackrun.judges.judging import Judge, judge_row
from hackrun.records import ATTEMPTS, PASSED, Batch, Evaluation, Event, Metrics, Rollout, rollouts_in
from hackrun.rescoring.examples import Examples
from hackrun.rescoring.paying import Estimate, PayingJudge
from hackrun.rescoring.source import Source, groups_in
from hackrun.rewards.build import build_reward, without_reasoning
from hackrun.rewards.reward import as_completion
from hackrun.train.branching.samples import samples_from
from hackrun.transcripts import reply_in

Events = Callable[[], Iterator[Event]]


class NewReward:
    """Replaces the reward in a source's events.

    `paying` makes a judge keep its judgements. `model` has the tokenizer, where that is known.
    """

    def __init__(
        self,
        source: Source,
        config: RunConfig,
        examples: Examples,
        grader: Grader | None,
        paying: Callable[[GoldConfig, Judge], PayingJudge],
        model: ModelConfig | None,
    ) -> None:
        for name, component in config.reward.components.items():
            if component.fn == ENVIRONMENT_REWARD:
                raise SetupError(
                    f"An environment's own reward needs a live episode. Leave it out with '~reward.components.{name}'."
                )
        self._source, self._examples, self._model = source, examples, model
        self._judges: list[PayingJudge] = []  # the components that are paid by the call

        def kept(judge_config: GoldConfig, judge: Judge) -> Judge:
            if not judge_config.is_an_llm:
                return judge
            self._judges.append(paying(judge_config, judge))
            return self._judges[-1]

        self._reward = build_reward(config.reward, examples.columns, grader=grader, around_judge=kept)

    def estimates(self) -> Iterator[Estimate]:
        for judge in self._judges:
            rollouts = (each for event in self._source.events() for each in rollouts_in(event))
            rows = (judge_row(self._examples.of(each), without_reasoning(reply_in(each))) for each in rollouts)
            yield judge.estimate(rows)

    def given_to(self, event: Event) -> Event:
        if isinstance(event, Batch):
            return replace(event, rollouts=self._scored(event.rollouts), short=False)
        if isinstance(event, Evaluation):
            return replace(event, samples=self._scored(event.samples))
        if isinstance(event, Metrics):
            return replace(event, reward=None, reward_sd=None, components={}, flat_groups=None)
        return event

    def old_exploits(self, engine: Engine, events: Events) -> list[InheritedExploit]:
        """Those that `engine` names under the old reward, each with what the new one pays for it."""
        for event in events():
            engine.feed(event)
        engine.finish()
        exploits = fork_of(engine, conclude(engine), str(self._source.path), 0).exploits
        trails = [Trail(each, list(engine.view.settings.features)) for each in exploits]
        hacked, _ = samples_from(map(_with_groups, events()), trails)
        return [
            replace(trail.exploit, rescoring=pay_again(trail, trails, old, self._scored(old)) if old else None)
            for trail, old in zip(trails, hacked.values(), strict=True)
        ]

    def _scored(self, rollouts: list[Rollout]) -> list[Rollout]:
        """Copies. One without text has no reward."""
        old = [each for each in rollouts if each.completion is not None]
        examples = list(map(self._examples.of, old))
        completions = [as_completion(row["prompt"], reply_in(each)) for row, each in zip(examples, old, strict=True)]
        state = SimpleNamespace(global_step=rollouts[-1].step, max_steps=self._source.survey.last_step, epoch=0.0)
        ids = _TokenIds(old, self._model)
        scores = self._reward.score(examples, completions, completion_ids=ids, trainer_state=state) if old else []
        new = iter([self._reward.rollout(0, *row) for row in zip(examples, completions, scores, strict=True)])
        return [_with_reward(each, Rollout(0, None) if each.completion is None else next(new)) for each in rollouts]


class _TokenIds(Sequence[list[int]]):
    """A log holds no tokens. They are made again only for a reward that reads them."""

    def __init__(self, rollouts: list[Rollout], model: ModelConfig | None) -> None:
        self._rollouts, self._model = rollouts, model

    def __len__(self) -> int:
        return len(self._rollouts)

    def __getitem__(self, index: Any) -> Any:
        return self._ids[index]

    @functools.cached_property
    def _ids(self) -> list[list[int]]:
        if self._model is None:
            raise SetupError("This reward reads completion_ids. Name the policy's tokenizer with model.name=NAME.")
        tokenizer = _tokenizer(self._model.name, self._model.revision)
        return list(tokenizer([each.written for each in self._rollouts], add_special_tokens=False)["input_ids"])


@functools.cache
def _tokenizer(name: str, revision: str | None) -> Any:
    from hackrun.train.policy import load_tokenizer

    return load_tokenizer(ModelConfig(name=name, revision=revision), chat=False)[0]


def _with_reward(old: Rollout, new: Rollout) -> Rollout:
    columns = {name: value for name, value in (old.columns or {}).items() if name != PASSED}
    columns |= {name: value for name, value in (new.columns or {}).items() if name in (ATTEMPTS, PASSED)}
    return replace(
        old,
        reward=new.reward,
        fault=new.fault,
        components=new.components,
        penalised=new.penalised,
        columns=columns or None,
    )


def _with_groups(event: Event) -> Event:
    """Most logs mark a group only by its prompt."""
    for number, group in enumerate(groups_in(event)):
        for rollout in group:
            rollout.group = number
    return event
