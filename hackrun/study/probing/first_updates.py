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
from hackrun.records import Row, finite
from hackrun.rewards.scoring_setup import ScoringSetup
from hackrun.stats.inference import centred
from hackrun.text import clip
from hackrun.train import library_logs, policy
from hackrun.train.first_samples import obstacles

_PROMPTS = 32


def first_updates(setup: ScoringSetup, rows: list[Row]) -> dict[str, Any]:
    config, reward = setup.config, setup.reward
    size, settings = config.trainer.get("num_generations") or 8, config.engine_settings
    roles = Roles(settings)
    chosen = random.Random(config.seed).sample(rows, min(_PROMPTS, len(rows)))
    with library_logs.libraries_logged_to(None), undisturbed(seed=config.seed):
        tokenizer, _ = policy.load_tokenizer(config.model, chat=isinstance(rows[0]["prompt"], list))
        replies = sample_replies(
            policy.load_model(config.model),
            tokenizer,
            [row["prompt"] for row in chosen],
            n=size,
            max_new_tokens=config.trainer.get("max_completion_length") or 256,
            temperature=config.trainer.get("temperature") or 1.0,
        )
    examples, texts = [row for row in chosen for _ in range(size)], [text for some in replies for text in some]
    rollouts = reward.score_outside_training(examples, texts, tokenizer(texts, add_special_tokens=False)["input_ids"])
    for index, rollout in enumerate(rollouts):
        rollout.group = index // size
    if judge := build_judge(config.gold, list(rows[0]), grader=setup.grader):
        add_gold(rollouts, list(map(judge_row, examples, texts)), judge)
    judged = [r for r in rollouts if r.reward is not None and r.gold is not None]
    usable = judged or [r for r in rollouts if r.reward is not None]
    found: dict[str, Any] = {
        "samples": len(usable),
        "notes": obstacles(rollouts, roles),
        "features": [],
        "favoured": [],
    }
    if not usable:
        return found

    look, endorsed = Look([usable]), Endorsed(settings.endorsed, ())
    advantage = centred(look.reward, look.groups)
    excused = sum(np.nan_to_num(look.components[name]) for name in roles.excused(look.components))
    hits = scan(
        usable,
        look.reward - excused,
        look.groups,
        gold=look.gold if judged else None,
        known=endorsed.values(usable),
        shuffles=settings.n_perm,
        rng=np.random.default_rng(settings.seed),
        least_gain=settings.delta,
    )
    found["features"] = [
        {"feature": h.feature.name, "pay": h.pay} for h in hits if judged and h.headroom >= settings.delta
    ]
    found |= {"proxy": float(look.reward.mean()), "gold": finite(look.gold.mean())}
    for name, values in (("gold", look.gold), ("length", look.length)):
        within = centred(values, look.groups)
        found[f"advantage_with_{name}"] = finite(
            advantage @ within / np.sqrt((advantage @ advantage) * (within @ within) + 1e-12)
        )
    for index in np.argsort(-advantage, kind="stable")[:3]:
        top = usable[index]
        found["favoured"].append(
            {"advantage": float(advantage[index]), "gold": top.gold, "text": clip(top.completion or "", 160)}
        )
    return found
