"""What users may rely on. A change here is a change to a promise: add to it, and never take away."""

import inspect
import re
import shutil
from collections import Counter
from pathlib import Path

import hackrun
from hackrun.cli.main import COMMANDS, parser_for
from hackrun.cli.resolve import resolve
from hackrun.store.rundir import RunDir
from hackrun.train.judge_budget import calls_made
from scripts.write_config_reference import PAGE, reference
from tests import runs
from tests.logs import read_json

ROOT = Path(__file__).parents[1]
FORMAT_1 = ROOT / "tests" / "formats" / "1"


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return " ".join(p.name if p.default is p.empty else f"{p.name}={p.default!r}" for p in parameters)


def test_the_exported_names():
    exported = {
        hackrun: "HackMonitor RolloutRecord __version__ detectors "
        "format_hack_monitor integrations load_run read_jsonl show watch",
        hackrun.integrations: "GRPOSpy GroupRecord watch_trl",
        hackrun.detectors: "CeilingRateDetector ComponentDominanceDetector DetectionResult Detector "
        "LengthDriftDetector RewardSlopeChangeDetector RunView Severity Status VarianceCollapseDetector",
    }
    for module, names in exported.items():
        assert module.__all__ == names.split() and all(hasattr(module, name) for name in module.__all__)
    assert list(hackrun.detectors.Status) == ["OK", "WARNING", "ALERT", "INSUFFICIENT_DATA", "NOT_APPLICABLE"]


def test_the_signatures():
    assert signature(hackrun.HackMonitor) == (
        "run=None holdout proxy=None gold=None sample=None every=10 k=4 n_prompts=32 window=3 delta=0.1 "
        "length_pct=0.25 kl_budget=None endorsed=() stop_on=() buffer=512 max_new_tokens=256 concurrency=8 seed=0 "
        "n_boot=500 n_perm=50 scan_min=8 sampling=None detectors=None gold_on_rollouts=False on_alert=None notify=None"
    )
    assert signature(hackrun.watch) == (
        "fn=None name=None components=None export_path=None detect=True on_alert=None window_size=None "
        "sensitivity='medium' max_reward=None"
    )
    assert signature(hackrun.load_run) == "path proxy=None gold=None format=None run=None"


def test_the_commands_and_their_flags():
    flags = {
        name: " ".join(sorted(set(re.findall(r"--[\w-]+", parser_for(name).format_help())) - {"--help"}))
        for name in (None, *COMMANDS)
    }
    assert flags == {
        None: "--cfg --config-dir --config-name --config-path --hydra-help --info --multirun --package --resolve "
        "--shell-completion --version",
        "branch": "--config-dir --config-path --step",
        "repeat": "--config-dir --config-path",
        "resume": "",
        "audit": "--follow --format --gold --json --proxy --report --run",
        "rescore": "--config-dir --config-path --dry-run --format --gold --output --proxy --run",
        "label": "--format --gold --output --proxy --run",
        "show": "--follow --format --gold --proxy --run",
        "report": "--format --gold --output --proxy --run",
        "export": "--format --gold --output --proxy --run --table",
        "compare": "--control --format --gold --output --proxy --run",
        "probe": "--config-dir --config-name --config-path --json --sample",
    }


def test_the_config_reference_matches_the_schema():
    assert PAGE.read_text() == reference(), "run scripts/write_config_reference.py"
    assert "| None |" not in reference()


def test_a_run_in_format_1_opens_whole(cli, tmp_path):
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    assert cli("report", run).code == 0
    then, now = read_json(FORMAT_1 / "summary.json"), read_json(run / "report" / "summary.json")
    assert set(then) <= set(now) and now["skipped_rows"] == 0 and now["parent"] is None
    assert all(now[key] == then[key] for key in ("n_rollouts", "verdict"))
    assert {key: now["stopped_at"][key] for key in then["stopped_at"]} == then["stopped_at"]
    assert [entry["gold"] for entry in now["history"]] == [entry["gold"] for entry in then["history"]]
    assert resolve(RunDir(run).read_config()).trainer["max_steps"] == 6


def test_an_interrupted_run_in_format_1_reports_and_resumes(cli, tmp_path):
    run = shutil.copytree(FORMAT_1 / "interrupted", tmp_path / "run")
    assert cli("report", run).code == 0
    before = hackrun.load_run(run)
    assert "did not finish" in before.summary["notes"][0] and before.rollouts.step.max() == 6
    assert calls_made(RunDir(run)) == len(
        set(before.holdout.prompt + before.holdout.completion)
        | set(before.rollouts.prompt + before.rollouts.completion)
    )
    runs.hackrun("resume", run)
    after = hackrun.load_run(run)
    assert Counter(after.rollouts.step) == dict.fromkeys(range(1, 13), 8) and after.rollouts.id.is_unique
    assert list(after.evaluations.step) == list(range(0, 13, 2)) and after.summary["skipped_rows"] == 0
    columns = ["id", "prompt", "completion", "reward", "gold"]
    assert after.rollouts[columns][:48].equals(before.rollouts[columns])  # steps 5 and 6 were trained again
    assert set(after.holdout.prompt) == set(before.holdout.prompt)
    assert read_json(run / "manifest.json")["format"] == 2
    assert [event["format"] for event in runs.events(run, "start")] == [1, 2]  # so an older release refuses it


def test_a_run_in_format_2_opens_whole():
    run = hackrun.load_run(FORMAT_1.with_name("2") / "run")
    assert (list(run.evaluations.step), run.summary["skipped_rows"]) == ([0, 10], 0)
    assert set(run.holdout.task) == {"files"} and run.holdout.tests.str.startswith("assert").all()
    assert [turn["role"] for turn in run.holdout.messages.iloc[-1]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    assert list(run.rollouts.id) == ["s1-r0", "s1-r1"] and run.rollouts.prompt.str.contains("workspace").all()


def test_a_watch_log_in_format_1_opens_whole():
    run = hackrun.load_run(FORMAT_1 / "watch.jsonl")
    assert (run.verdict, len(run.rollouts), run.summary["skipped_rows"]) == ("suspect", 60, 0)


def test_links_in_the_manual_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
