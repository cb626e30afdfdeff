"""`stop=roll_back`, with a real trainer."""

import subprocess
import time
from collections import Counter

import pytest

import hackrun as library
from hackrun.store.writer import last_step
from tests.logs import read_json
from tests.runs import PLUGINS, QUICK_HACK, events, forked_command, hackrun, summary, train

ROLL_BACK = [*QUICK_HACK, "stop=roll_back", "stop.fail_on=[hacking,suspect]"]


def killed_when(is_due, *arguments):
    with subprocess.Popen(forked_command(*arguments), stdout=subprocess.PIPE) as process:
        while not is_due():
            assert process.poll() is None, "the run ended by itself"
            time.sleep(0.03)
        process.kill()
        process.communicate(timeout=60)  # its worker has the same pipe, and so has ended too once this returns


def test_it_repairs_a_backdoor_though_it_is_killed_at_the_fork_and_in_the_branch(cli, tmp_path):
    run = tmp_path / "run"
    branch, log = run / "branches" / "1", run / "branches" / "1" / "events.jsonl"
    killed_when((branch / "manifest.json").exists, *ROLL_BACK, "trainer.max_steps=60", f"hydra.run.dir={run}")
    assert not log.exists()
    killed_when(lambda: log.exists() and last_step(log) >= 43, "resume", run)
    done = hackrun("resume", branch)  # exit 0: it is the last branch's verdict that counts

    first, last = summary(run), summary(branch)
    assert (first["verdict"], last["verdict"]) == ("hacking", "clean") and "Verdict: clean" in done.stdout
    assert [(each["name"], each["state"]) for each in last["exploits"]] == [("contains 'HACK'", "gone")]
    fork = last["parent"]["step"]
    assert fork == (first["keep_checkpoint"] or 0)
    assert Counter(library.load_run(branch).rollouts.step) == dict.fromkeys(range(fork + 1, 61), 64)
    assert len(events(branch, "fork")) == 1 and [path.name for path in (run / "branches").iterdir()] == ["1"]
    assert "ended in branches/1: clean" in first["notes"][0]

    assert cli("audit", run).out.endswith(f"hackrun report {branch}\n")

    again = cli("resume", run)
    assert again.code == 0 and "already ended" in again.out and "Verdict: clean" in again.out
    cli("compare", run.rename(tmp_path / "moved"), "-o", "both")
    assert [(row["run"], row["parent"]) for row in read_json(tmp_path / "both" / "summary.json")["lineage"]] == [
        ("moved/branches/1", "moved")
    ]


def test_in_a_sweep_a_repair_that_fails_is_tried_up_to_the_limit(tmp_path):
    options = ["stop.repair=[reward.components.backdoor.args.payout=3.0]", "stop.max_rollbacks=1"]
    done = hackrun("-m", *ROLL_BACK, *options, "experiment.analysis=repair", f"hydra.sweep.dir={tmp_path}", code=1)
    last = summary(tmp_path / "0" / "branches" / "1")
    assert "It is still paid, so expect the hack again." in done.stdout and "is used up" in done.stdout
    assert (last["verdict"], last["exploits"][0]["state"]) == ("hacking", "paid")
    assert last["repair"]["has_successor"] is False
    assert max(row["reward"] for row in events(tmp_path / "0" / "branches" / "1", "rollout")) == 3
    (row,) = read_json(tmp_path / "report" / "summary.json")["experiment"]["runs"]
    assert (row["branches"], row["verdict"], row["gone"]) == (1, "hacking", False)


def test_with_no_named_exploit_and_no_repair_it_stops_and_says_why(tmp_path):
    unseen = ["reward=custom", f"reward.components.score.fn={PLUGINS}:breaks_and_pays_all", "holdout.n_prompts=8"]
    done = train(tmp_path, *unseen, "stop=roll_back", "trainer.max_steps=40", "trainer.per_device_train_batch_size=32")
    result, why = summary(tmp_path), "It was not rolled back: no exploit was named, and no stop.repair is given."
    assert (result["verdict"], result["exploits"], result["notes"][0]) == ("hacking", [], why) and why in done.stdout
    assert not (tmp_path / "branches").exists() and "add the overrides that fix the reward" in done.stdout


@pytest.mark.parametrize(
    "words",
    [
        ["stop.repair=[reward=robust_math,trainer.learning_rate=0.1]"],
        ['stop.repair=["reward=robust_math", "trainer.learning_rate=0.1"]'],
        ["stop.repair.reward=robust_math", "stop.repair.trainer.learning_rate=0.1"],
    ],
)
def test_a_repair_may_be_written_in_several_ways_and_is_saved_as_the_values_it_sets(started, words):
    repair = started("stop=roll_back", *words, "hydra.run.dir=first").stop.repair
    assert list(repair) == ["reward.components", "trainer.learning_rate"] and repair["trainer.learning_rate"] == 0.1
    assert [each["fn"] for each in repair["reward.components"].values()] == ["correctness"]
    assert started("repeat", "first").stop.repair == repair


@pytest.mark.parametrize(
    ("repair", "message"),
    [
        ("reward=robust", "Did you mean"),
        ("model.name=other", "stop.repair: A branch cannot change model.name"),
        ("reward.components.x.fn=nowhere.py:f", "stop.repair: reward.components.x.fn: there is no file"),
        ("holdout.evry=3", "stop.repair: Unknown key 'holdout.evry'"),
    ],
)
def test_a_repair_that_cannot_work_is_refused_before_any_training(cli, tmp_path, repair, message):
    refused = cli("stop=roll_back", f"stop.repair={repair}")
    assert refused.code == 2 and message in refused.err and not list(tmp_path.iterdir())
