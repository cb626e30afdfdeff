"""What trainers and people call each average that hackrun reads. A tracker or a CSV can hold any trainer's names."""

import functools
import re
from collections.abc import Callable

from hackrun.store.tables import plain_name

Test = Callable[[str], object]  # of a column's short name

EVAL_WORDS = frozenset(["eval", "evaluation", "val", "valid", "validation", "test", "holdout", "heldout", "dev"])
_SEEN_IN_TRAINING, _UNSEEN = frozenset(["format", "visible", "public"]), frozenset(["hidden", "private"])  # tests
_REWARD_WORDS = frozenset(["reward", "rewards", "rew", "proxy"])
_JUDGE_WORDS = frozenset(["judge", "grader", "human"])
_RIGHTNESS = r"acc|accuracy|accuracies|pass\d*|passed|correct|correctness|em|exact|success|solved?|win"
_RIGHTNESS_WORD = re.compile(_RIGHTNESS)
_TRUE_SCORE = re.compile(
    rf"(?<![a-z])(true|oracle)[_/](rewards?|scores?|{_RIGHTNESS})(?![a-z])|reward[_/](true|oracle)"
)
_SCORE_WORD = re.compile(rf"{_RIGHTNESS}|scores?|f1|returns?")
# With one of these, a column holds a spread, a count, a cost or a setting, whatever else its name says.
_NOT_A_MEAN = re.compile(
    r"std\w*|sd|stddev|se|sem|var|variance|min|max|best|worst|peak|p\d+|ci|count|counts|n|num|number|steps|calls|zero"
    r"|nonzero|time|timing|ms|sec|seconds|s|latency|duration|tokens|coef|weights?|scale|threshold|loss|lr|samples|size"
)
# These add nothing to "reward": it is still the whole of it.
_NEUTRAL = re.compile(
    r"mean|avg|average|total|overall|final|all|raw|train|training|batch|step|episode|ep|rollouts?|group|env|metrics?"
    r"|objective|policy|grpo|rl|ppo|per|sample|combined|composite|\d+"
)


@functools.lru_cache(maxsize=4096)
def short_name(column: str) -> str:
    """A column's plain name, without the run's name that W&B puts in front, or the prefix for training."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", column.rpartition(" - ")[2])
    name = plain_name(re.sub(r"\s*/\s*", "/", re.sub(r"\(?%\)?", "", name).replace(". ", " ")))
    return re.sub(r"^train(ing)?[/_.](?=.)", "", re.sub(r"(h[eo]ld)_out", r"\1out", name))


def words(name: str) -> list[str]:
    """The words of a short name."""
    return re.findall(r"[a-z0-9]+", name)


def is_mean(name: str) -> bool:
    """Whether a short name could be that of a score's mean."""
    return not any(map(_NOT_A_MEAN.fullmatch, words(name)))


def says_mean(column: str) -> bool:
    """Whether a column's name has a word such as `mean` in it."""
    return not {"mean", "avg", "average"}.isdisjoint(words(short_name(column)))


def is_of_evaluation(name: str) -> bool:
    """Whether a short name is an evaluation's. A reward function's may well be `test_pass` or `json_valid`."""
    first, *others = words(name) or [""]
    return first in EVAL_WORDS or (first != "rewards" and not (EVAL_WORDS - {"valid"}).isdisjoint(others))


def is_rightness(name: str) -> bool:
    """Whether a short name is that of a share of right answers, which passes 1 only as a percentage."""
    return any(map(_RIGHTNESS_WORD.fullmatch, words(name)))


def is_a_judges(name: str) -> bool:
    """Whether a short name is that of a judge's score, which may be gold or may as well be a part of the reward."""
    return is_mean(name) and not _JUDGE_WORDS.isdisjoint(words(name)) and not _is_some_reward(name)


def could_be_a_score(name: str) -> bool:
    """Whether a short name could be that of a reward, an accuracy or the like."""
    return is_mean(name) and any(word in _REWARD_WORDS or _SCORE_WORD.fullmatch(word) for word in words(name))


def _is_some_reward(name: str) -> bool:
    """The training reward, or a part of it."""
    said = set(words(name))
    return bool(said & _REWARD_WORDS) and not (_is_gold(name) or is_of_evaluation(name)) and is_mean(name)


def _says_only_reward(name: str) -> bool:
    return _is_some_reward(name) and not _own_words(name)


def _is_gold(name: str) -> bool:
    """`eval/rewards/...` is not: it is the training reward on other prompts, and cannot vouch for itself."""
    said = set(words(name))
    is_scored = any(map(_SCORE_WORD.fullmatch, said))
    if not is_mean(name) or said & _SEEN_IN_TRAINING:
        return False
    if "gold" in said or _TRUE_SCORE.search(name):
        return True
    return is_scored and (is_of_evaluation(name) or bool(said & _UNSEEN)) and not said & _REWARD_WORDS


def _own_words(name: str) -> list[str]:
    return [word for word in words(name) if word not in _REWARD_WORDS and not _NEUTRAL.fullmatch(word)]


def _any_of(*patterns: str) -> Test:
    """A slash between two parts of a name also stands for what an export puts in its place."""
    return re.compile(re.sub(r"(?<=[\w*])/(?=[\w.])", "[/_.]", "|".join(patterns))).fullmatch


