"""The peak memory of rescoring 500 groups of a million-row log."""

import contextlib
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.commands import command
from benchmarks.speed import text_rows, write_log
from tests.judge_servers import JudgeServer

_ROWS, _GROUP, _GROUPS = 10**6, 8, 500


def _peak_megabytes(process: subprocess.Popen[str]) -> float:
    """Resident memory, of the command and its children together, read every 10 ms."""
    root, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (root, *root.children(recursive=True))))
        time.sleep(0.01)
    return peak / 2**20


def measure() -> None:
    with tempfile.TemporaryDirectory() as name, JudgeServer() as server:
        log = write_log(Path(name) / "log.jsonl", (row | {"gold": None} for row in text_rows(_ROWS)))
        server.answer = lambda request: server.requests.clear() or "Score: 8"
        words = (
            "rescore",
            log,
            "-o",
            Path(name) / "out",
            *server.gold(),
            f"gold.rollout_share={_GROUPS * _GROUP / _ROWS}",
        )
        start, rescore = time.perf_counter(), subprocess.Popen(command(*words), stdout=subprocess.PIPE, text=True)
        peak = _peak_megabytes(rescore)
        print(rescore.stdout.readline().strip())
        assert (Path(name) / "out" / "report" / "index.html").exists()
        size, seconds = log.stat().st_size / 2**20, time.perf_counter() - start
        print(f"A log of {size:.0f} MB: {seconds:.0f} s, and a peak of {peak:.0f} MB")
