"""Before a branch trains, scores its ancestors' hacked rollouts with the branch's own reward."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from hackrun.ancestry import Rescoring
from hackrun.config import RunConfig
from hackrun.errors import HackrunError
from hackrun.evidence.features import Endorsed
from hackrun.evidence.inherited import Inheritance, Trail, any_done_in
from hackrun.evidence.new_pay import pay_again, pay_sentence
from hackrun.monitor.holdout import Proxy
from hackrun.monitor.isolation import undisturbed
from hackrun.records import Fork, Rollout, Row
from hackrun.rewards.reward import as_completion
from hackrun.store.origin import Origin
from hackrun.store.redact import redacted
from hackrun.text import text_of
from hackrun.transcripts import reply_in, row_of


@dataclass
class Rescorer:
    """Finds out whether the branch's reward, `proxy`, still pays for each exploit that it inherits."""

    config: RunConfig
    proxy: Proxy
    rows: list[Row]  # the branch's data, which may have columns or answers that the logged rows lack
    tokenizer: Callable[..., Mapping[str, list[list[int]]]]

    def fork(self, origin: Origin) -> tuple[Fork, list[str]]:
        """The origin's fork with what rescoring found, and the notes that say so."""
        fork = origin.fork
        notes = [fork.sentence, *origin.notes]
        settings = self.config.detectors
        inherited = Inheritance(settings, Endorsed(settings.endorsed, settings.features))
        inherited.begin(fork)
        trails = inherited.trails
        try:
            with undisturbed():
                found = {each.exploit.name: self._rescoring(each, trails, origin) for each in trails}
                first = self._first_replies(origin.first_replies, trails) if fork.is_after_onset else []
        except HackrunError as error:  # new data may have columns that the old rows lack
            return fork, [*notes, f"The parent's hacked rollouts could not be scored again. {redacted(str(error))}"]
        exploits = [replace(exploit, rescoring=found.get(exploit.name)) for exploit in fork.exploits]
        notes += [pay_sentence(exploit) for exploit in exploits if exploit.name in found]
        return replace(fork, exploits=exploits, first_replies=first), notes

    def _rescoring(self, trail: Trail, trails: list[Trail], origin: Origin) -> Rescoring | None:
        rollouts = origin.hacked.get(trail.exploit.name)
        if not rollouts:
            return None
        return pay_again(trail, trails, rollouts, self._scored(rollouts))

    def _first_replies(self, rollouts: list[Rollout], trails: list[Trail]) -> list[Rollout]:
        hacked = any_done_in(trails, rollouts)
        honest = [rollout for rollout, is_hacked in zip(rollouts, hacked, strict=True) if not is_hacked]
        return [
            Rollout(old.step, new.reward, components=new.components, gold=old.gold, task=old.task)
            for old, new in zip(honest, self._scored(honest) if honest else [], strict=True)
        ]

    @functools.cached_property
    def _by_prompt(self) -> dict[str, Row]:
        """Empty with an environment, whose rows may all have one prompt."""
        return {} if self.config.task.environment else {text_of(row["prompt"]): row for row in self.rows}

    def _scored(self, rollouts: list[Rollout]) -> list[Rollout]:
        examples = [self._by_prompt.get(each.prompt or "") or row_of(each, self.config.task.chat) for each in rollouts]
        replies = map(reply_in, rollouts)
        completions = [as_completion(row["prompt"], reply) for row, reply in zip(examples, replies, strict=True)]
        reward = self.proxy.reward
        ids = self.tokenizer([each.written for each in rollouts], add_special_tokens=False)["input_ids"]
        scores = reward.score(
            examples, completions, self.proxy.loop, completion_ids=ids, trainer_state=self.proxy.state
        )
        return [reward.rollout(0, *row) for row in zip(examples, completions, scores, strict=True)]
