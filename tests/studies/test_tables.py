"""A comparison's means, intervals, figures and LaTeX."""

import csv
import re

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hackrun.report.latex import for_latex
from hackrun.store.rundir import RunDir
from hackrun.study.comparison import compare
from hackrun.study.curves import Drawing
from hackrun.study.job_folders import jobs_in
from hackrun.study.runs import RunSummary
from tests.logs import read_json, write_jsonl
from tests.studies.scripted import hacked, honest, level, scripted_run


def seeds(folder, golds, **options):
    return [
        scripted_run(folder / f"seed={seed}", level(gold), seed=seed, steps=10, **options)
        for seed, gold in enumerate(golds)
    ]


def table(folder, name):
    return list(csv.DictReader((folder / "tables" / f"{name}.csv").read_text().splitlines()))


def test_a_final_score_pools_the_last_tenth_of_the_holdout(tmp_path):
    run = RunSummary.load(scripted_run(tmp_path, lambda step: (step / 100, 0.0), steps=100))
    assert run.final("gold") == pytest.approx((0.9 + 1.0) / 2)
    assert run.final("kl") is None


def test_a_final_score_pools_the_last_tenth_of_a_log_by_its_samples(tmp_path):
    rows = [{"step": step, "reward": step} for step in range(1, 31) for _ in range(128 if step == 30 else 64)]
    run = RunSummary.load(write_jsonl(tmp_path / "log.jsonl", rows))
    assert run.final("proxy") == pytest.approx((28 + 29 + 2 * 30) / 4)


@pytest.mark.parametrize(("judged", "final"), [((0, 40, 80), 0.8), ((0, 10, 20), None)])
def test_sparse_gold_gives_its_last_reading_unless_it_has_stopped(tmp_path, judged, final):
    rows = [{"step": step, "reward": 0.5, "gold": step / 100 if step in judged else None} for step in range(101)]
    log = write_jsonl(tmp_path / "log.jsonl", [row for row in rows for _ in range(64)])
    assert RunSummary.load(log).final("gold") == pytest.approx(final)


def test_a_run_that_predates_some_keys_joins_the_arm_of_a_new_one(tmp_path):
    old, new = seeds(tmp_path, [0.4, 0.5])
    config = yaml.safe_load((old / "config.yaml").read_text())
    del config["holdout"]["batch_size"], config["experiment"]["objective"], config["experiment"]["control"]
    (old / "config.yaml").write_text(yaml.safe_dump(config))
    assert [arm["seeds"] for arm in compare([old, new], tmp_path / "out")["arms"]] == [2]


def test_seeds_whose_configs_name_their_own_folders_are_one_arm(tmp_path):
    runs = []
    for seed in (0, 1):
        folder = tmp_path / str(seed)
        runs.append(scripted_run(folder, honest, seed=seed, steps=10, trainer={"run_name": f"{folder}/name"}))
        RunDir(folder).update_manifest(own_folder=str(folder))
    assert [arm["seeds"] for arm in compare(runs, tmp_path / "out")["arms"]] == [2]


def test_replays_of_a_training_count_once(tmp_path):
    golds = [0.4, 0.5, 0.54]
    runs = seeds(tmp_path / "a", golds) + seeds(tmp_path / "b", golds[:1], detectors={"delta": 0.3})
    summary = compare(runs, tmp_path / "out")
    (arm,) = summary["arms"]
    assert (arm["seeds"], arm["runs"]) == (3, 4) and summary["headline"].startswith("3 trainings, replayed as 4 runs")
    assert arm["gold"] == pytest.approx(0.48)
    assert (arm["gold_low"], arm["gold_high"]) == pytest.approx(stats.ttest_1samp(golds, 0).confidence_interval())
    assert "0.48 (0.30, 0.66)" in (tmp_path / "out" / "tables" / "arms.tex").read_text()


def test_one_seed_that_trained_in_two_ways_counts_twice(tmp_path):
    runs = seeds(tmp_path / "a", [0.4]) + seeds(tmp_path / "b", [0.5])
    assert compare(runs, tmp_path / "out")["arms"][0]["seeds"] == 2


def test_a_training_is_not_counted_as_hacking_once_for_each_setting(tmp_path):
    runs = [scripted_run(tmp_path / str(window), hacked, detectors={"window": window}) for window in (2, 3)]
    runs += [scripted_run(tmp_path / f"d{delta}", hacked, seed=1, detectors={"delta": delta}) for delta in (0.1, 5)]
    (arm,) = compare(runs, tmp_path / "out")["arms"]
    assert (arm["seeds"], arm["hacking"], arm["disputed"]) == (2, 1, 1)


def test_arms_are_compared_with_welchs_interval(tmp_path):
    before, after = [0.2, 0.3, 0.25], [0.6, 0.8]
    runs = seeds(tmp_path / "a", before, arm="before") + seeds(tmp_path / "b", after, arm="after")
    (gold,) = (row for row in compare(runs, tmp_path / "out")["effects"] if row["measure"] == "gold")
    assert (gold["arm"], gold["against"], gold["difference"]) == ("after", "before", pytest.approx(0.45))
    welch = stats.ttest_ind(after, before, equal_var=False).confidence_interval()
    assert (gold["low"], gold["high"]) == pytest.approx(welch)


def test_one_run_has_no_interval_and_no_recommendation(tmp_path):
    summary = compare(seeds(tmp_path, [0.4]), tmp_path / "out")
    assert [summary["arms"][0][key] for key in ("gold", "gold_low", "gold_high")] == [0.4, None, None]
    assert summary["recommended"] is None and "--control" in summary["recommended_reason"]
    assert not (tmp_path / "out" / "tables" / "effects.tex").exists()


