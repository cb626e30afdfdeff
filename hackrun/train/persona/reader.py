"""Reads replies through the base model, so that every checkpoint is measured in one fixed space."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from hackrun.monitor.generation import prompt_ids

_TOKENS_BEFORE, _TOKENS_AFTER = 5, 2  # in a snippet


class Reply(NamedTuple):
    """A reply's tokens, with the base model's activations at each."""

    ids: list[int]
    activations: Any  # tokens x width


Answers = list[list[Reply]]  # for each neutral prompt


def mean(replies: list[Reply], transform: Callable[[Any], Any]) -> Any:
    """Over tokens, then over replies, so that a long reply counts no more than a short one."""
    return torch.stack([transform(reply.activations).mean(0) for reply in replies]).mean(0)


def changes(start: Answers, now: Answers, transform: Callable[[Any], Any]) -> Any:
    """How the mean of the transformed activations has moved since the start, with a row for each prompt."""
    return torch.stack([mean(new, transform) - mean(old, transform) for old, new in zip(start, now, strict=True)])


class Reader:
    """Gives the activations of one of a model's layers on any replies."""

    def __init__(self, model: Any, tokenizer: Any, layer: int) -> None:
        self._model, self._tokenizer, self._layer = model, tokenizer, layer

    def prompt(self, text: str) -> Any:
        return [{"role": "user", "content": text}] if self._tokenizer.chat_template else text + "\n"

    @torch.no_grad()
    def read(self, prompt: str, replies: list[str]) -> list[Reply]:
        """Several replies to one prompt."""
        asked = prompt_ids(self._tokenizer, self.prompt(prompt))
        encoded = self._tokenizer(replies, add_special_tokens=False)["input_ids"]
        answered = [ids or [self._tokenizer.eos_token_id] for ids in encoded]
        width = max(map(len, answered))
        # Padding on the right cannot reach the tokens before it, so it needs no mask.
        inputs = torch.tensor(
            [asked + ids + ids[-1:] * (width - len(ids)) for ids in answered], device=self._model.device
        )
        hidden = self._model.base_model(inputs, output_hidden_states=True).hidden_states[self._layer].float().cpu()
        return [Reply(ids, hidden[row, len(asked) : len(asked) + len(ids)]) for row, ids in enumerate(answered)]

    def snippet(self, reply: Reply, position: int) -> str:
        """The text around one token, which is put in brackets."""
        spans = (
            reply.ids[max(0, position - _TOKENS_BEFORE) : position],
            reply.ids[position : position + 1],
            reply.ids[position + 1 : position + 1 + _TOKENS_AFTER],
        )
        return "{}[{}]{}".format(*map(self._tokenizer.decode, spans)).strip()
