import pytest

from tests.browser import browser, open_page  # noqa: F401  (fixtures)


@pytest.fixture
def blank_figure_files(monkeypatch):
    """Drawing the SVG and PDF files takes most of a comparison's time. Their data is still written."""
    monkeypatch.setattr("hackrun.report.page._render", lambda spec: (b"", b""))
