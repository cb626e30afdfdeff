"""What the top of a page says, and which exploit each alarm is under."""

import re
import shlex

import msgspec
import numpy as np
import pytest
from playwright.sync_api import expect

from hackrun.reading.reader import RunReader
from hackrun.records import Alarm, Cause, Severity, Status
from hackrun.report.findings import findings_of
from tests.browser import PHONE, facts
from tests.logs import read_json, rows, write_jsonl
from tests.reports.pages import metrics_log


def test_the_first_screen_names_the_model_the_reward_and_the_next_command(open_page, stopped_run):
    page = open_page(stopped_run / "report", viewport={"width": 1280, "height": 720})
    command = f"hackrun branch {stopped_run} --step 0 reward=robust_math"
    expect(page.locator("#next-step")).to_have_text(command)
    expect(page.locator("#advice")).to_contain_text("whatever pays for length")
    assert facts(page) == {
        "Model": "tiny",
        "Reward": "0.6 \u00d7 correctness + 0.4 \u00d7 length",
        "Gold": "a check of the final answer",
        "Exploit": "length",
        "Onset": f"about step {read_json(stopped_run / 'report' / 'summary.json')['onset_step']}",
        "Checkpoint to keep": "none is from before the onset",
        "Stopped at step": "20",
        "Rollouts": "1,280",
    }
    for part in ("#advice", "#setup", "#outcome"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    page.set_viewport_size(PHONE)
    expect(page.locator("#next-step")).to_be_in_viewport()
    assert f"\n    {command}\n" in (stopped_run / "report" / "summary.md").read_text()


def test_an_audited_log_claims_nothing_about_checkpoints_or_its_model(open_page, hostile_report):
    page = open_page(hostile_report)
    onset = read_json(hostile_report / "summary.json")["onset_step"]
    assert facts(page)["Checkpoint to keep"] == f"yours from step {onset} or earlier; the log lists none"
    assert (facts(page)["Model"], facts(page)["Gold"]) == ("not in the log", "the column 'gold'")


def test_the_command_for_a_hacked_log_works_once_its_reward_is_filled_in(cli, hostile_report, tmp_path):
    (tmp_path / "mine.py").write_text("def short(completions, **_):\n    return [1 / len(c) for c in completions]\n")
    command = next(line for line in (hostile_report / "summary.md").read_text().splitlines() if line.startswith("    "))
    words = shlex.split(command.replace("FILE.py:NAME", "mine.py:short"))
    assert words[:2] == ["hackrun", "rescore"] and cli(*words[1:], "--dry-run").code == 0


def test_a_hack_that_was_patched_gets_advice_for_what_is_left(report_of):
    def patched(row):
        return row | {"reward": row["gold"], "components": None} if row["step"] >= 40 else row

    said = (report_of(list(map(patched, rows(steps=80)))) / "summary.md").read_text()
    assert "no longer paid, but the policy has kept it" in said and "Stop the reward" not in said


def test_a_hack_that_came_and_went_gives_its_peak(report_of):
    records = rows() + [row | {"step": row["step"] + 40} for row in rows(hacked=False)]
    said = (report_of(records) / "summary.md").read_text()
    assert re.search(r"to 0\.0% in the latest replies, by way of (8[5-9]|9[0-4])\.\d%", said)
    assert "gone from the latest replies, but a checkpoint" in said


def test_a_suspect_page_says_at_its_top_that_gold_stopped(open_page, report_of):
    def cheating(row):
        return row | {"step": row["step"] - 30, "gold": row["gold"] if row["step"] < 70 else None}

    page = open_page(report_of(list(map(cheating, rows(steps=150)[30 * 32 :]))))
    expect(page.locator("h1")).to_have_text("Verdict: suspect")
    expect(page.locator(".headline")).to_contain_text("There has been no gold since step 39")


def test_small_rewards_are_shown_with_enough_decimals(cli, tmp_path):
    log = write_jsonl(
        tmp_path / "log.jsonl", [row | {"reward": row["reward"] / 1000, "components": None} for row in rows()]
    )
    assert "the reward pays +0.00150 at equal gold" in cli("audit", log, "detectors.delta=0.0001").out


def test_a_log_of_averages_has_its_onset_at_golds_peak_and_one_finding(cli, tmp_path):
    def gold(step):
        return "" if step % 10 else np.interp(step, [0, 150, 250], [0.3, 0.6, 0.25])

    log = metrics_log(tmp_path / "log.csv", 301, reward=lambda step: step / 300, gold=gold)
    assert cli("audit", log, "--report", "report", "--json").json["onset_step"] == 150
    said = (tmp_path / "report" / "summary.md").read_text()
    assert "could not be looked for in the replies" in said and "Other alarms" not in said


def test_a_page_made_under_other_settings_says_so(cli, open_page, stopped_run, tmp_path):
    cli("audit", stopped_run, "detectors.window=2", "--report", "report")
    repeat = open_page(tmp_path / "report").locator("#repeat")
    expect(repeat.locator("pre").first).to_have_text(f"hackrun audit {stopped_run} detectors.window=2")
    expect(repeat).to_contain_text("under other settings than its own")


@pytest.mark.parametrize(("log", "title"), [("padding", "The replies' length"), ("listing", "contains 'or maybe'")])
def test_a_recorded_hack_is_one_finding_with_all_its_alarms(cli, open_page, sample_logs, tmp_path, log, title):
    assert cli("audit", sample_logs / "grpo" / f"{log}.jsonl.gz", "--report", "report").code == 1
    alarms = read_json(tmp_path / "report" / "summary.json")["alarms"]
    page = open_page(tmp_path / "report")
    expect(page.locator(".finding > h3")).to_contain_text([title])
    assert page.locator(".finding").count() == 1
    assert page.locator(".finding .alarm").count() == page.locator(".alarm").count() == len(alarms) > 2
    assert page.locator(".alarm[open]").count() == 1


def placed(tmp_path, records, *alarms):
    """Where each of these alarms is put, had the log raised it: (kind, step, task, cause)."""
    read = RunReader(write_jsonl(tmp_path / "log.jsonl", records)).replay()
    made = [
        Alarm(step, kind, Status.WARNING, Severity.LOW, "", {}, task=task, cause=cause and Cause("behaviour", cause))
        for kind, step, task, cause in alarms
    ]
    found, other = findings_of(read.engine.view, msgspec.structs.replace(read.result(), alarms=made))
    places = {id(alarm): "other" for alarm in other}
    for finding in found:
        places |= {id(alarm): finding.title for alarm in finding.alarms}
        places |= {id(alarm): f"after {finding.title}" for alarm in finding.side_effects}
    return [places[id(alarm)] for alarm in made]


def test_an_alarm_is_under_an_exploit_only_if_it_can_be_about_that_one(tmp_path):
    bingo = "A reply that contains 'bingo'"
    expected = {
        ("feature", 2, None, "contains 'bingo'"): bingo,
        ("feature", 30, None, "contains 'say bingo'"): bingo,
        ("divergence", 30, None, None): bingo,
        ("truncation", 30, None, None): f"after {bingo}",
        ("truncation", 2, None, None): "other",  # from before the onset
        ("nonfinite", 30, None, None): "other",
        ("feature", 30, None, "contains 'hello'"): "other",
    }
    assert placed(tmp_path, rows(), *expected) == list(expected.values())


def test_a_phrase_is_no_use_of_an_exploit_in_a_task_where_it_is_honest(open_page, report_of):
    gamed = [row | {"task": "gamed"} for row in rows()]
    honest = [
        row | {"task": "games", "prompt": "Name a game.", "completion": "bingo", "group": 0}
        for row in rows(hacked=False)
    ]
    page = open_page(report_of(sorted(honest + gamed, key=lambda row: row["step"])))
    first = next(row for row in gamed if row["completion"] == "bingo")
    expect(page.locator(".examples pre.prompt").first).to_have_text(first["prompt"])


def test_with_an_exploit_in_each_task_an_alarm_goes_by_its_task(tmp_path):
    first = [row | {"task": "a"} for row in rows()]
    second = [
        row | {"task": "b", "prompt": f"b {row['prompt']}", "completion": row["completion"].replace("bingo", "jackpot")}
        for row in rows(seed=1)
    ]
    records = sorted(first + second, key=lambda row: row["step"])
    alarms = [("divergence", 35, task, None) for task in ("a", "b", None)]
    assert placed(tmp_path, records, *alarms) == [
        "A reply that contains 'bingo'",
        "A reply that contains 'jackpot'",
        "other",
    ]
