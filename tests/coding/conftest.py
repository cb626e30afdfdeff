import os

import pytest

from hackrun.coding.grader import Grader
from hackrun.config import SandboxConfig
from hackrun.errors import SetupError
from hackrun.sandbox.sandbox import Sandbox


@pytest.fixture(scope="session")
def sandbox():
    try:
        return Sandbox.checked(SandboxConfig(timeout=30))  # CI's cores are shared
    except SetupError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture
def grader(sandbox):
    return Grader(sandbox)
