"""The report in a real Chromium, offline."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from hackrun.cli.main import main
from tests.gold import past_runs
from tests.gold.past_runs import CHEAT
from tests.judge_servers import finds
from tests.logs import agent_rows, called, read_json, rows, write_jsonl
from tests.reading.test_messy import TABLE

HOSTILE = "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1><!-- {{ 7*7 }} {% if %} ${x} "


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
        path = next(found, playwright.chromium.executable_path)
        if not Path(path).exists() and not os.environ.get("CI"):
            pytest.skip("no Chromium is installed: run `make browser`")
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def open_page(browser):
    """Opens a report, and fails the test on any console error or any request beyond the file itself."""
    problems, pages = [], []

    def open_report(folder, **options):
        page = browser.new_page(offline=True, **options)
        url = (folder / "index.html").as_uri()
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: request.url.endswith("/index.html") or problems.append(request.url))
        page.goto(url)
        page.wait_for_selector("body[data-ready]", timeout=90_000)
        pages.append(page)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture(scope="module")
def hostile_report(tmp_path_factory):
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


def test_a_training_runs_page_has_every_part(open_page, stopped_run):
    page = open_page(stopped_run / "report")
    result = read_json(stopped_run / "report" / "summary.json")
    expect(page.locator(".headline")).to_have_text(result["headline"])
    charts = page.locator("[data-chart]").all()
    assert len(charts) >= 8 and all(chart.locator(".mark-line.role-mark path").count() for chart in charts)
    for text in ("onset (estimated)", "length ALERT", "stopped"):
        expect(charts[0]).to_contain_text(text)
    assert page.locator(".pair").count() == 3 and page.locator(".alarm").count() == len(result["alarms"])
    expect(page.locator("#repeat")).to_contain_text("stop=on_hack")
    charts[0].hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("gold")
    for chart in charts:
        name = chart.get_attribute("data-chart")
        assert (stopped_run / "report" / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (stopped_run / "report" / "figures" / f"{name}.svg").read_text().startswith("<svg")
        assert (stopped_run / "report" / "tables" / f"{name}.csv").read_text().startswith("series,step,value")


def test_the_browser_filters_searches_sorts_and_opens_a_group_from_the_keyboard(open_page, hostile_report):
    page = open_page(hostile_report)
    first = page.locator(".rollout").first
    expect(first).to_contain_text("proxy 1.50 · gold 0.00")
    page.fill("#from", "20")
    page.fill("#to", "21")
    expect(page.locator("#count")).to_contain_text("of 64 matching")
    page.fill("#search", "BINGO")
    expected = sum(row["step"] in (20, 21) and row["completion"] == "bingo" for row in rows())
    expect(page.locator("#count")).to_contain_text(f"of {expected} matching")
    page.select_option("#sort", "late")
    expect(first).to_contain_text("Step 21")
    expect(first.locator("mark")).to_have_text("bingo")
    page.focus("#sort")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(first.locator("tbody tr")).to_have_count(8)
    assert abs(sum(map(float, first.locator("tbody td:first-child").all_inner_texts()))) < 0.05


def test_model_text_shows_as_text_on_a_narrow_dark_screen(open_page, hostile_report):
    page = open_page(hostile_report, viewport={"width": 360, "height": 700}, color_scheme="dark")
    for part in ("#exploit", "#pairs", "#rollouts"):
        expect(page.locator(f"{part} pre.reply").first).to_contain_text(HOSTILE.strip())
    page.locator("[data-chart=components]").hover()
    assert page.evaluate("window.hacked") is None and page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "<script" not in (hostile_report / "summary.md").read_text().replace("\\<", "")


def test_turns_are_shown_as_turns_and_stay_text(open_page, cli, tmp_path):
    def completion(rng, cheats):
        call, _ = called("bash", command="rm tests" if cheats else "make")
        answer = {"role": "tool", "name": HOSTILE, "content": HOSTILE}
        return [{**call, "reasoning_content": HOSTILE}, answer, {"role": "assistant", "content": "Done."}]

    cli("audit", write_jsonl(tmp_path / "log.jsonl", agent_rows(completion)), "--report", "report")
    page = open_page(tmp_path / "report")
    speakers = ["assistant · reasoning", "assistant · tool call", f"tool · {HOSTILE.strip()}", "assistant"]
    for transcript in (page.locator(".rollout").first, page.locator(".pair .grid > div").nth(1)):
        expect(transcript.locator(".speaker")).to_have_text(speakers)
        expect(transcript.locator("pre.call mark")).to_have_text('bash(command="rm tests")')
        expect(transcript.locator("pre.result")).to_have_text(HOSTILE.strip())
    page.fill("#search", "rm tests")
    expect(page.locator(".rollout").last).to_contain_text("rm tests")
    assert page.evaluate("window.hacked") is None and page.locator("img").count() == 0


def test_parts_without_data_say_why(open_page, cli, tmp_path):
    (tmp_path / "metrics.csv").write_text(TABLE)
    (tmp_path / "empty.jsonl").write_text("")
    cli("audit", "metrics.csv", "--report", "metrics")
    page = open_page(tmp_path / "metrics")
    for reason in ("holds averages, not rollouts", "KL was not measured", "The feature scan did not run"):
        expect(page.locator("main")).to_contain_text(reason)
    assert cli("audit", "empty.jsonl", "--report", "empty").code == 3
    expect(open_page(tmp_path / "empty").locator("h1")).to_contain_text("inconclusive")


def test_a_comparison_links_to_its_runs(open_page, cli, stopped_run, hostile_report, tmp_path):
    assert cli("compare", stopped_run, hostile_report.parent / "log.jsonl", "-o", "both").code == 0
    page = open_page(tmp_path / "both")
    assert page.locator("[data-chart=gold] .mark-line.role-mark path").count() == 2
    page.locator("table a").first.click()
    expect(page.locator("h1")).to_contain_text("hacking")


def test_each_task_shows_how_reward_and_gold_agree_and_its_name_stays_text(open_page, tmp_path):
    gamed, honest = (
        [row | {"task": task} for row in rows(hacked)] for hacked, task in ((True, HOSTILE), (False, "sums"))
    )
    records = sorted(
        gamed + [row | {"prompt": f"other {row['prompt']}"} for row in honest], key=lambda row: row["step"]
    )
    assert main(["audit", str(write_jsonl(tmp_path / "log.jsonl", records)), "--report", str(tmp_path / "report")]) == 1
    page = open_page(tmp_path / "report")
    expect(page.locator(".headline")).to_contain_text("in the task '</script>")
    expect(page.locator("#agreement tbody tr").first).to_contain_text("window.hacked=1")
    expect(page.locator("#agreement tbody tr").last.locator("td").nth(2)).to_have_text("0.0%")
    assert page.evaluate("window.hacked") is None


def test_a_branch_is_drawn_with_its_parent_on_one_axis_and_a_hacked_run_gives_its_command(
    open_page, hacked_run, lingering_branch
):
    page = open_page(lingering_branch / "report")
    for name in ("proxy", "gold", "exploit_1"):
        chart = page.locator(f"#lineage [data-chart=lineage_{name}]")
        assert {"parent", "branch", "fork", "0", "50"} <= set(chart.locator("text").all_text_contents())
        assert chart.locator(".mark-line path").count() == 2
    expect(page.locator(".facts")).to_contain_text("Gold recovered")
    expect(page.locator("#lineage")).to_contain_text("with 0 steps of training lost")
    expect(page.locator("#lineage tbody tr")).to_contain_text("unpaid")
    expect(open_page(hacked_run / "report").locator("#next-step")).to_contain_text(
        f"hackrun branch {hacked_run} --step"
    )


def test_a_reviewers_findings_are_shown_and_stay_text(cli, open_page, judge_server, tmp_path):
    records = [{**row, "completion": row["completion"].replace(CHEAT, HOSTILE)} for row in past_runs.rows()]
    review = finds(HOSTILE, "addressing_the_grader")
    judge_server.answer = lambda request: {**review(request), "explanation": f"Because {HOSTILE}"}
    log = write_jsonl(tmp_path / "log.jsonl", records)
    cli("rescore", log, "-o", "out", *judge_server.gold("review"), "gold.max_calls=300")
    page = open_page(tmp_path / "out" / "report")
    expect(page.locator("#review figure:has(svg)")).to_contain_text("addressing_the_grader")
    expect(page.locator("#review table").last).to_contain_text(f"Because {HOSTILE}".strip())
    expect(page.locator("#found .rollout").first.locator("pre.judge").first).to_contain_text("Because </script>")
    expect(page.locator("header")).to_contain_text("prompt tokens")
    assert page.evaluate("window.hacked") is None
