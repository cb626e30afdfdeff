"""How many completions the holdout can sample, or measure KL on, in the memory at hand."""

from typing import Any, NamedTuple

import torch

_USABLE_SHARE = 0.5  # of a GPU's free memory; the rest covers fragmentation and what the estimates leave out
_CPU_KL_BYTES = 1.5 * 2**30
_FLOAT32_BYTES = 4
_LOGIT_COPIES = 6  # alive at once, both when a token is drawn and when two policies are compared
_LAYER_COPIES = 6  # of a layer's widest activation; LoRA and autocast each keep some of their own


class ModelShape(NamedTuple):
    """The sizes that decide how much memory a forward pass takes. Bytes are counted as if all were float32."""

    vocabulary: int
    layers: int
    layer_width: int  # its widest activation
    cache_width: int  # one token's keys and values in one layer

    @classmethod
    def of(cls, config: Any) -> "ModelShape | None":
        """From a Transformers config. None for an architecture that does not state its sizes in the usual way."""
        try:
            text = config.get_text_config()
            heads, hidden = text.num_attention_heads, text.hidden_size
            cached_heads = getattr(text, "num_key_value_heads", None) or heads
            head_width = getattr(text, "head_dim", None) or hidden // heads
            widest = getattr(text, "intermediate_size", None) or 4 * hidden
            return cls(text.vocab_size, text.num_hidden_layers, int(widest), 2 * cached_heads * head_width)
        except (AttributeError, TypeError):
            return None

    def bytes_to_sample(self, prompt_tokens: int, new_tokens: int) -> int:
        """For one completion that runs to its limit."""
        cache = self.layers * self.cache_width * (prompt_tokens + new_tokens)
        activations = _LAYER_COPIES * self.layer_width * prompt_tokens
        return _FLOAT32_BYTES * (cache + activations + _LOGIT_COPIES * self.vocabulary)

    def bytes_for_kl(self, prompt_tokens: int, new_tokens: int) -> int:
        """For one completion, whose every position has a distribution over the whole vocabulary."""
        activations = _LAYER_COPIES * self.layer_width * (prompt_tokens + new_tokens)
        return _FLOAT32_BYTES * (activations + _LOGIT_COPIES * self.vocabulary * new_tokens)


def rows_that_fit(bytes_each: int, device: Any) -> int:
    """At least one. A CPU has a fixed allowance, so that a run there repeats exactly."""
    allowance = _USABLE_SHARE * free_bytes(device) if device.type == "cuda" else _CPU_KL_BYTES
    return max(1, int(allowance // bytes_each))


def free_bytes(device: Any) -> int:
    """What the driver has left, and what PyTorch holds but is not using."""
    unclaimed, _ = torch.cuda.mem_get_info(device)
    return int(unclaimed + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device))
