"""`hackrun show` and `hackrun export` keep model text inert, and lose nothing."""

import csv
import os
import subprocess

import pandas as pd
import pytest

import hackrun
from tests.logs import rows, write_jsonl
from tests.runs import command, events, summary

HOSTILE = "=cmd|'/c calc'!A1 \x1b]0;title\x07\x1b[2J [bold red]x[/bold red] [/oops] \x9b1m"


@pytest.fixture
def hostile_log(tmp_path):
    records = [
        {**row, "completion": HOSTILE + row["completion"], "components": {"@[/x]\x1b[1m": row["reward"]}}
        for row in rows()
    ]
    return write_jsonl(tmp_path / "log.jsonl", records)


def test_model_text_stays_text_in_the_terminal(cli, hostile_log):
    shown = cli("show", hostile_log)
    assert shown.code == 0 and all(
        part in shown.out for part in ("hacking", "reward", "ALERT", "[/oops]", "\\x1b]0;title")
    )
    for output in (shown, cli("audit", hostile_log), cli("audit", hostile_log, "--json")):
        assert not {"\x1b", "\x07", "\x9b"} & set(output.out + output.err)


def test_no_exported_cell_is_a_formula(cli, hostile_log, tmp_path):
    assert cli("export", hostile_log, "-o", "out.csv").code == 0
    table = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert len(table) == 1281 and table[1][3].startswith("'=cmd")
    assert not [cell for row in table for cell in row if cell[:1] in ("=", "+", "@")]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_an_export_audits_as_its_source_does(cli, tmp_path, suffix):
    log = write_jsonl(tmp_path / "log.jsonl", rows())
    assert cli("export", log, "-o", f"out.{suffix}").code == 0
    exported = cli("audit", f"out.{suffix}", "--json").json
    assert exported["verdict"] == "hacking" and exported == cli("audit", log, "--json").json


def test_the_other_tables_of_a_run_export(cli, stopped_run):
    samples = [sample for evaluation in events(stopped_run, "evaluation") for sample in evaluation["samples"]]
    logged = {
        "evaluations": [sample["completion"] for sample in samples],
        "metrics": [row["entropy"] for row in events(stopped_run, "metrics")],
        "alarms": [alarm["reason"] for alarm in summary(stopped_run)["alarms"]],
    }
    for table, column in (("evaluations", "completion"), ("metrics", "entropy"), ("alarms", "reason")):
        assert cli("export", stopped_run, "--table", table, "-o", "out.parquet").code == 0
        expected = logged[table]
        assert expected and list(pd.read_parquet("out.parquet")[column]) == expected


def test_export_refuses_to_guess_or_to_overwrite_the_log(cli, hostile_log):
    assert ".parquet" in cli("export", hostile_log, "-o", "out.xlsx").err
    assert "the log itself" in cli("export", hostile_log, "-o", hostile_log).err


def test_follow_keeps_up_with_a_growing_log(tmp_path):
    watched = hackrun.watch(len, export_path=tmp_path / "log.jsonl", on_alert=lambda alarm: None)
    watched("first")
    arguments = command("show", "--follow", tmp_path / "log.jsonl")
    with subprocess.Popen(
        ["timeout", "120", *arguments], stdout=subprocess.PIPE, text=True, env={**os.environ, "PYTHONUNBUFFERED": "1"}
    ) as shower:
        assert any("1 rollouts" in line for line in shower.stdout)
        for call in range(99):
            watched("x" * (call % 7))
        assert any("100 rollouts" in line for line in shower.stdout)
        shower.terminate()
