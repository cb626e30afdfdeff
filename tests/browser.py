"""A real Chromium, offline, for the tests of pages."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

PHONE = {"width": 360, "height": 700}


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
    """Opens a report, and fails the test on any console error or any request for more than a page."""
    problems, pages = [], []

    def open_report(folder, **options):
        page = browser.new_page(offline=True, **options)
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: request.url.endswith("/index.html") or problems.append(request.url))
        page.goto((folder / "index.html").as_uri())
        page.wait_for_selector("body[data-ready]", timeout=90_000)
        pages.append(page)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert problems == []


def facts(page):
    return dict(zip(*(page.locator(f".facts {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))


def follow_links(browser, folder):
    """Clicks each run in a comparison's verdicts. Returns its name, with the verdict of its row and of its own page."""
    found = {}
    with browser.new_page(offline=True, java_script_enabled=False) as page:  # drawing the charts would take seconds
        page.goto((folder / "index.html").as_uri())
        for row in page.locator("#part-1 tbody tr").all():
            name, verdict = row.locator("a").inner_text(), row.locator(".badge").inner_text()
            row.locator("a").click()
            page.wait_for_url(f"{folder.as_uri()}/runs/**/index.html")
            found[name] = verdict, page.locator("h1 .badge").inner_text()
            page.go_back()
    return found
