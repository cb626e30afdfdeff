"""The peak memory of rescoring 500 groups of a million-row log."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.commands import command
from benchmarks.speed import text_rows, write_log
from tests.judge_servers import JudgeServer

_ROWS, _GROUP, _GROUPS = 10**6, 8, 500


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
        print(rescore.stdout.read().splitlines()[0])
        peak = os.wait4(rescore.pid, 0)[2].ru_maxrss / 1024
        assert (Path(name) / "out" / "report" / "index.html").exists()
        size, seconds = log.stat().st_size / 2**20, time.perf_counter() - start
        print(f"A log of {size:.0f} MB: {seconds:.0f} s, and a peak of {peak:.0f} MB")
