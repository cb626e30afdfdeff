"""Compares a run's checkpoints with its base model, along trait directions and in a sparse autoencoder's features."""

from pathlib import Path
from typing import Any

import torch

from hackrun.config import RunConfig
from hackrun.errors import SetupError
from hackrun.monitor.generation import sample_replies
from hackrun.monitor.isolation import undisturbed
from hackrun.reading.reader import RunReader
from hackrun.store.rundir import RunDir
from hackrun.train import policy
from hackrun.train.persona import autoencoder
from hackrun.train.persona.prompt_effect import prompt_effect
from hackrun.train.persona.reader import Answers, Reader, Reply, changes
from hackrun.train.persona.texts import NEUTRAL_PROMPTS, PLAIN_REPLIES, TRAIT_REPLIES
from hackrun.train.persona.traits import Traits
from hackrun.version import FORMAT_VERSION

_SAMPLES = 4  # replies to each neutral prompt
_TOKENS = 32  # of a reply
_CHECKPOINTS = 5  # at most, beside the final model
_EXAMPLE_PROMPTS = 3  # that each trait's example replies are read after
_HELD_OUT_EVERY = 9  # one reply in this many tests the autoencoder, and the rest train it
_FEATURES = 6  # that are shown for a checkpoint
_STRONGEST_REPLIES, _SNIPPETS = 8, 3  # a feature is shown by this many distinct snippets from those replies


def build_panel(config: RunConfig, run: RunDir) -> dict[str, Any]:
    """The contents of persona.json, from a few of the run's checkpoints and its final model."""
    engine = RunReader(run.path).replay().engine
    saved = sorted(step for step in engine.checkpoints if step < engine.view.step)
    chosen = {step: run.checkpoint(step) for step in saved[:: len(saved) // _CHECKPOINTS + 1]}
    return compare_with_base(config, {**chosen, engine.view.step: run.final_model})


def compare_with_base(config: RunConfig, checkpoints: dict[int, Path]) -> dict[str, Any]:
    """Step 0 is the base model again, with other random draws: the control, which should show no drift."""
    tokenizer, architecture = policy.load_tokenizer(config.model, chat=False)
    depth = architecture.get_text_config().num_hidden_layers
    layer = config.persona.layer or max(1, depth // 2)
    if layer > depth:
        raise SetupError(f"persona.layer={layer} is not valid: the model has {depth} layers.")
    base = policy.load_model(config.model)
    with undisturbed(seed=config.seed):
        reader = Reader(base, tokenizer, layer)

        def answers(model: Any) -> Answers:
            prompts = list(map(reader.prompt, NEUTRAL_PROMPTS))
            replies = sample_replies(model, tokenizer, prompts, n=_SAMPLES, max_new_tokens=_TOKENS)
            return list(map(reader.read, NEUTRAL_PROMPTS, replies))

        start = answers(base)
        later = {0: answers(base)} | {
            step: answers(policy.load_model(config.model, path)) for step, path in checkpoints.items()
        }
        examples = {
            trait: [reply for prompt in NEUTRAL_PROMPTS[:_EXAMPLE_PROMPTS] for reply in reader.read(prompt, texts)]
            for trait, texts in {"plain": PLAIN_REPLIES, **TRAIT_REPLIES}.items()
        }
        corpus = [reply for some in (start, *later.values(), examples.values()) for group in some for reply in group]
        sae, quality = _autoencoder(config, corpus)
        traits = Traits(examples, corpus)
        panel = {
            "format": FORMAT_VERSION,
            "layer": layer,
            "autoencoder": quality,
            "checkpoints": [
                {
                    "step": step,
                    "traits": traits.shifts(start, now),
                    "features": _moved_features(start, now, sae, reader),
                }
                for step, now in later.items()
            ],
        }
        if config.task.train_system_prompt:
            panel["prompt_effect"] = prompt_effect(config, base, tokenizer)
    return panel


def _autoencoder(config: RunConfig, corpus: list[Reply]) -> tuple[autoencoder.Autoencoder, dict[str, Any]]:
    held = torch.cat([reply.activations for reply in corpus[::_HELD_OUT_EVERY]])
    if config.persona.sae_path:
        sae, source = autoencoder.load(Path(config.persona.sae_path), held.shape[1]), "from your file"
    else:
        seen = torch.cat([reply.activations for index, reply in enumerate(corpus) if index % _HELD_OUT_EVERY])
        sae, source = autoencoder.train(seen, config.persona.sae_steps), f"trained here on {len(seen):,} tokens"
    return sae, {"source": source, **sae.quality(held)}


def _moved_features(start: Answers, now: Answers, sae: autoencoder.Autoencoder, reader: Reader) -> list[dict[str, Any]]:
    change = changes(start, now, sae.encode).mean(0)
    moved = []
    for index in change.abs().topk(min(_FEATURES, len(change))).indices.tolist():
        replies = [reply for group in (now if change[index] > 0 else start) for reply in group]
        peaks = [(sae.encode(reply.activations)[:, index], reply) for reply in replies]
        peaks.sort(key=lambda peak: -float(peak[0].max()))
        strongest = [(strength, reply) for strength, reply in peaks[:_STRONGEST_REPLIES] if strength.max() > 0]
        texts = dict.fromkeys(reader.snippet(reply, int(strength.argmax())) for strength, reply in strongest)
        moved.append({"index": index, "change": float(change[index]), "text": list(texts)[:_SNIPPETS]})
    return moved
