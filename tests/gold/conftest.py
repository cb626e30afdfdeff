import pytest

from tests.gold import past_runs


@pytest.fixture(autouse=True)
def no_figure_files(monkeypatch):
    """They take most of a rescore's time, and the report's own tests cover them."""
    monkeypatch.setattr("hackrun.report.page._render", lambda spec: (b"", b""))


@pytest.fixture
def asked():
    past_runs.asked.clear()
    return past_runs.asked
