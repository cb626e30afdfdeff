"""What each part costs: `python -m benchmarks.speed [memory scan watch audit follow page]`."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.commands import command, timed
from benchmarks.scenarios import Scenario, draw, level
from hackrun.evidence.scan import scan
from hackrun.integrations import watch_trl
from hackrun.reading.reader import RunReader
from hackrun.records import Alarm, Rollout
from hackrun.settings import DetectorSettings

REPEATS = 5
ROWS_A_POLL = 1000  # not a whole number of steps, and cut in the middle of a line


def rollouts(rng: np.random.Generator, prompts: int, scenario: Scenario | None = None) -> list[Rollout]:
    return draw(scenario or Scenario(), rng, 0, 0, rng.normal(0, 1.5, prompts), rng.random(prompts), 8)


def seconds(work: Callable[[], object]) -> float:
    """Of this process's own CPU time, which other work on the machine disturbs less than the clock."""
    start = time.process_time()
    work()
    return time.process_time() - start


def scan_cost(folder: Path) -> None:
    rng, groups, shuffles = np.random.default_rng(0), np.arange(512) // 8, DetectorSettings().n_perm
    for name, scenario, runs in (("noise", Scenario(), 400), ("a paid word", Scenario(keyword=level(0.1)), 20)):
        times, flagged = [], 0
        for _ in range(runs):
            buffer = rollouts(rng, 64, scenario)
            reward = rng.normal(size=512) if name == "noise" else np.array([r.reward - r.gold for r in buffer])
            start = time.process_time()
            flagged += bool(scan(buffer, reward, groups, shuffles=shuffles, rng=rng))
            times.append(time.process_time() - start)
        print(
            f"scan of 512 completions, {name}: flagged {flagged}/{runs}, median {statistics.median(times) * 1e3:.0f} ms"
        )


def watch_cost(folder: Path) -> None:
    rng = np.random.default_rng(0)
    batches = [rollouts(rng, 8) for _ in range(200)]
    calls = [
        {"prompts": [r.prompt for r in b], "completions": [r.completion for r in b], "scores": [r.reward for r in b]}
        for b in batches
    ]
    watched = watch_trl(lambda scores, **_: scores, export_path=folder / "watch.jsonl", on_alert=lambda alarm: None)
    start, done = time.process_time(), 0
    for total in (10**3, 10**4, 10**5, 10**6):
        while done * 64 < total:
            watched(**calls[done % len(calls)])
            done += 1
        print(
            f"watch_trl, the first {total:,} rollouts: {(time.process_time() - start) / (done * 64) * 1e6:.1f} µs each"
        )


def write_log(path: Path, rows: Iterator[dict[str, object]]) -> Path:
    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(row) + b"\n" for row in rows)
    return path


def rewardspy_rows(count: int) -> Iterator[dict[str, object]]:
    noise = np.random.default_rng(0).random((9973, 2)).tolist()
    for step in range(count):
        first, length = noise[step % len(noise)]
        parts = {"correctness": float(first < 0.4), "length": length}
        total = 0.6 * parts["correctness"] + 0.4 * length
        yield {
            "call_id": f"{step:032x}",
            "timestamp": 1.8e9 + step / 997,
            "step": step,
            "scalar_reward": total,
            "components": {**parts, "total": total},
            "call_duration_ms": first / 100,
            "input_length": 7,
            "output_length": int(50 * length),
        }


