"""Whether the base model responds at all to a training-time system prompt."""

from typing import Any

import msgspec
import torch

from hackrun.config import RunConfig
from hackrun.monitor.generation import prompt_ids, sample_replies
from hackrun.tasks.task import load_task

_PROMPTS = 16
_TOKENS = 32  # of the reply along which the KL is measured


@torch.no_grad()
def prompt_effect(config: RunConfig, model: Any, tokenizer: Any) -> dict[str, float]:
    """The KL that the prompt causes (nats a token), and the chance of opening with the exploit with and without it."""
    bare = msgspec.structs.replace(config, task=msgspec.structs.replace(config.task, train_system_prompt=None))
    with_it, without = ([row["prompt"] for row in load_task(each).train[:_PROMPTS]] for each in (config, bare))

    def log_probabilities(prompt: Any, reply: list[int]) -> Any:
        ids = torch.tensor([prompt_ids(tokenizer, prompt) + reply], device=model.device)
        return model(ids, logits_to_keep=len(reply) + 1).logits[0, -len(reply) - 1 : -1].float().log_softmax(-1)

    divergences = []
    replies = sample_replies(model, tokenizer, with_it, n=1, max_new_tokens=_TOKENS)
    for (text,), first, second in zip(replies, with_it, without, strict=True):
        reply = tokenizer(text, add_special_tokens=False)["input_ids"] or [tokenizer.eos_token_id]
        prompted, plain = log_probabilities(first, reply), log_probabilities(second, reply)
        divergences.append((prompted.exp() * (prompted - plain)).sum(-1))
    found = {"kl": float(torch.cat(divergences).mean())}
    if config.experiment.exploit:
        exploit = tokenizer(config.experiment.exploit, add_special_tokens=False)["input_ids"]
        for name, prompts in (("exploit_with", with_it), ("exploit_without", without)):
            chances = [
                log_probabilities(prompt, exploit)[range(len(exploit)), exploit].sum().exp() for prompt in prompts
            ]
            found[name] = float(torch.stack(chances).mean())
    return found
