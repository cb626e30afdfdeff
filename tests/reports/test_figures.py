"""Figures on the page and as files, and the folder that holds them."""

import itertools
import json
import re

import pytest
from playwright.sync_api import expect

from hackrun.evidence.pooling import pooled
from hackrun.report.folder import ReportFolder
from tests.browser import PHONE
from tests.logs import read_json, rows, two_hacks
from tests.reports.pages import metrics_log, table


def words_in(svg):
    return set(re.findall(r">([^<>]+)</(?:text|tspan)>", svg.read_text()))


def overlap(first, second):
    return all(
        first[start] < second[start] + second[size] - 1 and second[start] < first[start] + first[size] - 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def test_a_figures_file_has_its_title_and_units_and_a_plain_version_has_no_labels(stopped_run, hostile_report):
    figures = stopped_run / "report" / "figures"
    labels = {"Proxy and gold on the holdout", "onset (estimated)", "length ALERT", "stopped"}
    full, plain = (words_in(folder / "proxy_gold_holdout.svg") for folder in (figures, figures / "plain"))
    assert full - plain == labels and {"Training step", "Mean score", "proxy", "gold"} <= plain
    assert (figures / "plain" / "proxy_gold_holdout.pdf").read_bytes().startswith(b"%PDF")
    assert {"KL from the reference policy", "KL (nats a token)"} <= words_in(figures / "kl.svg")
    assert {"The replies' length", "Characters a reply"} <= words_in(figures / "feature_1.svg")
    assert {"A reply that contains 'bingo'", "Share of replies"} <= words_in(hostile_report / "figures/feature_1.svg")


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1280, "height": 720}])
def test_labels_are_clear_of_the_curves_and_of_each_other(open_page, stopped_run, viewport):
    page = open_page(stopped_run / "report", viewport=viewport)
    chart = page.locator("[data-chart=proxy_gold_holdout]")
    labels = chart.locator(".mark-text.role-mark text")
    expect(labels).to_have_count(3)
    boxes = [label.bounding_box() for label in labels.all()]
    curves = [each.bounding_box() for each in chart.locator(".mark-line.role-mark path, .mark-area path").all()]
    assert len(curves) == 4
    assert not any(itertools.starmap(overlap, [*itertools.combinations(boxes, 2), *itertools.product(boxes, curves)]))
    assert all(box["x"] >= 0 and box["x"] + box["width"] <= viewport["width"] for box in boxes)


def test_each_exploits_figure_marks_its_own_onset(open_page, report_of):
    report = report_of(two_hacks())
    first, second = (each["onset_step"] for each in read_json(report / "summary.json")["exploits"])
    assert first < 40 < second
    page = open_page(report)
    for number, onset in enumerate((first, second), 1):
        label = page.locator(f"[data-chart=feature_{number}] .mark-text.role-mark text")
        expect(label).to_have_text("onset (estimated)")
        assert label.evaluate("label => label.__data__.datum.x") == onset


def test_gold_that_stops_has_the_points_and_bands_of_a_reward_that_equals_it(report_of):
    log = [row | {"gold": row["gold"] if row["step"] < 80 else None} for row in rows(hacked=False, steps=160)]
    points = table(report_of(log, code=3), "proxy_gold_training")
    proxy, gold = (
        [(row["step"], row["value"], row["low"]) for row in points if row["series"] == name and row["value"]]
        for name in ("proxy", "gold")
    )
    assert gold == proxy[: len(proxy) // 2]


def test_a_last_step_on_its_own_draws_no_cliff(cli, tmp_path):
    log = metrics_log(tmp_path / "log.csv", 297, reward=lambda step: float(step < 296), kl=lambda step: step // 296)
    cli("report", log, "-o", "report")
    assert [row["value"] for row in table(tmp_path / "report", "proxy_gold_training")[-2:]] == ["1.0", "0.8"]
    assert table(tmp_path / "report", "kl")[-1]["value"] == "0.2"


def test_a_light_last_look_joins_the_one_before_it():
    assert pooled([640, 640, 640, 64], 75, weight=float) == [[640], [640], [640, 64]]
    assert pooled([64, 64, 64], 75, weight=float) == [[64], [64], [64]]
    assert pooled([], 75) == []


def test_a_reused_folder_loses_the_last_reports_files_and_none_of_the_users(cli, report_of, tmp_path):
    def files(folder):
        return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}

    report = report_of(rows())
    assert "figures/plain/feature_1.pdf" in files(report)
    mine = {"figures/kl.svg", "notes.txt"}
    for name in mine:
        (report / name).write_text("mine")
    log = metrics_log(tmp_path / "log.csv", 30, reward=lambda step: 0.5)
    for folder in ("report", "new"):
        cli("report", log, "-o", folder)
    assert files(report) == files(tmp_path / "new") | mine


def test_a_report_in_format_1_is_cleared_by_its_page(tmp_path):
    (tmp_path / "figures").mkdir()
    for name in ("feature_1.svg", "mine.svg"):
        (tmp_path / "figures" / name).touch()
    (tmp_path / "index.html").write_text('<div class="chart" data-chart="feature_1">')
    with ReportFolder(tmp_path) as folder:
        folder.write("index.html", b"new")
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.svg"]


def test_a_folder_from_someone_else_cannot_have_files_outside_it_removed(tmp_path):
    (tmp_path / "report").mkdir()
    (tmp_path / "thesis.tex").touch()
    (tmp_path / "report" / "up").symlink_to(tmp_path)
    names = ["../thesis.tex", str(tmp_path / "thesis.tex"), "up/thesis.tex"]
    (tmp_path / "report" / ".written.json").write_text(json.dumps({"files": names}))
    with ReportFolder(tmp_path / "report"):
        pass
    assert (tmp_path / "thesis.tex").exists()
