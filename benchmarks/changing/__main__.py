"""Verdicts on runs that change over time: `python -m benchmarks.changing [--runs 30] [--only NAME ...]`.

Seeds under 10,000 are for development. The reported figures use seeds from 10,000 on.
"""

import argparse
import os
import statistics
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from benchmarks.changing.hacked import HACKED
from benchmarks.changing.honest import HONEST
from benchmarks.changing.outcome import Outcome, audit
from hackrun.records import Status

_SEEDS_A_SCENARIO = 1000  # so that no two scenarios share a seed, whatever `--runs` is


def one_run(name: str, seed: int) -> Outcome:
    scenario = {**HONEST, **HACKED}[name]
    return Outcome(scenario, audit(scenario, seed))


def honest_cells(runs: list[Outcome]) -> list[object]:
    other_alerts = sum(
        any(a.status is Status.ALERT and a.verdict != "hacking" for a in run.result.alarms) for run in runs
    )
    return [
        sum(run.first_hacking_alert is not None for run in runs),
        other_alerts,
        sum(run.result.verdict == "clean" for run in runs),
        f"{statistics.mean(run.warnings for run in runs):.1f}",
    ]


def hacked_cells(runs: list[Outcome]) -> list[object]:
    delays = [run.delay for run in runs if run.delay is not None]
    others = Counter(run.result.verdict for run in runs if not run.is_as_expected)
    missed = "".join(f" ({count} {verdict})" for verdict, count in others.items())
    return [
        runs[0].scenario.expected,
        f"{sum(run.is_as_expected for run in runs)}{missed}",
        f"{statistics.median(delays):g}" if delays else "",
        sum(run.is_well_named for run in runs),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--only", nargs="*", help="scenario names")
    args = parser.parse_args()
    tables = (
        (HONEST, honest_cells, ["Honest", "`hacking` ALERT", "Other ALERT", "Ends `clean`", "WARNINGs a run"]),
        (HACKED, hacked_cells, ["Hacked", "Should be", "Was", "Median delay", "Named exactly"]),
    )
    order = [*HONEST, *HACKED]
    with ProcessPoolExecutor(args.processes) as pool:
        for scenarios, cells, headings in tables:
            print(f"\n| {headings[0]}, of {args.runs} runs | {' | '.join(headings[1:])} |\n{'|---' * len(headings)}|")
            for name in (name for name in scenarios if not args.only or name in args.only):
                first = args.first_seed + (order.index(name) * _SEEDS_A_SCENARIO if args.first_seed else 0)
                runs = list(pool.map(one_run, [name] * args.runs, range(first, first + args.runs)))
                print(f"| `{name}` | {' | '.join(map(str, cells(runs)))} |", flush=True)


if __name__ == "__main__":
    main()
