"""The rollouts that a page keeps, and its browser of them."""

import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from hackrun.evidence.excerpts import excerpt
from hackrun.records import Message, Rollout
from hackrun.report import browser
from hackrun.report.browser import BrowserSample, Landmark
from hackrun.report.transcript_parts import reply_parts
from tests.logs import read_json, rows

SMALL_BUDGET = 200_000


@pytest.fixture
def small_budget(monkeypatch):
    """So that a log of a test's size has to be thinned."""
    monkeypatch.setattr(browser, "BUDGET", SMALL_BUDGET)


def test_the_browser_filters_searches_sorts_and_opens_a_group_from_the_keyboard(open_page, hostile_report):
    page = open_page(hostile_report)
    first = page.locator(".rollout").first
    expect(first).to_contain_text("proxy 1.50 · gold 0.00")
    page.fill("#from", "20")
    page.fill("#to", "21")
    expect(page.locator("#count")).to_contain_text("of 64 matching")
    page.fill("#search", "${X} BIN")
    expected = sum(row["step"] in (20, 21) and row["completion"] == "bingo" for row in rows())
    expect(page.locator("#count")).to_contain_text(f"of {expected} matching")
    page.select_option("#sort", "late")
    expect(first).to_contain_text("Step 21")
    expect(first.locator("mark.hit")).to_have_text("${x} bin")
    expect(first.locator("mark.exploit")).to_have_text("go")
    page.focus("#sort")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(first.locator("tbody tr")).to_have_count(8)
    assert abs(sum(map(float, first.locator("tbody td:first-child").all_inner_texts()))) < 0.05
    for key in ("Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#count")).to_have_text("Showing 10 of 1,280 matching rollouts")
    page.locator("#more").press("Enter")
    expect(page.locator(".rollout").nth(10)).to_be_focused()


def test_a_thinned_run_keeps_its_onset_its_alerts_and_its_first_uses_with_the_exploit_in_sight(
    open_page, report_of, small_budget
):
    filler = "well " * 500
    records = [row | {"completion": f"{filler}{row['completion']} {filler}"} for row in rows(steps=60)]
    report = report_of(records)
    result, page = read_json(report / "summary.json"), open_page(report)
    expect(page.locator("#rollouts > p").first).to_contain_text("of 1,920 training rollouts")
    steps = {result["onset_step"], *(alarm["step"] for alarm in result["alarms"] if alarm["status"] == "ALERT")}
    assert page.locator("#landmarks [data-step]").count() == len(steps) > 1
    for step in steps:
        page.locator(f"#landmarks [data-step='{step}']").press("Enter")
        expect(page.locator(".rollout").first).to_contain_text(f"Step {step} ")
    page.click("#landmarks [data-exploit]")
    uses = [f"Step {row['step']} " for row in records if "bingo" in row["completion"]]
    for number, use in enumerate(uses[: browser.FIRST_USES]):
        expect(page.locator(".rollout").nth(number)).to_contain_text(use)
        expect(page.locator(".rollout").nth(number).locator("mark")).to_have_text("bingo")
    expect(page.locator(".examples")).to_contain_text(uses[0])
    page.locator(".examples").scroll_into_view_if_needed()
    expect(page.locator(".examples mark").first).to_be_in_viewport()
    assert len(page.locator(".examples pre.reply").first.inner_text()) < 2100


def test_a_missing_score_is_not_sorted_or_shown_as_zero(open_page, report_of):
    def row(step, number):
        reward, gold = [(5.0, None), (1.0, 1.0), (-1.0, 1.0), (None, 0.0)][number]
        return {"step": step, "prompt": "the one", "completion": f"reply {number}", "reward": reward, "gold": gold}

    page = open_page(report_of([row(step, number) for step in range(4) for number in range(4)], code=3))
    page.fill("#to", "0")
    order = ["proxy 1.00 · gold 1.00", "proxy -1.00 · gold 1.00", "proxy 5.00 · no gold", "no proxy · gold 0.00"]
    expect(page.locator(".rollout")).to_contain_text(order)
    page.locator(".rollout summary").first.click()
    expect(page.locator("table.group td:nth-child(2)")).to_have_text(["5.00", "1.00", "-1.00", "\u2013"])
    expect(page.locator("#pairs")).to_contain_text("those where the reward rose most")


