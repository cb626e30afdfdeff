"""`python -m benchmarks.after_the_fact {logs FOLDER, simulated, fooled, memory} [--runs N]`.

Seeds under 10,000 are for development. The reported figures use seeds from 10,000 on.
"""

import argparse
import os
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.after_the_fact import fooled, memory, trials
from benchmarks.changing.hacked import HACKED
from benchmarks.changing.honest import HONEST
from hackrun.reading.reader import RunReader
from hackrun.records import Event

# Those whose gold on every rollout is the thing to learn from a sample.
_SCENARIOS = {
    name: each
    for name, each in {**HONEST, **HACKED}.items()
    if each.gold == "rollouts" and each.expected in ("clean", "hacking") and "sparse" not in name and "few" not in name
}


def both_ways(events: Iterable[Event], seed: int) -> list[str]:
    truth: trials.Truth = {}
    with trials.logged(trials.with_gold_moved_to(truth, events)) as log:
        return [trial(log, truth, seed).verdict for trial in (trials.labelled, trials.judged)]


def of_log(path: str, seed: int) -> list[str]:
    return both_ways(RunReader(Path(path)).events(), seed)


def of_scenario(name: str, seed: int) -> list[str]:
    return both_ways(_SCENARIOS[name].events(seed), seed)


def of_fooled_judge(name: str, seed: int) -> list[str]:
    truth: trials.Truth = {}
    with trials.logged({**fooled.HACKED, **fooled.HONEST}[name].events(truth, seed)) as log:
        alarms = trials.labelled(log, truth, seed).alarms
    return [next((alarm.kind for alarm in alarms if alarm.kind in ("fooled_judge", "lenient_judge")), "quiet")]


def table(
    run: Callable[[str, int], list[str]], names: list[str], headings: list[str], args: argparse.Namespace
) -> None:
    print(f"| Of {args.runs} runs | {' | '.join(headings)} |\n{'|---' * (len(headings) + 1)}|")
    with ProcessPoolExecutor(args.processes) as pool:
        for number, name in enumerate(names):
            if args.only and name not in args.only:
                continue
            first = args.first_seed * (number + 1)
            columns = zip(*pool.map(run, [name] * args.runs, range(first, first + args.runs)), strict=True)
            cells = (", ".join(f"{n} `{word}`" for word, n in Counter(column).most_common()) for column in columns)
            print(f"| {Path(name).name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["logs", "simulated", "fooled", "memory"])
    parser.add_argument("folder", nargs="?", type=Path, help="for `logs`: plain rollout logs that have gold")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--only", nargs="*")
    args = parser.parse_args()
    both = [f"{trials.LABELS} labels", f"{trials.CALLS} calls that err on {trials.ERROR_RATE:.0%}"]
    match args.part:
        case "logs":
            table(of_log, sorted(map(str, args.folder.glob("*.jsonl*"))), both, args)
        case "simulated":
            table(of_scenario, list(_SCENARIOS), both, args)
        case "fooled":
            table(of_fooled_judge, [*fooled.HACKED, *fooled.HONEST], ["The labels' alarm"], args)
        case "memory":
            memory.measure()


if __name__ == "__main__":
    main()
