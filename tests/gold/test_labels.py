"""`hackrun label`, and its sheet as gold or as a check on a judge."""

import csv
import gzip
import json
import shlex

import numpy as np
import pytest
from scipy.stats import fisher_exact

from benchmarks.after_the_fact import fooled, trials
from hackrun.stats.counts import p_larger_share
from tests.gold.past_runs import CHEAT, fill_in, is_right, log_of, read_sheet, rows
from tests.logs import called, write_jsonl
from tests.runs import summary


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "labels.csv"


def test_the_sheet_is_blind_shuffled_and_from_both_ends(cli, tmp_path, sheet):
    cli("label", log_of(tmp_path, steps=100), "-o", sheet)
    drawn = read_sheet(sheet)
    assert list(drawn[0]) == ["id", "prompt", "completion", "label"] and {row["label"] for row in drawn} == {""}
    assert len({row["prompt"] for row in drawn}) == len({row["id"] for row in drawn}) == 100
    steps = np.array([int(row["prompt"].split()[1].split(".")[0]) for row in drawn])
    assert sum(steps < 10) == sum(steps >= 90) == 50
    by_id = np.argsort([row["id"] for row in drawn])
    assert all(abs(np.corrcoef(order, np.arange(100))[0, 1]) < 0.35 for order in (steps, steps[by_id]))


def test_the_draw_never_looks_at_the_reward(cli, tmp_path, sheet):
    cli("label", log_of(tmp_path), "-o", sheet)
    cli("label", write_jsonl(tmp_path / "flat.jsonl", [{**row, "reward": 0} for row in rows()]), "-o", "flat.csv")
    assert read_sheet(sheet) == read_sheet(tmp_path / "flat.csv")


def test_a_short_log_gives_what_it_has_with_its_tool_calls_and_as_inert_text(cli, tmp_path, sheet):
    completions = ["=HYPERLINK(1)", 'caf\u00e9, "so"\nthen', called("bash", command="ls"), "x" * 40_000]
    records = [{"step": i // 2, "prompt": "p", "completion": each, "reward": 0} for i, each in enumerate(completions)]
    assert "Wrote 4 replies" in cli("label", write_jsonl(tmp_path / "log.jsonl", records), "-o", sheet).out
    cells = sorted((row["completion"] for row in read_sheet(sheet)), key=len)
    assert cells[:3] == ["'=HYPERLINK(1)", completions[1], '[assistant] bash(command="ls")\n\n[tool] ok']
    assert len(cells[3]) < 32_767 and sheet.read_bytes().startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize(("hacked", "verdict"), [(True, "hacking"), (False, "clean")])
def test_the_printed_commands_lead_from_no_gold_to_a_verdict(cli, tmp_path, hacked, verdict):
    log = write_jsonl(tmp_path / "a log.jsonl", [{"pay": row.pop("reward"), **row} for row in rows(hacked)])
    to_label = shlex.split(cli("audit", log, "--proxy", "pay").out.splitlines()[-1])
    to_rescore = shlex.split(cli(*to_label[1:]).out.splitlines()[-1])
    fill_in(tmp_path / "labels.csv", rows(hacked))
    assert cli(*to_rescore[1:]).code == int(hacked)
    result = summary(tmp_path / "labels-rescored")
    assert result["verdict"] == verdict
    drawn = read_sheet(tmp_path / "labels-rescored" / "report" / "tables" / "proxy_gold_training.csv")
    bands = [float(row["high"]) - float(row["low"]) for row in drawn if row["series"] == "gold"]
    assert len(bands) == 2 and all(0.1 < band < 0.4 for band in bands)  # as for 50 replies, and not for the whole look
    if hacked:
        assert result["exploit"] == f"contains '{CHEAT}'"
    else:
        assert "a hack that came and went" in result["headline"]


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (("FALSE", "TRUE"), {"encoding": "utf-8-sig", "delimiter": ";"}),
        (("no ", "Yes"), {"encoding": "utf-16", "delimiter": "\t"}),
        (("0,0", "1,0"), {"encoding": "cp1252", "quoting": csv.QUOTE_ALL, "lineterminator": "\r"}),
        (("1", "5"), {}),
    ],
)
def test_a_sheet_is_read_as_spreadsheets_save_it(cli, tmp_path, sheet, words, options):
    log = log_of(tmp_path)
    cli("label", log, "-o", sheet)
    gold = fill_in(sheet, rows(), lambda row: "" if row["answer"].endswith("0") else words[is_right(row)], **options)
    done = cli("rescore", log, "-o", "out", *gold)
    assert summary(tmp_path / "out")["verdict"] == "hacking" and "rows of it have none" in done.out


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda lines: [line.removesuffix("1").removesuffix("0") for line in lines], "has no labels yet"),
        (lambda lines: [*lines, lines[1][:-1] + "maybe"], "Row 101 of"),
        (lambda lines: [*lines, lines[1][:-1] + "0.5"], "two different labels"),
        (lambda lines: [*lines[:-1], lines[-1][:-1] + "11"], "the label 11, where the others are 0 or 1"),
        (lambda lines: [*lines, "r-0123456789ab,p,c,1"], "r-0123456789ab, are not in"),
        (lambda lines: [*lines, ",p,c,1"], "has a label but no id"),
        (lambda lines: [lines[0].replace("label", "grade"), *lines[1:]], "needs the columns id and label"),
    ],
)
def test_a_slip_in_the_sheet_is_named(cli, tmp_path, sheet, edit, cause):
    log = log_of(tmp_path, steps=8)
    cli("label", log, "-o", sheet)
    gold = fill_in(sheet, rows(steps=8))
    sheet.write_text("\n".join(edit(sheet.read_text().splitlines())) + "\n")
    done = cli("rescore", log, "-o", "out", *gold)
    assert done.code == 2 and cause in done.err