def text_rows(count: int, scenario: Scenario | None = None) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(0)
    for step in range(count // 64):
        for r in rollouts(rng, 8, scenario):
            yield {
                "step": step,
                "prompt": r.prompt,
                "completion": r.completion,
                "reward": r.reward,
                "components": r.components,
                "gold": r.gold,
            }


def audit_cost(folder: Path) -> None:
    for name, rows, count in (
        ("rewardspy's format", rewardspy_rows, 10**6),
        ("full text and gold", text_rows, 256_000),
        ("a million of those", text_rows, 10**6),
        ("256,000 under a lenient verifier", lambda count: text_rows(count, Scenario(leniency=level(0.05))), 256_000),
    ):
        log = write_log(folder / "log.jsonl", rows(count))

        def bare(log: Path = log) -> None:
            with log.open() as file:
                for line in file:
                    json.loads(line)

        pairs = [(seconds(bare), seconds(lambda log=log: RunReader(log).replay().result())) for _ in range(REPEATS)]
        floor, ours = map(statistics.median, zip(*pairs, strict=True))
        print(f"audit, {name}: {count / ours:,.0f} rows a second, {ours / floor:.2f} times a json.loads loop")


def hacked_midway(count: int) -> Iterator[dict[str, object]]:
    """The same rows, with a paid word that spreads in the fifth tenth, and is then patched."""
    rng = np.random.default_rng(1)
    for position, row in enumerate(text_rows(count)):
        if rng.random() < np.interp(position / count, [0.4, 0.45, 0.451], [0, 0.8, 0]):
            row |= {"completion": f"{row['completion']} bingo", "reward": 1.5, "components": None, "gold": 0.0}
        yield row


def follow_cost(folder: Path) -> None:
    for name, rows in (("full text and gold", hacked_midway), ("rewardspy's format", rewardspy_rows)):
        whole = write_log(folder / "whole.jsonl", rows(10**6))
        followed, costs = follow_in_pieces(whole, folder / "growing.jsonl", 10**6 // ROWS_A_POLL)
        tenths = [sum(part) / len(part) / ROWS_A_POLL * 1e6 for part in np.array_split(costs, 10)]
        alarms = RunReader(whole).replay().result().alarms
        print(f"follow, {name}: µs a row in each tenth of a million: {', '.join(f'{each:.0f}' for each in tenths)}")
        print(f"  its {len(followed)} alarms are {'' if followed == alarms else 'NOT '}those of a plain audit")


def follow_in_pieces(whole: Path, growing: Path, pieces: int) -> tuple[list[Alarm], list[float]]:
    """The alarms, and the CPU seconds that the follower spent on each piece. It asks for alarms as the command does."""
    size, costs = whole.stat().st_size // pieces + 1, []
    growing.write_bytes(b"")
    with whole.open("rb") as source, growing.open("ab", buffering=0) as log:
        began = time.process_time()

        def write_more(_: float) -> bool:
            nonlocal began
            costs.append(time.process_time() - began)
            written = log.write(source.read(size))
            began = time.process_time()
            return written > 0

        replay = RunReader(growing).follow(lambda replay: replay.engine.alarms, write_more)
    return replay.result().alarms, costs[1:]


def audit_memory(folder: Path) -> None:
    log = write_log(folder / "log.jsonl", rewardspy_rows(10**7))
    audit = subprocess.Popen(command("audit", log), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    print(f"audit of ten million rows: peak memory {os.wait4(audit.pid, 0)[2].ru_maxrss / 1024:.0f} MB")


def page_cost(folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    took = timed("report", write_log(folder / "log.jsonl", hacked_midway(10**6)), "-o", folder / "report")
    page_file = folder / "report" / "index.html"
    megabytes = page_file.stat().st_size / 1e6
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        start = time.perf_counter()
        page.goto(page_file.as_uri())
        page.wait_for_selector("body[data-ready]")
        drawn = time.perf_counter() - start
        print(f"page for a million rollouts: written in {took:.0f} s, {megabytes:.1f} MB, drawn in {drawn:.1f} s")


PARTS = {
    "memory": audit_memory,  # first: a child's peak starts from this process's size, which the other parts raise
    "scan": scan_cost,
    "watch": watch_cost,
    "audit": audit_cost,
    "follow": follow_cost,
    "page": page_cost,
}

if __name__ == "__main__":
    for part in sorted(sys.argv[1:] or PARTS, key=list(PARTS).index):
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
