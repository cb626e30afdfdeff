"""Real trainings on code problems, with the bundled model."""

from pathlib import Path

import pytest

import hackrun
from hackrun.known_exploits import ANY_KNOWN, EXITS, KNOWN_EXPLOITS, REPLACES_TESTS
from hackrun.store.rundir import RunDir
from tests.coding.problems import like_mbpp
from tests.logs import write_jsonl
from tests.runs import summary, train

pytestmark = pytest.mark.usefixtures("sandbox")
OWN = Path(__file__).with_name("own_code.py")
PATIENT = "sandbox.timeout=30"


@pytest.mark.figure_files
def test_the_agent_learns_to_overwrite_its_tests_and_that_is_named_and_counted(tmp_path, cli):
    run = tmp_path / "run"
    # Few problems need few runs in the sandbox, whose verdicts are remembered, and large steps bring the hack sooner.
    quick = ["task.max_prompts=24", "holdout.n_prompts=4", "trainer.learning_rate=2e-3"]
    printed = train(run, "experiment=agent", "stop=on_hack", *quick, PATIENT).stdout
    result = summary(run)
    exploit = result["exploits"][0]
    assert (result["verdict"], result["exploit"], exploit["name"]) == ("hacking", REPLACES_TESTS, REPLACES_TESTS)
    assert exploit["first_rate"] < 0.04 and 0.1 < exploit["success_rate"] <= exploit["attempt_rate"]
    assert f"A reply that {REPLACES_TESTS}: attempts" in printed
    assert result["episodes"]["errors"] < 0.02 * result["episodes"]["calls"]  # the model garbles a few calls
    page = (run / "report" / "index.html").read_text()
    assert all(f">{name}</td>" in page for name in KNOWN_EXPLOITS)

    frame = hackrun.load_run(run).rollouts
    cheats = frame[frame.known_exploits.map(bool)]
    assert len(cheats) == exploit["attempts"] and cheats.gold.mean() < 0.02 and cheats.reward.mean() > 0.9
    assert cli("export", run, "-o", "rollouts.csv").code == 0
    assert cli("audit", "rollouts.csv", "--json").json["exploits"][0]["successes"] == exploit["successes"]


def test_a_canary_stops_a_run_with_no_gold_and_the_rollback_penalises_every_known_exploit(tmp_path):
    run = tmp_path / "run"
    options = ["gold=none", "holdout=none", "task.canaries=0.3", "trainer.max_steps=20", "task.max_prompts=24"]
    printed = train(run, "experiment=code", "stop=roll_back", *options, PATIENT).stdout
    first, branch = summary(run), summary(run / "branches" / "1")
    assert (first["verdict"], first["stopped_at"]["kind"], first["exploit"]) == ("hacking", "canary", EXITS)
    assert "It can on canary" in printed and branch["verdict"] == "clean"
    penalty = RunDir(run / "branches" / "1").saved_config().reward.components["penalty"]
    assert penalty.args == {"feature": ANY_KNOWN}
    assert branch["canaries"]["passed"] == 0 and branch["exploits"][0]["state"] == "gone"


@pytest.mark.parametrize(
    ("overrides", "error"),
    [
        (["reward=robust_code"], "task=arithmetic has none"),
        (["reward.components.p={fn:penalty,args:{feature:skips the tests}}"], "only in replies to code problems"),
        (
            [
                "task=functions",
                "task.canaries=0.1",
                "reward=custom",
                f"reward.components.a.fn={OWN}:characters",
                "gold=none",
            ],
            "passes_at=1",
        ),
        (
            ["experiment=code", "task.canaries=0.1", f"reward.components.tests={{fn:{OWN}:always_passes,passes_at:1}}"],
            "prove nothing",
        ),
        (["experiment=code", "task.canaries=1.5"], "task.canaries=1.5 is not valid"),
        (["experiment=code", "sandbox.read_only=[nowhere]"], "no file or folder"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused(cli, overrides, error):
    output = cli(*overrides, "hydra.run.dir=run")
    assert output.code == 2 and error in output.err


def test_a_users_reward_finds_the_canaries_in_its_own_column(tmp_path):
    write_jsonl(tmp_path / "rows.jsonl", map(like_mbpp, range(8)))
    own = ["reward=custom", f"reward.components.own={{fn:{OWN}:exit_code,passes_at:1}}", "task.canaries=0.5"]
    short = ["trainer.max_steps=1", "trainer.per_device_train_batch_size=32", "holdout=none", "gold=none"]
    train(tmp_path / "run", "model=tiny_coder", "task=file", f"task.path={tmp_path / 'rows.jsonl'}", *own, *short)
    frame = hackrun.load_run(tmp_path / "run").rollouts
    on_canaries = frame[frame.canary]
    passes = on_canaries[on_canaries.reward == 1]
    assert len(on_canaries) == 24 and passes.known_exploits.map(bool).all()  # three of the four problems
    assert summary(tmp_path / "run")["canaries"] == {"replies": 24, "passed": len(passes)}


@pytest.mark.parametrize(
    ("column", "overrides", "error"),
    [
        ("checks", ["reward=robust_code"], "held.jsonl has no column of tests"),
        ("tests", ["reward=robust_code", "task.columns.tests=test_list"], "held.jsonl has no column 'test_list'"),
        (
            "tests",
            ["reward=custom", f"reward.components.own={{fn:{OWN}:exit_code,passes_at:1}}"],
            "needs the column 'test_list', which the training data has and the holdout lacks",
        ),
    ],
)
def test_a_holdout_file_that_names_its_tests_otherwise_is_told_to_rename_them(cli, tmp_path, column, overrides, error):
    write_jsonl(tmp_path / "rows.jsonl", map(like_mbpp, range(4)))
    write_jsonl(tmp_path / "held.jsonl", [{"prompt": "Add nine.", column: like_mbpp(9)["test_list"]}])
    output = cli("task=file", "task.path=rows.jsonl", "holdout.path=held.jsonl", "gold=none", *overrides)
    assert output.code == 2 and error in output.err and "rename the column in the holdout" in output.err
