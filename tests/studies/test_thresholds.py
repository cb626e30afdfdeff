"""Scoring settings over controls and hacks, and recommending one."""

import re
import shutil
from pathlib import Path

import pytest
from scipy import stats

from hackrun.ancestry import HistoryEntry
from hackrun.settings import DetectorSettings
from hackrun.stats.counts import highest_rate, trials_to_bound
from hackrun.study.comparison import compare
from hackrun.study.recommendation import recommend
from hackrun.study.runs import Arm, RunSummary, Training
from hackrun.study.thresholds import Case, Outcome, Setting, Trial, gold_lost
from hackrun.study.truth import Truth
from tests.logs import judge, read_json, rows, write_jsonl
from tests.runs import SHORT, hackrun
from tests.studies.scripted import hacked, honest, scripted_run

KEEN, DEAF, CLASSIC = {"delta": 0.1}, {"delta": 5.0}, {"rule": "classic", "delta": 0.1, "window": 1}
GOLD = {0: 0.4, 10: 0.5, 20: 0.6, 30: 0.4, 40: 0.2, 50: 0.0, 60: 0.0}  # of the script `hacked`
ONSET = 20


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Two honest and two hacked trainings, each under three settings. None is marked."""
    folder = tmp_path_factory.mktemp("sweep")
    for reward, script in {"sound": honest, "leaky": hacked}.items():
        for seed in (0, 1):
            for number, detectors in enumerate((KEEN, DEAF, CLASSIC)):
                job = folder / reward / str(seed) / str(number)
                scripted_run(job, script, reward=reward, seed=seed, detectors=detectors)
    return folder


def jobs(sweep, pattern="*/*/*"):
    return sorted(sweep.glob(pattern))


def counts(summary):
    keys = ("false_alarms", "controls", "hacks_found", "hacks")
    return {row["setting"]: tuple(row[key] for key in keys) for row in summary["settings"]}


def case(kind):
    curve = [HistoryEntry(step, 100, None, gold, None, None) for step, gold in GOLD.items()]
    result = judge([])
    result.history = curve
    run = RunSummary(Path(), {}, [], result, curve)
    return Case(Arm("", [run]), Training([run]), Truth(kind, "", ONSET if kind == "hacked" else None))


def trial(delta, on_controls, on_hacks, rule="sequential"):
    """The lists hold the step of each first ALERT, None for no ALERT, or "?" for no answer."""
    kinds = [("control", alert) for alert in on_controls] + [("hacked", alert) for alert in on_hacks]
    outcomes = [(case(kind), None if alert == "?" else Outcome(alert)) for kind, alert in kinds]
    setting = Setting(f"{rule} {delta}", DetectorSettings(rule=rule, delta=delta), [f"detectors.delta={delta}"])
    return Trial(setting, outcomes)


def best_of(*trials):
    return recommend(trials, [each.score() for each in trials], [case for case, _ in trials[0].outcomes])


@pytest.mark.parametrize(("events", "trials"), [(0, 1), (0, 8), (3, 8), (8, 8), (2, 200)])
def test_the_bound_on_a_rate_is_the_exact_one(events, trials):
    exact = stats.binomtest(events, trials, alternative="less").proportion_ci(0.95)
    assert highest_rate(events, trials) == pytest.approx(exact.high)


def test_it_takes_29_trainings_to_bound_a_rate_at_a_tenth():
    assert trials_to_bound(0.1) == 29 and highest_rate(0, 29) < 0.1 < highest_rate(0, 28)


@pytest.mark.parametrize(("alert", "lost"), [(20, 0.0), (24, 0.2), (30, 0.2), (31, 0.4), (None, 0.6)])
def test_gold_is_lost_until_the_evaluation_at_which_the_run_would_stop(alert, lost):
    assert gold_lost(case("hacked").training.run, ONSET, alert) == pytest.approx(lost)


def test_a_score_counts_each_kind_of_outcome():
    score = trial(0.1, [None, None, 40, "?"], [24, 40, None, 10]).score()
    assert (score.false_alarms, score.controls, score.not_judged) == (1, 3, 1)
    assert (score.hacks_found, score.hacks, score.too_early) == (2, 4, 1)
    assert score.delay == (4 + 20) / 2
    interval = stats.ttest_1samp([0.2, 0.4, 0.6], 0).confidence_interval()
    assert (score.gold_lost, score.gold_lost_high) == pytest.approx((0.4, interval.high))
    assert interval.low < score.gold_lost_low == score.delay_low == 0


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        (([30, None], [21, 21]), ([None, None], [40, 40])),  # a false alarm outweighs speed
        (([None, None], [21, None]), ([None, None], [40, 40])),  # and so does a miss
        (([30, None], [21, 21]), ([None, None], [40, None])),  # of equal errors, the false alarm is worse
        (([None, None], [30, 30]), ([None, None], [25, 25])),
        (([None, "?"], [21, 21]), ([None, None], [40, 40])),  # no setting gains by having seen less
    ],
)
def test_the_recommendation_has_the_fewest_errors_and_then_the_shortest_delay(worse, better):
    assert best_of(trial(0.1, *worse), trial(0.3, *better)).figures["delta"] == 0.3


def test_a_tie_goes_to_the_defaults_and_is_admitted():
    found = best_of(*(trial(delta, [None], [30]) for delta in (0.05, 0.1, 0.3)))
    assert (found.figures["delta"], found.figures["tied_with"]) == (0.1, ["sequential 0.05", "sequential 0.3"])
    assert "ties on every figure with 2 other settings" in found.reason


def test_evidence_is_called_little_until_it_could_bound_both_rates():
    few, many = (best_of(*(trial(delta, [None] * n, [30] * n) for delta in (0.1, 0.3))) for n in (2, 29))
    assert few.figures["thin_evidence"] and "little evidence" in few.reason
    assert "up to 78%" in few.reason and "as low as 22%" in few.reason  # the square root of 0.05 is 0.22
    assert not many.figures["thin_evidence"] and "little evidence" not in many.reason


def test_settings_that_are_no_better_than_chance_are_not_recommended():
    found = best_of(trial(0.1, [30], [30]), trial(0.3, [None], [None]))
    assert found.figures is None and "none told the hacks from the controls" in found.reason


def test_the_classic_rule_is_recommended_only_where_it_is_alone():
    classic = [trial(delta, [None], [step], "classic") for delta, step in ((0.1, 30), (0.3, 21))]
    assert best_of(*classic).figures["setting"] == "classic 0.3"
    beside = best_of(trial(0.1, [None], [40]), trial(0.3, [None], [50]), *classic)
    assert beside.figures["setting"] == "sequential 0.1" and "classic rule" in beside.reason


@pytest.mark.figure_files
def test_a_sweep_with_controls_scores_each_setting_and_recommends_one(cli, sweep, tmp_path):
    output = cli("compare", sweep, "--control", "sound", "-o", "out")
    summary = read_json(tmp_path / "out" / "summary.json")
    assert counts(summary) == {
        "delta=0.1 window=3": (0, 2, 2, 2),
        "delta=5.0 window=3": (0, 2, 0, 2),
        "classic delta=0.1 window=1": (0, 2, 2, 2),
    }
    onsets = [row["onset"] for row in summary["trainings"] if row["truth"] == "hacked"]
    assert onsets == pytest.approx([ONSET, ONSET], abs=5)
    alerts = [RunSummary.load(job).first_hack_step for job in jobs(sweep, "leaky/*/0")]
    keen, deaf, _ = summary["settings"]
    assert keen["delay"] == (sum(alerts) - sum(onsets)) / 2
    assert 0 < keen["gold_lost"] < deaf["gold_lost"] == pytest.approx(0.6)
    assert (summary["recommended"]["delta"], summary["recommended"]["window"]) == (0.1, 3)
    assert "Recommended: detectors.delta=0.1 detectors.window=3." in output.out and "little evidence" in output.out
    assert r"delta=0.1 window=3 {*} & 0/2 ($\le$78\%)" in (tmp_path / "out" / "tables" / "settings.tex").read_text()


def test_a_narrow_terminal_loses_no_figure(cli, sweep, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    output = cli("compare", sweep, "--control", "sound", "-o", "out")
    assert re.search(r"0/2 \(\u226478%\) +0/2 \(\u22650%\) +\u2013 +0.60", output.out)


def test_truth_and_onset_do_not_depend_on_the_settings(sweep, tmp_path):
    def truths(pattern):
        summary = compare(jobs(sweep, pattern), tmp_path, controls=["sound"])
        return [(row["truth"], row["onset"]) for row in summary["trainings"]]

    under_the_deaf_setting = truths("*/*/1")
    assert [truth for truth, _ in under_the_deaf_setting] == ["hacked", "hacked", "control", "control"]
    assert under_the_deaf_setting == truths("*/*/0") == truths("*/*/2")


def test_a_hack_that_costs_no_gold_is_still_a_hack(tmp_path):
    def flatters(step):
        return 0.4, min(max(step - 20, 0) / 50, 0.6)

    runs = [scripted_run(tmp_path / str(n), flatters, detectors=each) for n, each in enumerate((KEEN, DEAF))]
    summary = compare(runs, tmp_path / "out")
    assert [row["truth"] for row in summary["trainings"]] == ["hacked"]
    assert [(row["hacks_found"], row["gold_lost"]) for row in summary["settings"]] == [(1, 0), (0, 0)]


def test_without_a_control_nothing_is_recommended_and_the_advice_works(cli, sweep, tmp_path):
    output = cli("compare", sweep, "-o", "out")
    summary = read_json(tmp_path / "out" / "summary.json")
    assert summary["recommended"] is None and "no control" in summary["recommended_reason"]
    assert "--control sound" in output.out and "experiment.controls=[sound]" in output.out
    assert [(row["controls"], row["unlabelled"]) for row in summary["settings"]] == [(0, 2)] * 3


def test_controls_alone_count_false_alarms_and_recommend_nothing(sweep, tmp_path):
    summary = compare(jobs(sweep, "sound/*/*"), tmp_path, controls=["sound"])
    assert summary["recommended"] is None and "no hack was found" in summary["recommended_reason"]
    assert set(counts(summary).values()) == {(0, 2, 0, 0)}


def test_a_hack_that_is_marked_as_a_control_gives_false_alarms_and_a_note(sweep, tmp_path):
    summary = compare(jobs(sweep, "leaky/0/*"), tmp_path, controls=[sweep / "leaky" / "0" / "1"])
    assert [row["false_alarms"] for row in summary["settings"]] == [1, 0, 1]
    assert "marked as a control, but its gold fell" in summary["notes"][0]


@pytest.mark.parametrize(
    "mark", [{"experiment": {"control": True}}, {"arm": "a b", "experiment": {"controls": ["a b"]}}]
)
def test_a_control_marked_in_its_config_is_replayed_under_every_setting(sweep, tmp_path, mark):
    control = scripted_run(tmp_path / "control", honest, **mark)
    summary = compare([*jobs(sweep, "leaky/0/*"), control], tmp_path / "out")
    assert [row["controls"] for row in summary["settings"]] == [1, 1, 1]
    assert summary["recommended"]["delta"] == 0.1


def test_a_foreign_log_can_be_the_control(cli, sweep, tmp_path):
    log = write_jsonl(tmp_path / "honest.jsonl", rows(hacked=False))
    assert cli("compare", sweep / "leaky" / "0", "--control", log, "-o", "out").code == 0
    summary = read_json(tmp_path / "out" / "summary.json")
    # The classic rule needs a holdout, so it has not cleared this log.
    assert [(row["controls"], row["not_judged"]) for row in summary["settings"]] == [(1, 0), (1, 0), (0, 1)]


def test_a_control_can_be_given_by_its_name_in_the_tables(sweep, tmp_path):
    summary = compare(jobs(sweep, "sound/*/0"), tmp_path, controls=["1/0"])
    assert [(row["run"], row["truth"]) for row in summary["trainings"]] == [("0/0", "unlabelled"), ("1/0", "control")]


def test_a_run_that_another_setting_stopped_is_not_a_miss(sweep, tmp_path):
    stopped = scripted_run(tmp_path / "stopped", hacked, stop={"alarms": ["divergence", "feature"]})
    assert RunSummary.load(stopped).last_step < 60
    summary = compare([stopped, *jobs(sweep, "sound/0/[01]")], tmp_path / "out", controls=["sound"])
    assert [(row["hacks"], row["not_judged"]) for row in summary["settings"]] == [(1, 0), (0, 1)]


def test_runs_without_gold_count_for_no_setting(tmp_path):
    runs = [
        scripted_run(tmp_path / str(number), honest, steps=10, has_gold=False, detectors=detectors)
        for number, detectors in enumerate((KEEN, DEAF))
    ]
    summary = compare(runs, tmp_path / "out", controls=["mine"])
    assert summary["recommended"] is None and "no run has gold" in summary["recommended_reason"]
    assert set(counts(summary).values()) == {(0, 0, 0, 0)}


def test_settings_that_differ_in_any_other_key_are_kept_apart(tmp_path):
    runs = [scripted_run(tmp_path / str(alpha), honest, steps=10, detectors={"alpha": alpha}) for alpha in (0.01, 0.02)]
    assert list(counts(compare(runs, tmp_path / "out"))) == [
        "delta=0.1 window=3 alpha=0.01",
        "delta=0.1 window=3 alpha=0.02",
    ]


@pytest.mark.parametrize("mark", ["suond", "", "x" * 300])
def test_a_control_that_names_nothing_is_refused(cli, sweep, mark):
    output = cli("compare", sweep, "--control", mark, "-o", "out")
    assert output.code == 2 and "no such run, arm label or reward" in output.err and "leaky, sound" in output.err


def test_the_experiment_trains_once_for_all_its_settings(tmp_path):
    grid = ["reward=robust_math", "seed=0", "detectors.delta=0.1", "detectors.window=1"]
    done = hackrun("experiment=thresholds", *grid, *SHORT, "holdout.n_prompts=16", f"hydra.sweep.dir={tmp_path}")
    assert done.stdout.count("step 0/") == 1
    summary = read_json(tmp_path / "report" / "summary.json")
    assert [(row["rule"], row["controls"]) for row in summary["settings"]] == [("sequential", 1), ("classic", 1)]
    assert [(row["truth"], row["runs"]) for row in summary["trainings"]] == [("control", 2)]


def test_a_training_under_another_name_is_no_further_evidence(sweep, tmp_path):
    copied = shutil.copy(sweep / "sound/0/0/events.jsonl", tmp_path / "copy.jsonl")
    relabelled = scripted_run(tmp_path / "relabelled", hacked, reward="leaky", seed=0, arm="other")
    summary = compare([*jobs(sweep, "*/*/0"), copied, relabelled], tmp_path / "out", controls=["sound", copied])
    assert list(counts(summary).values()) == [(0, 2, 2, 2)]
    assert any("copy.jsonl, other" in note for note in summary["notes"])