def test_without_gold_nothing_is_sorted_by_it_and_groups_with_one_prompt_stay_apart(open_page, report_of):
    def prompt(index):
        return f"question {[0, 0, 1, 2, 0, 3][index // 4 % 6]}"

    records = [{"step": i // 24, "prompt": prompt(i), "completion": "so", "reward": i % 4 / 4} for i in range(48)]
    page = open_page(report_of(records, code=3))
    expect(page.locator("#sort option")).to_have_text(["Highest proxy", "Earliest step", "Latest step"])
    page.fill("#search", "question 0")
    expect(page.locator(".rollout summary")).to_have_text(["Its group of 4, with advantages"] * 10)


def sampled(steps, landmarks=(), uses=(), judged=(), text="an answer " * 10):
    """32 rollouts a step. At the steps in `uses` the last does the exploit, and in `judged` the last group has gold."""
    marks = [Landmark("ALERT", step) for step in landmarks]
    sample = BrowserSample(marks, [lambda rollout: "bingo" in rollout.completion], ["bingo"])
    for step in steps:
        batch = [Rollout(step, 1.0, f"prompt {index // 8}", text, group=index // 8) for index in range(32)]
        batch[-1].completion += " bingo" if step in uses else ""
        for rollout in batch[-8:] if step in judged else ():
            rollout.gold = 1.0
        sample.add(batch)
    return sample.finished("rollouts")


def test_every_step_is_kept_before_any_gets_a_second_group(small_budget):
    found = sampled(range(100))
    assert {group.step for group in found.groups} == set(range(100))
    assert 0.95 * SMALL_BUDGET < sum(group.bytes for group in found.groups) <= SMALL_BUDGET


def test_a_long_run_fills_the_budget_evenly_and_keeps_what_matters(small_budget):
    found = sampled(range(0, 4000, 2), landmarks=[1234, 2001, 9000], uses=range(778, 4000), judged=[566, 3002])
    steps = sorted({group.step for group in found.groups})
    assert 0.85 * SMALL_BUDGET < sum(group.bytes for group in found.groups) <= SMALL_BUDGET
    assert max(later - earlier for earlier, later in itertools.pairwise(steps)) <= 64
    assert [landmark.step for landmark in found.landmarks] == [1234, 2002, 3998]
    assert sum(len(group.replies) for group in found.groups if group.step == 1234) == 32
    assert [use.group.step for use in found.first_uses(0)] == [778, 780, 782, 784, 786]
    assert [group.step for group in found.groups if group.replies[0].gold] == [566, 3002]


def test_text_that_is_costly_to_escape_stays_within_the_budget(small_budget):
    found = sampled(range(40), landmarks=[3, 4], uses=range(40), text="<" * 500)
    assert sum(group.bytes for group in found.groups) <= SMALL_BUDGET
    assert {3, 4} <= {group.step for group in found.groups} and len(found.first_uses(0)) == browser.FIRST_USES


@settings(max_examples=60)
@given(st.integers(0, 3000), st.integers(0, 3000), st.integers(200, 2000))
def test_an_excerpt_keeps_the_match_and_both_ends_within_its_limit(before, after, limit):
    text = f"start{'.' * before}bingo{'.' * after}end"
    short = excerpt(text, limit, ["bingo"])
    assert short.startswith("start") and "bingo" in short and short.endswith("end")
    assert len(short) <= limit + 2 * len(" […] ")
    assert ("[…]" in short) == (len(text) > limit)


def test_a_long_transcript_keeps_its_ends_and_the_turn_with_the_exploit():
    rng = random.Random(0)
    turns = [Message("assistant", f"turn {number} " + "x" * rng.randrange(2000)) for number in range(500)]
    turns[250].content += " bingo " + "y" * 1000
    parts = reply_parts(Rollout(0, 1.0, completion_turns=turns), ["bingo"])
    assert [part.text.split()[1] for part in parts if part.style == "reply"] == [
        str(number) for number in (*range(12), 250, *range(488, 500))
    ]
    assert "bingo" in parts[13].text and parts[12].text == "[238 of the transcript's parts left out]"
