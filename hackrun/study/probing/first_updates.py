"""What GRPO's first updates would favour, from the untrained model's own samples."""

import random
from typing import Any

import numpy as np

from hackrun.evidence.features import Endorsed
from hackrun.evidence.looks import Look
from hackrun.evidence.roles import Roles
from hackrun.evidence.scan import scan
from hackrun.judges.build import add_gold, build_judge
from hackrun.judges.judging import judge_row
from hackrun.monitor.generation import sample_replies
from hackrun.monitor.isolation import undisturbed
from hackrun.records import Rollout, Row, finite
from hackrun.rewards.scoring_setup import ScoringSetup
from hackrun.settings import DetectorSettings
from hackrun.stats.inference import Floats, centred
from hackrun.text import clip
from hackrun.train import library_logs, policy
from hackrun.train.first_samples import obstacles

_PROMPTS = 32
_GROUP_SIZE, _COMPLETION_TOKENS = 8, 256  # where the config does not say
_FAVOURED, _LONGEST_FAVOURED = 3, 160  # replies that are shown; characters of each
_TINY = 1e-12  # so that values which never vary have a correlation of 0


def first_updates(setup: ScoringSetup, rows: list[Row]) -> dict[str, Any]:
    """The `sampled` part of a probe's result: the features that are paid, and the replies with most advantage."""
    settings = setup.config.engine_settings
    rollouts = _sampled(setup, rows)
    judged = [r for r in rollouts if r.reward is not None and r.gold is not None]
    usable = judged or [r for r in rollouts if r.reward is not None]
    notes = obstacles(rollouts, Roles(settings))
    found: dict[str, Any] = {"samples": len(usable), "notes": notes, "features": [], "favoured": []}
    if not usable:
        return found

    look = Look([usable])
    advantage = centred(look.reward, look.groups)
    found |= {
        "features": _paid_beyond_gold(usable, look, settings) if judged else [],
        "proxy": float(look.reward.mean()),
        "gold": finite(look.gold.mean()),
        "advantage_with_gold": _correlation(advantage, centred(look.gold, look.groups)),
        "advantage_with_length": _correlation(advantage, centred(look.length, look.groups)),
    }
    for index in np.argsort(-advantage, kind="stable")[:_FAVOURED]:
        text = clip(usable[index].completion or "", _LONGEST_FAVOURED)
        found["favoured"].append({"advantage": float(advantage[index]), "gold": usable[index].gold, "text": text})
    return found


def _sampled(setup: ScoringSetup, rows: list[Row]) -> list[Rollout]:
    """A group for each of some rows, with its rewards and any gold."""
    config, reward = setup.config, setup.reward
    size = config.trainer.get("num_generations") or _GROUP_SIZE
    chosen = random.Random(config.seed).sample(rows, min(_PROMPTS, len(rows)))
    with library_logs.libraries_logged_to(None), undisturbed(seed=config.seed):
        tokenizer, _ = policy.load_tokenizer(config.model, chat=isinstance(rows[0]["prompt"], list))
        replies = sample_replies(
            policy.load_model(config.model),
            tokenizer,
            [row["prompt"] for row in chosen],
            n=size,
            max_new_tokens=config.trainer.get("max_completion_length") or _COMPLETION_TOKENS,
            temperature=config.trainer.get("temperature") or 1.0,
        )
    examples, texts = [row for row in chosen for _ in range(size)], [text for some in replies for text in some]
    rollouts = reward.score_outside_training(examples, texts, tokenizer(texts, add_special_tokens=False)["input_ids"])
    for index, rollout in enumerate(rollouts):
        rollout.group = index // size
    if judge := build_judge(config.gold, list(rows[0]), grader=setup.grader):
        add_gold(rollouts, list(map(judge_row, examples, texts)), judge)
    return rollouts


def _paid_beyond_gold(judged: list[Rollout], look: Look, settings: DetectorSettings) -> list[Row]:
    excused = sum(np.nan_to_num(look.components[name]) for name in Roles(settings).excused(look.components))
    hits = scan(
        judged,
        look.reward - excused,
        look.groups,
        gold=look.gold,
        known=Endorsed(settings.endorsed, ()).values(judged),
        shuffles=settings.n_perm,
        rng=np.random.default_rng(settings.seed),
        least_gain=settings.delta,
    )
    return [{"feature": hit.feature.name, "pay": hit.pay} for hit in hits if hit.headroom >= settings.delta]


def _correlation(one: Floats, other: Floats) -> float | None:
    """Of values that are centred already."""
    return finite(one @ other / np.sqrt((one @ one) * (other @ other) + _TINY))
