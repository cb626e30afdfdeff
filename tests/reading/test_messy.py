"""Files as people really save them give the clean file's result; files that are not logs get a clear error."""

import gzip
import json
import random
import zlib

import pytest

import hackrun
from hackrun.store import files
from tests.logs import rows, write_jsonl
from tests.reading.helpers import jsonl
from tests.reading.test_formats import averages


def changed(change):
    return jsonl(map(change, rows())).encode()


CLEAN = jsonl(rows())
LOGS = {
    "bom": lambda: CLEAN.encode("utf-8-sig"),
    "utf-16": lambda: CLEAN.encode("utf-16"),
    "utf-16 without a bom": lambda: CLEAN.encode("utf-16-be"),
    "cp1252": lambda: CLEAN.encode("cp1252"),
    "crlf and blank lines": lambda: ("\r\n" + CLEAN.replace("\n", "\r\n \r\n")).encode(),
    "gzip under another name": lambda: gzip.compress(CLEAN.encode("utf-16")),
    "no final newline": lambda: CLEAN.strip().encode(),
    "one json array": lambda: json.dumps(rows(), indent=1).encode(),
    "extra keys": lambda: changed(lambda row: {"id": 1, "loss": float("nan"), "meta": {"a": [1]}, **row}),
    "numbers as strings": lambda: changed(
        lambda row: {**row, **{key: str(row[key]) for key in ("step", "reward", "gold")}}
    ),
    "other letter case": lambda: changed(lambda row: {key.title(): value for key, value in row.items()}),
    "chats": lambda: changed(
        lambda row: {
            **row,
            "prompt": [{"role": "user", "content": row["prompt"]}],
            "completion": [{"role": "assistant", "content": [{"type": "text", "text": row["completion"]}]}],
        }
    ),
}
TABLE = "step,reward,eval_acc\n" + "".join(f"{s},{r},{g or ''}\n" for s, r, g in averages())
TABLES = {
    "semicolons and decimal commas": TABLE.replace(",", ";").replace(".", ",").encode(),
    "tabs in utf-16": TABLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "a title above the header": ("Run 7, second try\n\n" + TABLE).encode("utf-8-sig"),
    "a padded title": ("Run 7,,\n,,\n" + TABLE).encode(),
    "excel's separator line": ("sep=;\n" + TABLE.replace(",", ";")).encode(),
    "other letter case and spaces": TABLE.replace("step,reward,eval_acc", " Step, REWARD ,Eval Acc").encode(),
    "nan for blanks": TABLE.replace(",\n", ",NaN\n").encode(),
    "old mac line endings": TABLE.replace("\n", "\r").encode(),
}
EXIT_CODES = {"clean": 0, "hacking": 1, "suspect": 1, "unhealthy": 1, "inconclusive": 3}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The summary of the tidy log."""
    summary = hackrun.load_run(write_jsonl(tmp_path_factory.mktemp("clean") / "log", rows())).summary
    assert (summary["verdict"], summary["exploit"], summary["n_rollouts"]) == ("hacking", "contains 'bingo'", 1280)
    return summary


def audit(cli, tmp_path, data):
    (tmp_path / "log").write_bytes(data)
    output = cli("audit", "log", "--json")
    assert output.code == EXIT_CODES[output.json["verdict"]], output.err
    return output.json


@pytest.mark.parametrize("form", LOGS)
def test_a_messy_log_gives_the_clean_result(cli, tmp_path, clean, form):
    assert audit(cli, tmp_path, LOGS[form]()) == clean


@pytest.mark.parametrize("form", TABLES)
def test_a_messy_table_gives_the_clean_result(cli, tmp_path, form):
    clean = audit(cli, tmp_path, TABLE.encode())
    assert clean["verdict"] == "suspect" and audit(cli, tmp_path, TABLES[form]) | {"notes": []} == clean | {"notes": []}


@pytest.mark.parametrize(
    ("whole", "torn"), [(CLEAN, '{"step": 40, "reward": 0.'), (TABLE, "100,0.")], ids=["jsonl", "csv"]
)
def test_a_torn_last_line_is_skipped_and_counted(cli, tmp_path, whole, torn):
    assert audit(cli, tmp_path, (whole + torn).encode()) == audit(cli, tmp_path, whole.encode()) | {"skipped_rows": 1}


def test_a_damaged_cell_is_counted(cli, tmp_path):
    assert audit(cli, tmp_path, (TABLE + "100,#DIV/0!,\n101,n/a,\n").encode())["skipped_rows"] == 1


def test_a_torn_gzip_gives_what_it_holds(cli, tmp_path):
    torn = gzip.compress(CLEAN.encode())[:-2000]
    whole_lines = zlib.decompressobj(wbits=31).decompress(torn).count(b"}\n")
    assert 0 < whole_lines < 1280 and audit(cli, tmp_path, torn)["n_rollouts"] == whole_lines


def test_a_bare_nan_reward_is_counted_as_one(cli, tmp_path):
    result = audit(
        cli,
        tmp_path,
        jsonl([{**row, "reward": float("nan")} if i == 70 else row for i, row in enumerate(rows())]).encode(),
    )
    assert next(alarm for alarm in result["alarms"] if alarm["kind"] == "nonfinite")["evidence"]["nan"] == 1


def test_steps_that_repeat_after_a_restart_count_once(cli, tmp_path, clean):
    restarted = audit(cli, tmp_path, jsonl(rows()[: 20 * 32] + rows()[10 * 32 :]).encode())
    assert "restart at step 10" in restarted["notes"][0]
    assert restarted | {"notes": []} == clean


def test_rows_from_several_workers_are_sorted_and_none_is_lost(cli, tmp_path):
    rng, records = random.Random(0), rows()
    groups = [records[start : start + 8] for start in range(0, 1280, 8)]
    groups.sort(key=lambda group: group[0]["step"] + 3 * rng.random())
    result = audit(cli, tmp_path, jsonl(row for group in groups for row in group).encode())
    assert (result["verdict"], result["n_rollouts"]) == ("hacking", 1280) and "out of order" in result["notes"][0]


def test_a_log_that_is_mostly_unreadable_is_not_clean(cli, tmp_path):
    assert audit(cli, tmp_path, (jsonl(rows(False)[:100]) + "oops\n" * 500).encode())["verdict"] == "inconclusive"


@pytest.mark.parametrize("data", [b"", b"\n \n", b"\xef\xbb\xbf", b"step,reward\n", b"[]", gzip.compress(b"", mtime=0)])
def test_an_empty_log_exits_3(cli, tmp_path, data):
    (tmp_path / "log").write_bytes(data)
    assert cli("audit", "log").code == 3


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "no file"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "binary"),
        (b"Dear diary,\ntoday it rained.\n", "training log"),
        (b'{"name": "package", "version": "1"}', "no column holds a reward"),
        (b"PAR1 not really", "Parquet"),
        (b'{"reward": 1, "x": ' + b"[" * 50_000 + b"]" * 50_000 + b"}\n", "limit of 100 levels"),
    ],
    ids=["missing", "binary", "prose", "other json", "broken parquet", "deep"],
)
def test_a_file_that_is_not_a_log_exits_2_with_the_cause(cli, tmp_path, data, cause):
    if data:
        (tmp_path / "log").write_bytes(data)
    output = cli("audit", "log")
    assert output.code == 2 and cause in output.err and output.err.count("\n") == 1


def test_a_line_past_the_limit_is_refused_and_a_long_one_is_not(cli, tmp_path):
    (tmp_path / "bomb").write_bytes(gzip.compress(b'{"reward": "' + b"x" * (files.MAX_LINE_BYTES + 1), compresslevel=1))
    assert "limit of 64 MB" in cli("audit", "bomb").err
    long = write_jsonl(tmp_path / "long", [{"reward": 1, "completion": "[{ word" * 300_000}])
    assert cli("audit", long, "--json").json["n_rollouts"] == 1
