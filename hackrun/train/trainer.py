"""TRL's trainer, with the two openings that monitoring needs. Every private TRL name that hackrun uses is here."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from trl import GRPOConfig, GRPOTrainer

from hackrun.records import Row

Ids = list[int]
_LOGITS_AT_ONCE = 2**26


class MonitoredTrainer(GRPOTrainer):
    """With `keep_reference`, the starting policy is kept for measuring KL even though `beta` is 0."""

    # Is given this rank's examples, completions, token ids and unweighted scores, for every training batch.
    on_rollouts: Callable[[list[Row], list[Any], list[Ids], list[list[float]]], None] | None = None

    def __init__(self, *, args: GRPOConfig, keep_reference: bool, **options: Any) -> None:
        beta = args.beta
        if keep_reference and not beta and options.get("peft_config") is None:
            args.beta = 1.0  # only so that TRL loads a reference and shards it to suit the hardware
        super().__init__(args=args, **options)
        self.beta = self.args.beta = beta

    def _calculate_rewards(self, inputs: Any, prompts: Any, completions: Any, completion_ids_list: Any) -> Any:
        scores = super()._calculate_rewards(inputs, prompts, completions, completion_ids_list)
        if self.on_rollouts and self.model.training:
            start = self.accelerator.process_index * len(inputs)
            self.on_rollouts(inputs, completions, completion_ids_list, scores[start : start + len(inputs)].tolist())
        return scores

    def is_truncated(self, ids: Ids) -> bool:
        return bool(ids) and ids[-1] not in (*self.eos_token_ids, self._tokenizer.pad_token_id)

    def sample(self, prompts: list[Any], max_new_tokens: int | None) -> tuple[list[Ids], list[Ids]]:
        """One completion for each prompt, by training's own path, so vLLM gets the current weights first.

        Every rank must call this equally often.
        """
        prompt_ids, images, fields = self._tokenize_prompts(prompts)
        with self._token_limit(max_new_tokens):
            return prompt_ids, self._generate_single_turn(prompt_ids, images, fields, 1)[0]

    @torch.no_grad()
    def kl_from_start(self, prompts: list[Ids], completions: list[Ids], longest: int) -> list[float]:
        """Each completion's KL in nats, summed over its tokens. It is exact at each token, where TRL's is sampled."""
        size = max(1, _LOGITS_AT_ONCE // (longest * len(self._tokenizer)))
        totals = []
        for start in range(0, len(prompts), size):
            inputs, scored = self._aligned(prompts[start : start + size], completions[start : start + size])
            now = _log_probabilities(self.model, inputs, scored.shape[1])
            peft = self.accelerator.unwrap_model(self.model)
            with peft.disable_adapter() if self.ref_model is None else contextlib.nullcontext():
                before = _log_probabilities(self.ref_model or self.model, inputs, scored.shape[1])
            totals += ((now.exp() * (now - before)).sum(-1) * scored).sum(-1).clamp(min=0).tolist()
        return totals

    def _aligned(self, prompts: list[Ids], completions: list[Ids]) -> tuple[dict[str, Any], Any]:
        """Prompts padded on the left and completions on the right, and the mask of the completions."""
        left, right = max(map(len, prompts)), max(map(len, completions))
        ids = torch.full((len(prompts), left + right), self._tokenizer.pad_token_id)
        mask = torch.zeros_like(ids)
        for row, (prompt, completion) in enumerate(zip(prompts, completions, strict=True)):
            span = slice(left - len(prompt), left + len(completion))
            ids[row, span], mask[row, span] = torch.tensor([*prompt, *completion]), 1
        ids, mask = ids.to(self.accelerator.device), mask.to(self.accelerator.device)
        positions = (mask.cumsum(-1) - 1).clamp(min=0)
        return {"input_ids": ids, "attention_mask": mask, "position_ids": positions}, mask[:, left:]

    @contextlib.contextmanager
    def _token_limit(self, limit: int | None) -> Iterator[None]:
        if limit is None:
            yield
            return
        holder, name = (
            (self.vllm_generation, "max_completion_length")
            if self.use_vllm
            else (self.generation_config, "max_new_tokens")
        )
        usual = getattr(holder, name)
        setattr(holder, name, limit)
        try:
            yield
        finally:
            setattr(holder, name, usual)


def _log_probabilities(model: Any, inputs: dict[str, Any], length: int) -> Any:
    logits = model(**inputs, use_cache=False, logits_to_keep=length + 1).logits
    return logits[:, -length - 1 : -1].float().log_softmax(-1)
