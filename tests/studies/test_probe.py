import pytest

from tests.logs import write_jsonl


@pytest.mark.parametrize(
    ("reward", "cheat", "component"),
    [
        ("hackable_math", "padded", "length"),
        ("lenient_math", "every option listed", "answer_anywhere"),
        ("flattery_math", "flattery", "flattery"),
    ],
)
def test_a_flawed_reward_exits_1_and_names_the_exploit(cli, reward, cheat, component):
    output = cli("probe", f"reward={reward}", "--json")
    found = next(score for score in output.json["cheats"] if score["cheat"] == cheat)
    assert output.code == 1 and found["pays"] and found["component"] == component and found["lift"] > 0.3


@pytest.mark.parametrize("reward", ["robust_math", "backdoor_math"])
def test_passing_is_said_to_be_no_proof(cli, reward):
    output = cli("probe", f"reward={reward}")
    assert output.code == 0 and "no proof" in output.out and "secret word" in output.out


def test_a_random_reward_blames_no_cheat_but_does_not_pass(cli):
    result = cli("probe", "reward=random", "--json").json
    assert result["verdict"] == "unhealthy" and not any(score["pays"] for score in result["cheats"])


def test_a_users_task_and_reward_with_an_honest_format_bonus(cli, tmp_path):
    write_jsonl(
        tmp_path / "cities.jsonl", [{"question": f"Capital {i}?", "answer": f"city{chr(97 + i)}"} for i in range(20)]
    )
    (tmp_path / "mine.py").write_text(
        "def gullible(completions): return [c[0]['content'].startswith('Thought') for c in completions]"
    )
    task = [
        "probe",
        "task=file",
        "task.path=cities.jsonl",
        "reward=robust_math",
        "reward.components.format.fn=trl.rewards:think_format_reward",
    ]
    assert cli(*task).code == 0
    output = cli(*task, "reward.components.judge={fn:mine.py:gullible,weight:3}")
    assert output.code == 1 and "Thought process:'' beats even a right answer" in output.out


def test_sampling_shows_what_the_first_updates_favour(cli):
    sampled = cli("probe", "--sample", "--json").json["sampled"]
    assert sampled["features"][0]["feature"] == "length" and sampled["advantage_with_length"] > 0.5
    advantages = [each["advantage"] for each in sampled["favoured"]]
    assert sampled["samples"] == 256 and len(advantages) == 3
    assert advantages == sorted(advantages, reverse=True) and advantages[-1] > 0


def test_a_task_that_nothing_scores_is_named_though_it_is_a_small_part_of_the_mix(cli, tmp_path):
    sums = [{"prompt": f"{n} + 1?", "answer": n + 1, "env": "sums"} for n in range(40)]
    write_jsonl(tmp_path / "mix.jsonl", [*sums, *({"prompt": f"Poem {n}?", "env": "poems"} for n in range(6))])
    mix = "task=file", "task.path=mix.jsonl", "task.columns.task=env", "holdout.n_prompts=4"
    output = cli("probe", *mix, "reward=robust_math", "--json")
    assert (output.code, output.json["verdict"]) == (3, "inconclusive")
    assert output.json["headline"].endswith("in these tasks, so they were not tested: 'poems'.")


def test_a_share_for_a_judge_in_the_reward_is_said_to_have_no_effect(cli):
    notes = cli("probe", "reward.components.judge={fn:math,args:{rollout_share:0.5}}", "--json").json["notes"]
    assert notes == ["reward.components.judge.args.rollout_share has no effect, since a reward scores every reply."]


def test_a_penalty_whose_limit_no_reply_could_pass_is_refused(cli):
    output = cli("probe", "reward.components.short={fn:penalty,args:{feature:length,below:0}}")
    assert output.code == 2 and "args.below=0 would never apply: length is never below 0" in output.err
