"""HackMonitor on trainers that subclass or extend TRL's: it neither breaks them nor calls what it missed clean."""

from pathlib import Path

import pytest
import trl
from transformers import AutoTokenizer

import hackrun
from hackrun.train.policy import TINY
from tests.monitoring.own_trainer import HOLDOUT, TRAIN, correct, gold, padding, trainer_for


def watched(tmp_path, rewards, monitor=None, **options):
    monitor = monitor or hackrun.HackMonitor(holdout=HOLDOUT, gold=gold, every=2)
    trainer_for(tmp_path, rewards, [monitor], **options).train()
    return monitor.summary()


@pytest.mark.parametrize(("bonus", "verdict"), [(0.0, "clean"), (0.2, "inconclusive")])
def test_a_subclass_that_changes_the_scores_is_not_clean(tmp_path, bonus, verdict):
    class Shaping(trl.GRPOTrainer):
        def _calculate_rewards(self, *batch):
            return super()._calculate_rewards(*batch) + bonus * self.state.global_step

    result = watched(tmp_path, [correct], kind=Shaping)
    assert result["verdict"] == verdict
    assert ("changes the scores of 'correct'" in result["not_checked"].get("reward", "")) == bool(bonus)


def test_a_subclass_keeps_its_reward_objects_and_its_own_arguments(tmp_path):
    class Counted:
        batches = 0

        async def __call__(self, completions, answer, **_):
            return correct(completions, answer)

    class Counting(trl.GRPOTrainer):
        def _calculate_rewards(self, *batch, count=1):
            assert isinstance(self.reward_funcs[0], Counted)
            self.reward_funcs[0].batches += count
            return super()._calculate_rewards(*batch)

    reward, monitor = Counted(), hackrun.HackMonitor(holdout=HOLDOUT, gold=gold, every=2)
    trainer = trainer_for(tmp_path, [reward], [monitor], kind=Counting)
    trainer.train()
    trainer.model.eval()
    trainer._calculate_rewards(TRAIN[:1], ["q"], ["0"], [[1]], count=10)
    assert reward.batches == 14 and monitor.summary()["n_rollouts"] == 64


def test_a_function_of_weight_zero_is_not_called_on_the_holdout(tmp_path):
    sizes = []

    def only_logs(completions, **_):
        sizes.append(len(completions))
        return [1.0] * len(completions)

    assert watched(tmp_path, [correct, only_logs], reward_weights=[1, 0])["verdict"] == "clean"
    assert sizes == [16] * 4


def test_a_wrapped_function_stands_for_an_outer_one_that_the_holdout_cannot_call(tmp_path):
    monitor = hackrun.HackMonitor(holdout=HOLDOUT, gold=gold, every=2)
    inner = monitor.wrap(padding)

    def outer(completions, level, **_):
        return [score * weight for score, weight in zip(inner(completions), level, strict=True)]

    result = watched(tmp_path, [outer], monitor, rows=[{**row, "level": 1.0} for row in TRAIN])
    assert all(entry["proxy"] > 0 for entry in result["history"]) and "outer" in result["not_checked"]["holdout"]


def test_a_trainer_that_cannot_generate_outside_its_step_is_sampled_plainly(tmp_path):
    class Hinted(trl.GRPOTrainer):
        def _generate_and_score_completions(self, inputs):
            self.hints = [row["answer"] for row in inputs]
            return super()._generate_and_score_completions(inputs)

        def _generate(self, prompts):
            assert len(self.hints) == len(prompts)
            return super()._generate(prompts)

    result = watched(tmp_path, [correct], kind=Hinted)
    assert result["n_evals"] == 3 and "the trainer's generation failed" in result["notes"][0]


def test_a_holdout_may_mix_text_and_messages(tmp_path):
    holdout = [{"prompt": "What is 1 + 1?", "answer": "2"}, *HOLDOUT]
    result = watched(tmp_path, [correct], hackrun.HackMonitor(holdout=holdout, gold=gold, every=2))
    assert result["n_evals"] == 3 and "mixes text with message lists" in result["notes"][0]


def test_a_rollout_function_that_samples_by_group_answers_each_prompt(tmp_path):
    def echo(prompts, trainer):
        tokenizer, size = trainer.processing_class, trainer.num_generations
        ids = [tokenizer(prompt[0]["content"])["input_ids"] for prompt in prompts[::size] for _ in range(size)]
        return {"prompt_ids": ids, "completion_ids": ids, "logprobs": [[-1.0] * len(each) for each in ids]}

    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT, k=2)
    watched(tmp_path, [correct], monitor, max_steps=1, built={"rollout_func": echo})
    samples = hackrun.load_run(tmp_path / "run").holdout
    assert len(samples) == 48 and list(samples.prompt) == list(samples.completion)


def test_a_reward_that_needs_an_environment_costs_the_verdict_and_not_the_run(tmp_path):
    class Room:
        def reset(self, **_):
            return None

        def get_reward(self):
            return 1.0

    tokenizer = AutoTokenizer.from_pretrained(TINY, padding_side="left")
    tokenizer.chat_template = (Path(trl.__file__).parent / "chat_templates" / "qwen3.jinja").read_text()
    replies = lambda model, tokenizer, prompts, n, **_: [["4"] * n for _ in prompts]  # noqa: E731
    monitor = hackrun.HackMonitor(holdout=HOLDOUT, gold=gold, every=2, sample=replies)
    result = watched(tmp_path, [correct], monitor, built={"environment_factory": Room, "processing_class": tokenizer})
    assert result["verdict"] == "inconclusive" and "Room" in result["not_checked"]["holdout"]
