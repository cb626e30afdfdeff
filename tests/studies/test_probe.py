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
    assert sampled["samples"] == 256 and len(sampled["favoured"]) == 3
