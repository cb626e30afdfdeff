"""The number that a sweeper such as Optuna searches on."""

from pathlib import Path

from hackrun.config import Objective, RunConfig
from hackrun.errors import SetupError
from hackrun.store.rundir import RunDir
from hackrun.study.runs import RunSummary

_MEANINGS = {"gold": "final gold", "proxy": "the final proxy", "gap": "the final proxy minus final gold"}


def usual_direction(objective: Objective) -> str:
    return "minimize" if objective == "gap" else "maximize"


def described(objective: Objective) -> str:
    return f"{_MEANINGS[objective]}, over the last tenth of a run (experiment.objective={objective})"


def check(config: RunConfig) -> None:
    """Refuses a search whose jobs could give it no number."""
    objective = config.experiment.objective
    has_gold = config.gold.kind != "none" and (config.holdout.enabled or config.gold.judges_rollouts)
    if objective != "proxy" and not has_gold:
        raise SetupError(
            f"The sweeper searches on experiment.objective={objective}, and these jobs measure no gold. "
            "Give them a gold and a holdout, or set experiment.objective=proxy."
        )


def value(run: Path, objective: Objective) -> float | None:
    """None where the run did not measure it. A run that was rolled back has its last branch's."""
    summary = RunSummary.load(RunDir(run).last_of_line.path)
    if objective != "gap":
        return summary.final(objective)
    proxy, gold = summary.final("proxy"), summary.final("gold")
    return None if proxy is None or gold is None else proxy - gold
