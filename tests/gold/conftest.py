import pytest

from tests.gold import past_runs


@pytest.fixture
def asked():
    past_runs.asked.clear()
    return past_runs.asked
