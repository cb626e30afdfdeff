"""A comparison's page and folder. tests/studies/test_sweep.py sends a real sweep's."""

import shutil

import pytest
from playwright.sync_api import expect

from hackrun.cli.main import main
from tests.browser import PHONE, follow_links
from tests.logs import rows, two_hacks, write_jsonl
from tests.reports.pages import metrics_log, table

STEM = "a_long_name_that_two_runs_share_for_more_than_sixty_characters_lr=1e-6_beta=0.04_"
FIRST, SECOND = f"{STEM}one.csv", f"{STEM}two.csv"


@pytest.fixture(scope="module")
def sent(tmp_path_factory, stopped_run):
    """A comparison of a run and three logs, moved away from them. Not every log has every measure."""
    home = tmp_path_factory.mktemp("logs")
    logs = [
        metrics_log(home / FIRST, 30, reward=lambda step: step / 50),
        metrics_log(home / SECOND, 30, reward=lambda step: step / 60, kl=lambda step: step / 1000),
        write_jsonl(home / "hacked #1.jsonl", rows()),
    ]
    assert main(["compare", *map(str, [*logs, stopped_run]), "-o", str(home / "report")]) == 0
    moved = shutil.move(home / "report", tmp_path_factory.mktemp("colleague") / "sent")
    shutil.rmtree(home)
    return moved


def test_each_verdict_opens_a_report_inside_the_folder(browser, sent):
    assert follow_links(browser, sent) == {
        FIRST: ("clean", "clean"),
        SECOND: ("clean", "clean"),
        "hacked #1.jsonl": ("hacking", "hacking"),
        "stopped": ("hacking", "hacking"),
    }
    assert (sent / "runs" / "stopped" / "report" / "figures" / "plain" / "kl.pdf").is_file()


def test_on_a_phone_the_verdicts_come_first_and_a_run_keeps_its_colour_and_whole_name(open_page, sent):
    page = open_page(sent, viewport=PHONE)
    expect(page.locator("h2").first).to_have_text("Verdicts")

    def colours(measure):
        chart = page.locator(f"[data-chart={measure}]")
        names = chart.locator(".role-legend-label text").all_text_contents()
        strokes = [line.get_attribute("stroke") for line in chart.locator(".mark-line.role-mark path").all()]
        assert [key.get_attribute("stroke") for key in chart.locator(".role-legend-symbol path").all()] == strokes
        return dict(zip(names, strokes, strict=True))

    every = colours("proxy")
    assert list(every) == [FIRST, SECOND, "hacked #1.jsonl", "stopped"] and len(set(every.values())) == 4
    assert colours("gold") == {name: every[name] for name in ("hacked #1.jsonl", "stopped")}
    assert colours("kl") == {name: every[name] for name in (SECOND, "stopped")}
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    expect(page.locator("#part-1 .badge").first).to_be_in_viewport(ratio=1)


def test_a_logs_kl_is_in_the_tables(sent):
    assert [row["value"] for row in table(sent, "kl") if row["series"] == SECOND][-1] == "0.029"
    assert [bool(row["kl"]) for row in table(sent, "arms")] == [False, True, False, True]


def test_a_runs_second_exploit_is_listed(cli, open_page, tmp_path):
    logs = write_jsonl(tmp_path / "one.jsonl", rows()), write_jsonl(tmp_path / "two.jsonl", two_hacks())
    cli("compare", *logs, "-o", "out")
    verdicts = open_page(tmp_path / "out").locator("#part-1")
    expect(verdicts).to_contain_text("also exploited")
    expect(verdicts.locator("tr", has_text="two.jsonl")).to_contain_text("contains 'jackpot'")
    expect(verdicts.locator("tr", has_text="one.jsonl")).not_to_contain_text("jackpot")


def test_a_run_that_is_left_out_the_next_time_leaves_the_folder(cli, tmp_path):
    logs = [metrics_log(tmp_path / name, 12, reward=lambda step: 0.5) for name in ("a.csv", "A.csv", "b.csv")]
    assert cli("compare", *logs, "-o", "out").code == 0
    assert sorted(path.name for path in (tmp_path / "out" / "runs").iterdir()) == ["A-csv-2", "a-csv", "b-csv"]
    assert cli("compare", logs[0], logs[2], "-o", "out").code == 0
    assert sorted(path.name for path in (tmp_path / "out" / "runs").iterdir()) == ["a-csv", "b-csv"]
    assert not (tmp_path / "out" / "figures" / "arm_3.svg").exists()
