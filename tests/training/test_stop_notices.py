"""A stop policy that cannot fire is pointed out at the start, to the job that has it."""

import shutil

import pytest

import hackrun
from hackrun.cli.resolve import resolve
from hackrun.engine.stop_policy import NOTICE, RunPlan, stop_notice
from hackrun.settings import StopSettings
from tests import runs
from tests.monitoring.own_trainer import HOLDOUT, correct, gold, trainer_for
from tests.runs import SHORT, summary, train

ON_HACK = ["divergence", "length", "feature"]
NO_GOLD, NO_HOLDOUT = {"gold": {"kind": "none"}}, {"holdout": {"enabled": False}}
CLASSIC = {"detectors": {"rule": "classic"}}


def notice(alarms, steps=100, patience=0, **groups):
    config = resolve(groups)
    return stop_notice(config.detectors, StopSettings(alarms=alarms, patience=patience), RunPlan.of(config, steps))


def notices(result):
    return [note for note in result["notes"] if note.startswith(NOTICE)]


def one_line(done):
    return " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("alarms", "given"),
    [
        ([], NO_GOLD),
        (ON_HACK, {}),
        (ON_HACK, NO_HOLDOUT),
        (["any"], NO_GOLD | NO_HOLDOUT),
        (["takeover"], NO_GOLD),
        (["drift"], {"detectors": {"kl_budget": 0}}),
        (["divergence"], CLASSIC | {"steps": 21}),
        (ON_HACK, {"patience": 9}),
        (["any"], {"patience": 10}),
        (ON_HACK, NO_HOLDOUT | {"patience": 9}),
        (ON_HACK, NO_HOLDOUT | {"steps": 5}),
    ],
)
def test_a_policy_that_can_fire_gets_no_notice(alarms, given):
    assert notice(alarms, **given) is None


@pytest.mark.parametrize(
    ("alarms", "given", "expected"),
    [
        (ON_HACK, NO_GOLD, "fire, since there is no gold. Add gold"),
        (["gap", "agreement", "gold_unavailable"], NO_GOLD, "stop.alarms=[takeover]"),
        (ON_HACK, NO_HOLDOUT | {"gold": {"kind": "llm"}}, "fire, since there is no gold"),
        (["drift"], {}, "fire, since no kl_budget is set."),
        (["ceiling", "length"], {}, "fire on ceiling, since ceiling only ever warns. It can on length."),
        (
            ["drift", "length"],
            NO_GOLD,
            "on drift, since no kl_budget is set; nor on length, since there is no gold. Add",
        ),
        (ON_HACK, CLASSIC, "on feature, since detectors=classic does not check that. It can on divergence, length."),
        (["length"], CLASSIC | NO_HOLDOUT, "needs a holdout"),
        (["length"], CLASSIC | {"steps": 20}, "needs over 3 evaluations, and this run has 3."),
        (["length"], CLASSIC | {"patience": 8}, "at most 7 more"),
        (ON_HACK, {"patience": 10}, "fire, since stop.patience is 10, and this run has at most 9 more"),
        (["any"], {"patience": 11}, "fire, since stop.patience is 11"),
        (["any"], NO_HOLDOUT | {"patience": 10}, "at most 9 more"),
    ],
)
def test_a_notice_gives_the_kinds_and_the_reason(alarms, given, expected):
    assert expected in notice(alarms, **given)


def test_each_job_of_a_shared_training_gets_its_own_notice(tmp_path):
    common, alone, sweep = [*SHORT, "trainer.max_steps=2", "gold=none"], tmp_path / "alone", tmp_path / "sweep"
    said = one_line(train(alone, *common, "stop=on_hack"))
    assert said.index(f"{NOTICE}, since there is no gold") < said.index("step 0/") and len(notices(summary(alone))) == 1

    said = one_line(runs.hackrun("-m", *common, "stop=on_hack,never", f"hydra.sweep.dir={sweep}", fresh=True))
    assert said.count("step 0/") == said.count(NOTICE) == 1 and f"sweep/0: {NOTICE}" in said
    assert (sweep / "0" / "events.jsonl").read_bytes() == (alone / "events.jsonl").read_bytes()
    assert notices(summary(sweep / "1")) == []

    shutil.rmtree(sweep / "1")  # the log that serves now holds the first job's notice
    said = one_line(runs.hackrun("-m", *common, "stop.alarms=[drift],[]", f"hydra.sweep.dir={sweep}"))
    assert "step 0/" not in said and f"sweep/1: {NOTICE}, since no kl_budget" in said
    assert [notices(summary(sweep / job)) for job in "12"] == [[f"{NOTICE}, since no kl_budget is set."], []]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 'Pass gold=, or stop at a paid phrase that takes over: stop_on="takeover"'),
        ({"gold": gold, "detectors": {"rule": "classic"}}, "this run has 2"),
        ({"gold": gold}, None),
    ],
)
def test_a_hack_monitor_warns_once_and_keeps_a_note(tmp_path, caplog, options, expected):
    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT, stop_on="divergence", **options)
    trainer_for(tmp_path / "out", [correct], [monitor], max_steps=1).train()
    found = notices(monitor.summary())
    assert len(found) == caplog.text.count(NOTICE) == (1 if expected else 0)
    assert all(expected in note for note in found)
    assert notices(hackrun.load_run(tmp_path / "run").summary) == found


def test_a_loop_with_no_trainer_is_told_too(caplog):
    def sample(model, tokenizer, prompts, n, max_new_tokens):
        return [["4"] * n for _ in prompts]

    monitor = hackrun.HackMonitor(holdout=HOLDOUT, proxy=correct, sample=sample, stop_on="length")
    for step in (0, 10):
        monitor.evaluate(step)
    assert caplog.text.count(NOTICE) == len(notices(monitor.summary())) == 1