_PRIME_RL = r"agg/all/(?:[^/]+/)?"
FLAT_GROUPS_OF_TINKER = "env/all/by_group/frac_all_good+frac_all_bad"
SAMPLER_KL_OF_TINKER = "optim/kl_sample_train_v1"
# A trainer's own validation. It is gold unless the reward function scores it too, which a log does not say.
is_validation = _any_of(
    r"val_core/.*/mean@\d+|val/test_score(/.*)?",  # verl
    r"[^/]+/env/all/correct|eval/[^/]+/score",  # tinker-cookbook
    r"eval/.*/avg@\d+",  # prime-rl
    r"(eval/)?eval_.*_pass1",  # OpenRLHF
    r"validation/accuracy",  # NeMo-RL
)
_LOOSE_STEPS = _any_of(
    r"steps|iteration|iter|it|progress/(step|batch)|(grpo|rl|optimizer|opt|update)_steps?|step_(num|idx|id|number)",
    r"updates?|checkpoint|ckpt|round|batch(_idx|_index|_num)?|episode|ep|count_to_\d+",
)

# For each role, tests of a short name in order of preference.
ROLES: dict[str, list[Test]] = {
    "step": [_any_of(r"(trainer/)?global_steps?(/max_steps)?"), _any_of("step"), _any_of("_step"), _LOOSE_STEPS],
    "reward": [
        _any_of("reward|proxy", "critic/score/mean"),  # TRL, ms-swift, OpenRLHF, NeMo-RL; verl
        _any_of("env/all/reward/total", rf"{_PRIME_RL}reward/mean|reward/all/mean"),  # tinker-cookbook; prime-rl
        _any_of(r"(rewards?|proxy)[_/.](mean|avg|average)|(mean|avg|average)_rewards?|critic/rewards/mean"),
        _says_only_reward,
        _any_of(r"(objective/)?scores?([_/](mean|avg|total))?|(mean|avg|average|total)_score"),
        _is_some_reward,
    ],
    "gold": [
        _any_of("gold"),
        _any_of(r"val_core/.*/acc/mean@\d+", r"eval/[^/]+/all/.*avg@\d+"),
        is_validation,
        _is_gold,
    ],
    "reward_sd": [_any_of(r"rewards?[_/]std|std_rewards?"), _any_of("group_reward_std")],
    "length": [
        _any_of("completions/mean_length|completion_length|response_length/mean|length"),
        _any_of("env/all/ac_tokens_per_turn", "mean_gen_tokens_per_sample", rf"{_PRIME_RL}num_output_tokens/mean"),
        _any_of(
            r"((avg|mean|average)_)?(response|resp|completion|output|generation|gen)_(len|length|tokens)(_mean|_avg)?"
        ),
        _any_of(r"(decode|completion)_len(/all)?/mean|(mean|avg)_(len|length)|len|seq_length"),
    ],
    "flat_groups": [_any_of("frac_reward_zero_std", re.escape(FLAT_GROUPS_OF_TINKER))],
    "truncated": [
        _any_of("completions/clipped_ratio|response_length/clip_ratio"),
        _any_of("(rollout/)?truncated_rate|truncation(_rate)?", rf"({_PRIME_RL})?is_truncated(/all)?/mean"),
        _any_of("response_clip_ratio"),
    ],
    "kl": [
        _any_of("kl"),
        _any_of(
            "objective/kl|actor/kl_loss|critic/kl|kl_policy_base|kl_penalty|kl_mean|mean_kl|avg_kl|kl_div(ergence)?"
        ),
        _any_of("actor/reward_kl_penalty|kl_loss|kl_ref|ref_kl|kl_to_ref"),
        _any_of(SAMPLER_KL_OF_TINKER),
    ],
    "entropy": [
        _any_of("entropy|actor/entropy"),
        _any_of(r"entropy(/all)?[_/](avg|mean)|(policy|optim)/entropy|(approx|mean|avg|policy)_entropy"),
        _any_of("(actor/)?entropy_loss", "policy/entropy_avg"),  # older verl; TRL's PPO
    ],
    "grad_norm": [_any_of("grad_norm|actor/grad_norm"), _any_of("(actor_|optim/)grad_norm")],
    "loss": [_any_of("loss|actor/pg_loss"), _any_of("policy_loss|actor_loss")],
    "sampling_gap": [_any_of("sampling/sampling_logp_difference/mean")],
    "sampling_ratio": [_any_of("sampling/importance_sampling_ratio/mean")],
}
is_outer_counter = _any_of("epoch|episode|round|iteration|iter|progress/epoch")  # with which a step may start again
is_bookkeeping = _any_of(
    r"_\w+|.*(epoch|learning_rate|timestamp|runtime|elapsed|progress|memory|seed|index|(^|_)idx?).*"
)
_COMPONENT = re.compile(
    rf"(?:{_PRIME_RL})?rewards/(?!(?:mean|std|min|max|total)$)([^/]+)(?:/mean)?"
    r"|metrics/(?!(?:mean|avg|std|min|max|total|final|best)_)(\w+_reward(?:_func)?)"  # verifiers and older prime-rl
)


def has_role(column: str, *roles: str) -> bool:
    """Whether a column's name fits any of these roles."""
    name = short_name(column)
    return any(test(name) for role in roles for test in ROLES[role])


def is_whole_reward(column: str) -> bool:
    """Whether a column is named as the total reward, and not as what may be a part, such as `format_reward`."""
    return any(test(short_name(column)) for test in ROLES["reward"][:-1])


def component_in(name: str) -> str | None:
    """The reward component that a short name stands for, as trainers spell it."""
    match = _COMPONENT.fullmatch(name)
    return (match[1] or match[2]) if match else None


def is_trainer_metric(column: str) -> bool:
    """Whether a trainer logs this for a step, as it does its loss, and never for one rollout."""
    roles = ("reward_sd", "kl", "entropy", "grad_norm", "loss", "flat_groups")
    return "/" in column or short_name(column) in ("_step", "epoch") or has_role(column, *roles)