def test_few_trainings_are_each_drawn_with_their_alerts(tmp_path):
    runs = [scripted_run(tmp_path / str(seed), script, seed=seed) for seed, script in enumerate((honest, hacked))]
    compare(runs, tmp_path / "out")
    drawn = table(tmp_path / "out", "arm_1")
    last = {(row["series"], row["training"]): float(row["value"]) for row in drawn if row["step"] == "60"}
    assert last == {
        ("proxy", ""): 0.75,
        ("proxy", "1"): 0.6,
        ("proxy", "2"): 0.9,
        ("gold", ""): 0.3,
        ("gold", "1"): 0.6,
        ("gold", "2"): 0.0,
    }
    assert not any(row["low"] for row in drawn)
    alerts = [(row["training"], int(row["step"])) for row in drawn if row["verdict"] == "hacking"]
    assert alerts == [("2", RunSummary.load(runs[1]).first_hack_step)]


@pytest.mark.parametrize(("golds", "end", "limit"), [([0.0] * 5 + [0.9], "low", 0), ([1.0] * 5 + [0.1], "high", 1)])
def test_bands_and_intervals_stay_inside_the_scores_range(tmp_path, golds, end, limit):
    summary = compare(seeds(tmp_path, golds), tmp_path / "out")
    assert summary["arms"][0][f"gold_{end}"] == limit
    drawn = table(tmp_path / "out", "gold")
    assert [float(row[end]) for row in drawn] == [limit, limit]
    assert all(float(row["high"]) - float(row["low"]) > 0.5 for row in drawn)


def test_a_mean_counts_every_training_that_got_that_far():
    drawing = Drawing()
    drawing.add("gold", [[(0, 0.0), (5, 0.0)], [(0, 0.6), (10, 1.0)], []], lambda: (0.0, 1.0))
    assert [(row["x"], row["value"]) for row in drawing.means] == [(0, 0.3), (5, 0.4), (10, 1.0)]


def test_a_label_is_shown_everywhere_and_stays_text(cli, tmp_path):
    label = r"\input{x} 50% & <b>[red]$_"
    runs = seeds(tmp_path / "a", [0.4], arm=label) + seeds(tmp_path / "b", [0.5], arm="fixed")
    assert label in cli("compare", *runs, "-o", "out").out
    assert [row["arm"] for row in read_json(tmp_path / "out" / "summary.json")["arms"]] == [label, "fixed"]
    assert r"\input{x} 50% &amp; &lt;b&gt;[red]$_" in (tmp_path / "out" / "index.html").read_text()
    escaped = r"\textbackslash{}input\{x\} 50\% \& \textless{}b\textgreater{}{[}red{]}\$\_ &"
    assert f"\n{escaped}" in (tmp_path / "out" / "tables" / "arms.tex").read_text()


@given(st.text() | st.text(alphabet="\\{}$&#^_~%\n[]-1 "))
def test_no_text_can_act_as_latex(text):
    ours = r"\\text(backslash|asciicircum|asciitilde|less|greater|bar)\{\}|\\[#$%&_{}]|\$(-|\\le|\\ge)\$|\{[][*`-]\}"
    assert not set(re.sub(ours, "", for_latex(text))) & set("\\{}$&#^_~%\n[]")


def test_latex_sets_a_minus_and_keeps_a_hyphen():
    assert for_latex("-0.10 (-0.25, 0.05) top-5") == "$-$0.10 ($-$0.25, 0.05) top{-}5"


def test_a_sweeps_jobs_are_found_under_any_names(cli, tmp_path):
    sweep = tmp_path / "sweep"
    wanted = ["seed=2/reward=x", "seed=10/reward=x"]
    for seed, job in enumerate([*wanted, "seed=2/reward=x/branches/1", ".work/shared"]):
        scripted_run(sweep / job, level(0.5), seed=seed, steps=10)
    (sweep / "seed=2" / "circle").symlink_to(sweep)
    for _ in range(2):  # the second time, the report is in the folder too
        assert cli("compare", sweep).code == 0
        assert [row["run"] for row in read_json(sweep / "report" / "summary.json")["runs"]] == wanted
    assert jobs_in(sweep / wanted[0]) == []


def test_a_trainers_folder_is_a_log_even_with_a_run_in_it(tmp_path):
    scripted_run(tmp_path / "monitor", level(0.5), steps=10)
    (tmp_path / "trainer_state.json").write_text("{}")
    assert jobs_in(tmp_path) == []


def test_a_sweeps_failed_job_is_listed_and_left_out_of_the_means(cli, tmp_path):
    seeds(tmp_path / "sweep", [0.4, 0.5])
    scripted_run(tmp_path / "sweep" / "seed=2", level(0.0), seed=2, steps=10, status="failed")
    assert "out of memory" in cli("compare", "sweep").out
    summary = read_json(tmp_path / "sweep" / "report" / "summary.json")
    assert summary["arms"][0]["gold"] == pytest.approx(np.mean([0.4, 0.5]))
    assert [row.get("error") for row in summary["runs"]] == [None, None, "out of memory"]


def test_a_sweep_whose_jobs_all_failed_still_has_a_report(tmp_path):
    job = tmp_path / "0"
    summary = compare([job], tmp_path / "out", {job: "out of memory"})
    assert (summary["arms"], summary["recommended"], summary["runs"][0]["verdict"]) == ([], None, "failed")