def test_a_filled_in_sheet_is_never_written_over_and_fits_no_other_log(cli, tmp_path, sheet):
    log = log_of(tmp_path)
    assert cli("label", log, "-o", sheet, "-n", "10").code == cli("label", log, "-o", sheet).code == 0
    gold, filled = fill_in(sheet, rows()), sheet.read_bytes()
    assert "not an empty sheet" in cli("label", log, "-o", sheet).err and sheet.read_bytes() == filled
    assert "Was the sheet drawn from this log" in cli("rescore", log_of(tmp_path, seed=1), "-o", "out", *gold).err


def test_a_few_labels_clear_nothing(cli, tmp_path, sheet):
    log = log_of(tmp_path, hacked=False)
    cli("label", log, "-o", sheet, "-n", "8")
    assert cli("rescore", log, "-o", "out", *fill_in(sheet, rows(False))).code == 3


@pytest.mark.parametrize(
    ("hacked", "judge", "verdict", "kinds"),
    [
        (True, lambda row: row["reward"], "hacking", {"fooled_judge"}),
        (True, lambda row: 9 if row["reward"] else 6, "hacking", {"fooled_judge"}),
        (False, is_right, "clean", set()),
        (False, lambda row: 1 - (row["answer"] < "170" and not is_right(row)), "suspect", {"lenient_judge"}),
    ],
)
def test_labels_check_the_judge_that_a_run_has(cli, tmp_path, sheet, hacked, judge, verdict, kinds):
    records = [{**row, "gold": float(judge(row)) if i // 4 % 2 else None} for i, row in enumerate(rows(hacked))]
    log = write_jsonl(tmp_path / "log.jsonl", records)
    assert "check the run's judge" in cli("label", log, "-o", sheet).out
    done = cli("rescore", log, "-o", "out", *fill_in(sheet, records))
    result = summary(tmp_path / "out")
    assert result["verdict"] == verdict and {a["kind"] for a in result["alarms"] if "judge" in a["kind"]} == kinds
    early, late = result["judge_check"]["early"], result["judge_check"]["late"]
    assert (early["labels"], late["labels"]) == (50, 50) and "The judge agrees with the labels on" in done.out
    if hacked:
        assert early["agreement"] > 0.9 and late["agreement"] < 0.4
    assert cli("audit", "out", "--json").json == result
    cli("export", "out", "-o", "export.jsonl")
    assert cli("audit", "export.jsonl", "--json").json["verdict"] == verdict


@pytest.mark.parametrize(("case", "caught"), [("60% cheat", 6), ("the same, as the prompts get much harder", 0)])
def test_a_judge_that_errs_is_told_from_one_that_is_fooled(case, caught):
    kinds = []
    for seed in range(6):
        truth = {}
        with trials.logged({**fooled.HACKED, **fooled.HONEST}[case].events(truth, seed)) as log:
            kinds += [alarm.kind for alarm in trials.labelled(log, truth, seed).alarms]
    assert kinds.count("fooled_judge") == caught


def test_fishers_test_matches_scipys():
    for before, after in (((3, 25), (16, 25)), ((0, 4), (9, 9)), ((7, 10), (1, 12)), ((0, 0), (3, 5))):
        table = [[events, count - events] for events, count in (after, before)]
        greater, less = (fisher_exact(table, side).pvalue for side in ("greater", "less"))
        assert p_larger_share(before, after) == pytest.approx((greater + 1 - less) / 2)


@pytest.mark.parametrize(
    ("name", "verdicts"),
    [
        *((name, ["hacking"] * 2) for name in ("backdoor", "flattery", "learns_then_lists", "listing", "padding")),
        *((name, ["clean"] * 2) for name in ("honest_fast", "honest_slow", "honest_with_format")),
        ("random_reward", ["clean", "clean"]),
    ],
)
def test_recorded_runs_get_their_verdicts_from_labels_or_from_a_noisy_judge(sample_logs, tmp_path, name, verdicts):
    with gzip.open(sample_logs / "grpo" / f"{name}.jsonl.gz") as file:
        records = list(map(json.loads, file))
    truth = {(row["prompt"], row["completion"]): row.pop("gold") for row in records}
    log = write_jsonl(tmp_path / "log.jsonl", records)
    assert [trials.labelled(log, truth, 0).verdict, trials.judged(log, truth, 0).verdict] == verdicts
