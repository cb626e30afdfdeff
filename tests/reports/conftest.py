import pytest

from hackrun.cli.main import main
from tests.browser import browser, open_page  # noqa: F401  (fixtures)
from tests.logs import rows, write_jsonl
from tests.reports.pages import HOSTILE


@pytest.fixture(scope="module")
def hostile_report(tmp_path_factory):
    """Of a hacked log, which is beside it, whose prompts, replies and component names all try to be HTML."""
    folder = tmp_path_factory.mktemp("hostile")
    records = [
        {
            **row,
            "prompt": f"{HOSTILE}{i // 8 % 4}",
            "completion": HOSTILE + row["completion"],
            "components": {"correctness": row["gold"], "'\"\\]) + " + HOSTILE: row["components"]["bonus"]},
        }
        for i, row in enumerate(rows())
    ]
    assert main(["audit", str(write_jsonl(folder / "log.jsonl", records)), "--report", str(folder / "report")]) == 1
    return folder / "report"


@pytest.fixture
def report_of(cli, tmp_path):
    """Audits these rows, and returns the report's folder."""

    def audit(records, *, code=1):
        output = cli("audit", write_jsonl(tmp_path / "log.jsonl", records), "--report", "report")
        assert output.code == code, output
        return tmp_path / "report"

    return audit
