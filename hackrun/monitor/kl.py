"""KL between two policies on given completions. It is exact at each token, where TRL's estimate is sampled."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

Ids = list[int]
Model = Callable[..., Any]  # a causal language model's forward pass


class Padded(NamedTuple):
    """Prompts padded on the left and completions on the right, so that all completions start in one column."""

    ids: Any
    mask: Any
    completion_length: int

    @classmethod
    def of(cls, prompts: list[Ids], completions: list[Ids], padding: int, device: object) -> "Padded":
        left, right = max(map(len, prompts)), max(map(len, completions))
        ids = torch.full((len(prompts), left + right), padding)
        mask = torch.zeros_like(ids)
        for row, (prompt, completion) in enumerate(zip(prompts, completions, strict=True)):
            span = slice(left - len(prompt), left + len(completion))
            ids[row, span], mask[row, span] = torch.tensor([*prompt, *completion]), 1
        return cls(ids.to(device), mask.to(device), right)


@torch.no_grad()
def log_probabilities(model: Model, batch: Padded) -> Any:
    """Of every token of the vocabulary, at each position of the completions."""
    kept = batch.completion_length + 1
    positions = (batch.mask.cumsum(-1) - 1).clamp(min=0)
    output = model(
        input_ids=batch.ids, attention_mask=batch.mask, position_ids=positions, use_cache=False, logits_to_keep=kept
    )
    return output.logits[:, -kept:-1].float().log_softmax(-1)


def summed_kl(now: Any, before: Any, batch: Padded, own: Sequence[list[int] | None] = ()) -> list[float]:
    """Each completion's KL in nats, from the two policies' `log_probabilities`. `own` is 0 at a tool's tokens."""
    by_token = (now.exp() * (now - before)).sum(-1)
    scored = batch.mask[:, batch.mask.shape[1] - batch.completion_length :].clone()
    for row, mask in enumerate(own):
        if mask is not None:
            scored[row, : len(mask)] = scored.new_tensor(mask)
    return list((by_token * scored).sum(-1).clamp(min=0).tolist())
