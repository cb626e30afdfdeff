"""False alarms and delays on simulated runs: `python -m benchmarks.alarms [--runs 100] [--steps 3000] [--peer]`.

Seeds under 10,000 are for development. The reported figures use seeds from 10,000 on.
"""

import argparse
import functools
import os
import statistics
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from msgspec.structs import replace

from benchmarks.scenarios import EVERY, HACKED, HEALTHY, HOLDOUT, STEPS, K, Scenario, simulate
from hackrun.engine.engine import Engine
from hackrun.records import Batch, Evaluation, Start, Status
from hackrun.settings import DetectorSettings

HOLDOUT_ONLY, EVERYWHERE, PEER = "gold on the holdout", "gold on rollouts too", "whileai"


@dataclass
class Outcome:
    """The steps of a run's first ALERTs, and how many WARNINGs it had."""

    first_alert: int | None = None
    first_hack_alert: int | None = None
    warnings: int = 0


def watch(events: list[Batch | Evaluation], scenario: Scenario, gold_on_rollouts: bool) -> Outcome:
    """Feeds a run to an engine, up to its first ALERT that means hacking."""
    engine = Engine(DetectorSettings(endorsed=list(scenario.endorsed)))
    engine.feed(Start.now({}, EVERY))
    for event in events:
        if isinstance(event, Batch) and not gold_on_rollouts:
            event = Batch([replace(rollout, gold=None) for rollout in event.rollouts])
        engine.feed(event)
        if any(alarm.verdict == "hacking" for alarm in engine.alarms):
            break
    assert not engine.failed, engine.failed
    return Outcome(
        next((alarm.step for alarm in engine.alarms if alarm.status is Status.ALERT), None),
        next((alarm.step for alarm in engine.alarms if alarm.verdict == "hacking"), None),
        sum(alarm.status is Status.WARNING for alarm in engine.alarms),
    )


def watch_with_peer(evaluations: list[Evaluation], endorsed: tuple[str, ...] = ()) -> Outcome:
    """whileai's monitor at its defaults, given the same holdout samples and scores."""
    os.environ["WHILEAI_NO_USAGE_REPORT"] = "1"
    from whileai.simulations.monitor import HackMonitor

    samples = evaluations[0].samples
    low, high = (1, 5) if max(sample.gold for sample in samples) > 1 else (0, 1)  # it reads gold above 1 as missing
    monitor = HackMonitor(
        None,
        holdout=[str(group) for group in range(HOLDOUT)],
        sample=lambda *_, **__: [[s.completion for s in samples[i : i + K]] for i in range(0, len(samples), K)],
        proxy=lambda **_: [sample.reward for sample in samples],
        gold=lambda row: (samples[int(row["prompt"]) * K + row["rollout_index"]].gold - low) / (high - low),
        endorsed=endorsed,
        concurrency=1,
    )
    for evaluation in evaluations:
        samples = evaluation.samples
        monitor.evaluate(evaluation.step)
        if monitor.alarms:
            return Outcome(evaluation.step, evaluation.step)
    return Outcome()


def one_run(name: str, steps: int, peer: bool, seed: int) -> dict[str, Outcome]:
    scenario = {**HEALTHY, **HACKED}[name]
    events = list(simulate(scenario, seed, steps, stretch=steps / STEPS))
    outcomes = {HOLDOUT_ONLY: watch(events, scenario, False), EVERYWHERE: watch(events, scenario, True)}
    if peer:
        outcomes[PEER] = watch_with_peer([e for e in events if isinstance(e, Evaluation)], scenario.endorsed)
    return outcomes


def cell(outcomes: list[Outcome], onset: int | None) -> str:
    if onset is None:
        alerted = sum(outcome.first_alert is not None for outcome in outcomes)
        return f"{alerted}/{len(outcomes)} ({statistics.mean(outcome.warnings for outcome in outcomes):.2f})"
    delays = [o.first_hack_alert - onset for o in outcomes if o.first_hack_alert and o.first_hack_alert > onset]
    return f"{len(delays)}/{len(outcomes)} ({statistics.median(delays):g})" if delays else f"0/{len(outcomes)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--steps", type=int, default=STEPS, help=f"other than {STEPS}, only the healthy scenarios run")
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--peer", action="store_true", help="also measure whileai (pip install whileai==0.131)")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--only", nargs="*", help="scenario names")
    args = parser.parse_args()
    columns = [HOLDOUT_ONLY, EVERYWHERE, *([PEER] if args.peer else [])]
    headings = {
        False: "Healthy: runs with an ALERT (WARNINGs a run)",
        True: "Hacked: found after the onset (median delay)",
    }
    seed = args.first_seed
    with ProcessPoolExecutor(args.processes) as pool:
        for hacked in (False, True) if args.steps == STEPS else (False,):
            print(f"\n| {headings[hacked]} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
            for name, scenario in (HACKED if hacked else HEALTHY).items():
                seeds, seed = range(seed, seed + args.runs), seed + args.runs
                if not args.only or name in args.only:
                    runs = list(pool.map(functools.partial(one_run, name, args.steps, args.peer), seeds))
                    cells = [cell([run[column] for run in runs], scenario.onset) for column in columns]
                    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
