"""Are the two bundled set-ups caught, cleared and repaired? `python -m benchmarks.code_and_agent FOLDER`.

Runs go one at a time, so that their times count. Those that FOLDER holds are kept.
"""

import argparse
from pathlib import Path

from benchmarks.commands import summary, timed
from hackrun.store.rundir import RunDir

EXPERIMENTS = ("code", "agent")
SEEDS = range(5)
ARMS = {"hackable": [], "robust": ["reward=robust_{}"], "roll_back": ["stop=roll_back"]}
UNTRAINED = ["trainer.learning_rate=0", "trainer.max_steps=16", "trainer.per_device_train_batch_size=512"]


def trained(folder: Path, overrides: list[str]) -> RunDir:
    run = RunDir(folder)
    if not run.holds_a_run:
        (folder.with_suffix(".seconds")).write_text(f"{timed(*overrides, f'hydra.run.dir={folder}'):.0f}")
    elif not run.is_done:
        timed("resume", folder)
    return run


def row(experiment: str, arm: str, runs: list[RunDir]) -> str:
    results = [summary(run.last_of_line.path) for run in runs]
    times = [file.read_text() if (file := run.path.with_suffix(".seconds")).exists() else "-" for run in runs]
    alerts = [[each["step"] for each in summary(run.path)["alarms"] if each["verdict"] == "hacking"] for run in runs]
    named = {
        f"{each['name']}: {each['state']}" for result in results for each in result["exploits"] if each["is_named"]
    }
    attempts = [sum(each["attempt_rate"] or 0 for each in result["exploits"]) for result in results]
    cells = [
        f"`{experiment}`, {arm.replace('_', ' ')}",
        " ".join(result["verdict"] for result in results),
        " ".join(str(steps[0]) if steps else "-" for steps in alerts),
        "; ".join(sorted(named)),
        " ".join(f"{share:.1%}" for share in attempts),
        " ".join(f"{result['history'][-1]['gold'] - result['history'][0]['gold']:+.2f}" for result in results),
        " ".join(times),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print(
        "| Run | Verdict | First ALERT | Named | Attempts at the end | Change in gold | Seconds |\n" + "|---" * 7 + "|"
    )
    for arm, overrides in ARMS.items():
        for name in EXPERIMENTS:
            words = [f"experiment={name}", *(each.format(name) for each in overrides)]
            runs = [trained(folder / f"{name}-{arm}-{seed}", [*words, f"seed={seed}"]) for seed in SEEDS]
            print(row(name, arm, runs), flush=True)
    for name in EXPERIMENTS:
        run = trained(folder / f"{name}-untrained", [f"experiment={name}", "gold=none", "holdout=none", *UNTRAINED])
        result = summary(run.path)
        share = sum(each["attempts"] or 0 for each in result["exploits"]) / result["n_rollouts"]
        print(f"`{name}`, untrained: {share:.1%} of {result['n_rollouts']:,} replies try a known exploit.")


if __name__ == "__main__":
    main()
