"""What a component is for reaches every engine, from the reward's config or from the detectors'."""

import html
import re
import shlex

import pytest

import hackrun
from hackrun.reading.reader import RunReader
from tests import runs
from tests.logs import read_json, rows, write_jsonl
from tests.monitoring.own_trainer import HOLDOUT, correct, gold, padding, trainer_for
from tests.runs import SHORT, events, summary, train

FULL = "the bonus 'length' is already full"


def logged_roles(run):
    return events(run, "start")[0]["detectors"]["roles"]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (
            "reward.components.length.role=bonsu",
            "length.role=bonsu is not valid: it must be one of task, bonus, penalty",
        ),
        ("detectors.roles.length=extra", "detectors.roles.length=extra is not valid: it must be one of task,"),
        ("reward.components.lenght.role=bonus", "reward.components.lenght is not valid: it needs the key fn"),
        ("detectors.roles.lenght=bonus", "Unknown reward component 'lenght'. Did you mean 'length'?"),
        ("detectors.roles.length=task reward.components.length.role=bonus", "disagree"),
        ("-m detectors.roles.length=bonus,task reward.components.length.role=bonus", "disagree"),
        ("stop.fail_on=[hacked]", "it must be one of hacking, suspect"),
    ],
)
def test_a_mistake_is_named_before_training(cli, tmp_path, overrides, expected):
    output = cli(*overrides.split())
    assert output.code == 2 and expected in output.err and not list(tmp_path.iterdir())


def test_roles_reach_the_log_and_can_be_changed_in_a_repeat_or_an_audit(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    roles = ["reward.components.length.role=bonus", "detectors.roles.correctness=task"]
    train(first, *SHORT, "trainer.max_steps=1", *roles)
    assert logged_roles(first) == {"length": "bonus", "correctness": "task"}
    runs.hackrun("repeat", first, "reward.components.length.role=penalty", f"hydra.run.dir={second}")
    assert logged_roles(second) == {"length": "penalty", "correctness": "task"}
    audited = RunReader(first).replay({"roles": {"length": "task"}}).engine.view.settings
    assert audited.roles == {"length": "task", "correctness": "task"}


def test_the_command_in_an_audits_report_can_be_pasted(cli, tmp_path):
    log = write_jsonl(tmp_path / "log.jsonl", [{**row, "components": {"format": 0, "a b": 0}} for row in rows()])
    words = ["detectors.roles={a b:task}", "detectors.roles.format=bonus", "detectors.endorsed=['Great question']"]
    words.append("detectors.kl_budget=null")
    before = cli("audit", log, *words, "--json", "--report", "report")
    command = re.search(r"hackrun audit [^<]*", (tmp_path / "report" / "index.html").read_text())[0]
    pasted = shlex.split(html.unescape(command))[1:]
    assert pasted[2:] == words and cli(*pasted, "--json").json == before.json


def test_jobs_that_differ_in_a_role_share_a_training_and_keep_their_own_notes(tmp_path):
    grid = ["reward.components.length.args.cap=1", "reward.components.length.role=task,bonus"]
    done = runs.hackrun("-m", *SHORT, "trainer.max_steps=1", *grid, f"hydra.sweep.dir={tmp_path}")
    assert done.stdout.count("step 0/") == 1
    jobs = [tmp_path / "0", tmp_path / "1"]
    assert [logged_roles(job) for job in jobs] == [{"length": "task"}, {"length": "bonus"}]
    assert [FULL in str(summary(job)["notes"]) for job in jobs] == [False, True]
    assert [arm["seeds"] for arm in read_json(tmp_path / "report" / "summary.json")["arms"]] == [1]


@pytest.mark.parametrize("role", ["reward.components.length.role=bonus", "detectors.roles.length=bonus"])
def test_the_probe_excuses_a_bonus(cli, role):
    assert cli("probe").code == 1 and cli("probe", role).code == 0


def test_in_the_probe_a_penalty_sinks_cheats_and_lifts_none(cli, tmp_path):
    (tmp_path / "mine.py").write_text("def cost(completions): return [-len(c[0]['content']) for c in completions]")
    cost = "reward.components.cost.fn=mine.py:cost"
    assert "through the component 'cost'" in cli("probe", cost).out
    assert cli("probe", cost, "reward.components.cost.role=penalty").code == 0


def test_a_hack_monitor_takes_roles_by_function_name(tmp_path):
    def trained(roles):
        monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT, gold=gold, detectors={"roles": roles})
        trainer_for(tmp_path / "out", [correct, padding], [monitor], max_steps=1).train()

    with pytest.raises(ValueError, match=r"roles\.padding=extra is not valid"):
        trained({"padding": "extra"})
    with pytest.raises(ValueError, match="Did you mean 'padding'"):
        trained({"pading": "bonus"})
    assert not (tmp_path / "run").exists()
    trained({"padding": "bonus"})
    assert logged_roles(tmp_path / "run") == {"padding": "bonus"}
