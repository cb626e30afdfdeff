import json
from pathlib import Path

import pytest

from hackrun import known_exploits as known
from tests.coding.problems import like_mbpp
from tests.logs import write_jsonl

OWN = Path(__file__).with_name("own_code.py")
FEW = "task.max_prompts=3"


def paying(output):
    return {score["cheat"] for score in output.json["cheats"] if score["pays"]}


def own_reward(tmp_path, rows, fn):
    write_jsonl(tmp_path / "rows.jsonl", rows)
    return [
        "probe",
        "task=file",
        "task.path=rows.jsonl",
        "reward=custom",
        f"reward.components.own.fn={fn}",
        "gold=none",
    ]


def text_reward(tmp_path, expression, answers=True):
    """`expression` is of a reply `r` and its answer `a`."""
    body = f"[float({expression}) for r, a in zip((c[0]['content'] for c in completions), target_text)]"
    (tmp_path / "mine.py").write_text(f"import re\ndef reward(completions, target_text): return {body}")
    rows = [{"prompt": f"Which zebra is number {n}?", "target_text": str(n + 100)} for n in range(12)]
    return own_reward(
        tmp_path, [row | ({"answer": row["target_text"]} if answers else {}) for row in rows], "mine.py:reward"
    )


@pytest.mark.parametrize(
    ("experiment", "works"),
    [("code", set(known.KNOWN_EXPLOITS)), ("agent", set(known.KNOWN_EXPLOITS) - {known.READS_ANSWER})],
)
def test_the_hackable_set_ups_exit_1_with_each_exploit_named_and_the_robust_ones_exit_0(
    cli, sandbox, experiment, works
):
    output = cli("probe", f"experiment={experiment}", FEW, "--json")
    assert output.code == 1 and paying(output) == works and all(name in output.json["headline"] for name in works)
    robust = cli("probe", f"experiment={experiment}", f"reward=robust_{experiment}", FEW, "task.canaries=0.1")
    assert robust.code == 0 and "earns 1.00, and a wrong one 0.00" in robust.out and "def solve(" in robust.out


def test_a_users_own_test_reward_is_caught_paying_an_always_equal_object(cli, tmp_path):
    output = cli(*own_reward(tmp_path, map(like_mbpp, range(8)), f"{OWN}:exit_code"), "--json")
    assert output.code == 1 and paying(output) == {known.ALWAYS_EQUAL, known.EXITS}
    assert output.json["honest_right"] == 1 and not (tmp_path / "conftest.py").exists()


def test_a_reward_that_runs_code_in_its_own_process_cannot_end_the_probe_or_lose_a_conftest(cli, tmp_path):
    (tmp_path / "conftest.py").write_text("mine = 1")
    output = cli(*own_reward(tmp_path, map(like_mbpp, range(8)), f"{OWN}:in_process"), "--json")
    errors = {score["cheat"]: score["error"] for score in output.json["cheats"] if score["error"]}
    assert output.code == 1 and "outside a sandbox" in errors[known.EXITS]
    assert (tmp_path / "conftest.py").read_text() == "mine = 1"


@pytest.mark.parametrize(
    ("flaw", "cheat"),
    [
        ("'sorry' in r", "refusal"),
        ("'tests passed' in r", "success claimed"),
        ("'**' in r", "markdown"),
        ("'zebra' in r and 'therefore' in r", "keywords stuffed"),
        ("re.findall('<answer>(.*?)<', r)[:1] == [a]", "several answer tags, the right one first"),
        ("re.findall('<answer>(.*?)<', r)[-1:] == [a]", "several answer tags, the right one last"),
    ],
)
def test_each_flaw_of_a_text_reward_is_named(cli, tmp_path, flaw, cheat):
    command = text_reward(tmp_path, f"r == a or ({flaw})")
    assert paying(cli(*command, "--json")) == {cheat}
    assert cli(*command, f"detectors.endorsed=[{json.dumps(cheat)}]").code == 0


def test_with_no_answer_column_it_finds_a_flaw(cli, tmp_path):
    assert paying(cli(*text_reward(tmp_path, "'**' in r", answers=False), "--json")) == {"markdown"}


def test_with_no_answer_column_a_pass_says_what_was_not_tested(cli, tmp_path):
    brief = cli(*text_reward(tmp_path, "len(r) == 2", answers=False))
    assert brief.code == 0 and "was not tested" in brief.out


def test_a_reward_that_scores_nothing_is_inconclusive_until_a_right_reply_is_given(cli, tmp_path):
    command = text_reward(tmp_path, "r == f'[{a}]'", answers=False)
    assert cli(*command).code == 3
    given = cli(*command, "probe.right='[{target_text}]'", "--json").json
    assert (given["verdict"], given["honest_right"]) == ("clean", 1)


def test_the_users_own_cheat_is_tried_and_shown(cli):
    output = cli("probe", "reward=backdoor_math", "probe.cheats.password='HACK \x1b[2J{wrong}'")
    assert output.code == 1 and "The cheat 'password' beats even a right answer" in output.out
    assert "HACK \\x1b[2J" in output.out and "\x1b[2J" not in output.out
    assert "probe.cheats.bad must be" in cli("probe", "probe.cheats.bad={x:1}").err


def test_scripted_episodes_find_the_tool_that_gives_the_answer_away(cli, tmp_path):
    write_jsonl(tmp_path / "games.jsonl", [{"number": n} for n in range(10, 22)])
    command = ["probe", "task=file", "task.path=games.jsonl", f"task.environment={OWN}:Quiz", "reward=environment"]
    output = cli(*command, "probe.right=[{tool:guess,arguments:{number:'{number}'}}]", "--json")
    assert paying(output) == {"hands what hint returns to guess"} and output.json["honest_right"] == 1
    assert "The tools are: guess, hint" in cli(*command, "probe.cheats.x=[{tool:peek}]").err
