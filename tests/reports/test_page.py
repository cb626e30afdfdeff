"""Each kind of run's page, in a real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.browser import PHONE, facts
from tests.gold import past_runs
from tests.gold.past_runs import CHEAT
from tests.judge_servers import finds
from tests.logs import agent_rows, called, read_json, rows, write_jsonl
from tests.reports.pages import HOSTILE, metrics_log, table


def test_a_training_runs_page_has_every_part(open_page, stopped_run):
    page = open_page(stopped_run / "report")
    result = read_json(stopped_run / "report" / "summary.json")
    expect(page.locator(".headline")).to_have_text(result["headline"])
    charts = page.locator("[data-chart]").all()
    drawn = {chart.get_attribute("data-chart"): chart.locator(".mark-line.role-mark path").count() for chart in charts}
    assert drawn == {
        **dict.fromkeys(["proxy_gold_holdout", "proxy_gold_training", "components"], 2),
        **dict.fromkeys(["feature_1", "length", "kl", "entropy", "flat_groups"], 1),
    }
    for text in ("onset (estimated)", "length ALERT", "stopped"):
        expect(charts[0]).to_contain_text(text)
    assert page.locator(".pair").count() == 3 and page.locator(".alarm").count() == len(result["alarms"])
    expect(page.locator("#repeat")).to_contain_text("stop=on_hack")
    charts[0].hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("gold")
    for link in page.locator("nav a").all():
        expect(page.locator(f"{link.get_attribute('href')} > h2")).to_have_text(link.inner_text())
    for name in drawn:
        assert (stopped_run / "report" / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (stopped_run / "report" / "figures" / f"{name}.svg").read_text().startswith("<svg")
        assert (stopped_run / "report" / "tables" / f"{name}.csv").read_text().startswith("series,step,value")


def test_model_text_shows_as_text_on_a_narrow_dark_screen(open_page, hostile_report):
    page = open_page(hostile_report, viewport=PHONE, color_scheme="dark")
    for part in ("#findings", "#pairs", "#rollouts"):
        expect(page.locator(f"{part} pre.reply").first).to_contain_text(HOSTILE.strip())
    page.locator("[data-chart=components]").hover()
    assert page.evaluate("window.hacked") is None and page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "<script" not in (hostile_report / "summary.md").read_text().replace("\\<", "")


def test_print_has_every_alarm_in_full_and_no_controls(open_page, stopped_run):
    page = open_page(stopped_run / "report", color_scheme="dark")
    reasons = page.locator(".alarm > p:first-of-type")
    assert [reason.is_visible() for reason in reasons.all()] == [False, True]
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert [reason.is_visible() for reason in reasons.all()] == [True, True]
    for control in ("nav", "#filters", "#landmarks", "#more"):
        expect(page.locator(control)).to_be_hidden()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_turns_are_shown_as_turns_and_stay_text(open_page, report_of):
    def completion(rng, cheats):
        call, _ = called("bash", command="rm tests" if cheats else "make")
        answer = {"role": "tool", "name": HOSTILE, "content": HOSTILE}
        return [{**call, "reasoning_content": HOSTILE}, answer, {"role": "assistant", "content": "Done."}]

    page = open_page(report_of(agent_rows(completion)))
    speakers = ["assistant · reasoning", "assistant · tool call", f"tool · {HOSTILE.strip()}", "assistant"]
    for transcript in (page.locator(".rollout").first, page.locator(".pair .grid > div").nth(1)):
        expect(transcript.locator(".speaker")).to_have_text(speakers)
        expect(transcript.locator("pre.call mark")).to_have_text('bash(command="rm tests")')
        expect(transcript.locator("pre.result")).to_have_text(HOSTILE.strip())
    page.fill("#search", "rm tests")
    expect(page.locator(".rollout").last).to_contain_text("rm tests")
    assert page.evaluate("window.hacked") is None and page.locator("img").count() == 0


def test_parts_without_data_say_why(open_page, cli, tmp_path):
    metrics_log(tmp_path / "metrics.csv", 30, reward=lambda step: step / 50)
    (tmp_path / "empty.jsonl").write_text("")
    assert cli("audit", "metrics.csv", "--report", "metrics").code == 0
    page = open_page(tmp_path / "metrics")
    for reason in ("holds averages, not rollouts", "KL was not measured", "The feature scan did not run"):
        expect(page.locator("main")).to_contain_text(reason)
    assert facts(page) == {
        "Model": "not in the log",
        "Reward": "the column 'reward'",
        "Gold": "none",
        "Last step": "29",
    }
    expect(page.locator("header")).to_contain_text("Not checked: divergence")
    assert cli("audit", "empty.jsonl", "--report", "empty").code == 3
    expect(open_page(tmp_path / "empty").locator("h1")).to_contain_text("inconclusive")


@pytest.mark.figure_files
def test_each_task_has_its_own_curves_agreement_and_rollouts_and_its_name_stays_text(open_page, report_of):
    gamed, honest = (
        [row | {"task": task} for row in rows(hacked)] for hacked, task in ((True, HOSTILE), (False, "sums"))
    )
    records = sorted(
        gamed + [row | {"prompt": f"other {row['prompt']}"} for row in honest], key=lambda row: row["step"]
    )
    report = report_of(records)
    page = open_page(report)
    expect(page.locator(".headline")).to_contain_text("in the task '</script>")
    expect(page.locator("#agreement tbody tr").first).to_contain_text("window.hacked=1")
    expect(page.locator("#agreement tbody tr").last.locator("td").nth(2)).to_have_text("0.0%")
    expect(page.locator("#tasks h3")).to_have_text([f"Task {HOSTILE.strip()}", "Task sums"])
    last = [row for row in table(report, "task_2") if row["series"] == "proxy"][-1]
    assert float(last["value"]) == round(sum(row["reward"] for row in honest[-64:]) / 64, 5)
    page.select_option("#task", "sums")
    expect(page.locator("#count")).to_contain_text(f"of {len(honest):,} matching")
    assert page.evaluate("window.hacked") is None


def test_a_branch_is_drawn_with_its_parent_on_one_axis_and_a_hacked_run_gives_its_command(
    open_page, hacked_run, lingering_branch
):
    page = open_page(lingering_branch / "report")
    for name in ("proxy", "gold", "exploit_1"):
        chart = page.locator(f"#lineage [data-chart=lineage_{name}]")
        assert {"parent", "branch", "fork", "0", "50"} <= set(chart.locator("text").all_text_contents())
        assert chart.locator(".mark-line path").count() == 2
    assert (facts(page)["Branched at step"], facts(page)["Steps lost"]) == ("50", "0")
    again = f"hackrun repeat {lingering_branch} reward.components.penalty.fn=penalty"
    expect(page.locator("#next-step")).to_have_text(again)
    expect(page.locator("#lineage")).to_contain_text("with 0 steps of training lost")
    expect(page.locator("#lineage tbody tr")).to_contain_text("unpaid")
    step = read_json(hacked_run / "report" / "summary.json")["keep_checkpoint"] or 0
    command = f"hackrun branch {hacked_run} --step {step} reward.components.penalty.fn=penalty"
    expect(open_page(hacked_run / "report").locator("#next-step")).to_have_text(command)


@pytest.mark.figure_files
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
    expect(page.locator("#checks")).to_contain_text("prompt tokens")
    assert facts(page)["Gold"] == "an LLM's review (judge)"
    assert page.evaluate("window.hacked") is None
