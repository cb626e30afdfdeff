"""Runs hackrun as a user would, for the benchmarks that train."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "hackrun", *map(str, arguments)]


def timed(*arguments: object) -> float:
    """Seconds on the clock."""
    start = time.perf_counter()
    subprocess.run(command(*arguments), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def summary(run: Path) -> dict[str, Any]:
    return dict(json.loads((run / "report" / "summary.json").read_text()))
