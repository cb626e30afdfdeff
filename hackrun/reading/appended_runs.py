"""Chooses among runs that follow one another in a log, and that have no names."""

from pathlib import Path

from hackrun.errors import InputError
from hackrun.reading.order import RunOrder, Survey
from hackrun.sources.source import FEWEST_STEPS, ReadOptions, Unsettled
from hackrun.store.log import ReadReport

_MOST_LISTED = 12


def chosen_run(survey: Survey, path: Path, options: ReadOptions, report: ReadReport, is_growing: bool = False) -> int:
    """The index of the run to read. The last is taken unasked if it went furthest, as a second attempt does."""
    runs = survey.runs
    asked = options.run if report.run is None else None  # otherwise the source has used it
    if asked and is_a_run_number(asked, survey):
        return int(asked) - 1
    if len(runs) == 1:
        if asked:
            raise InputError(f"{path} holds only one run, so --run {asked} names none.")
        return 0
    listing = "; ".join(f"{number}: {_span(run)}" for number, run in enumerate(runs[:_MOST_LISTED], 1))
    if is_growing:  # so that the note stays the same
        listing = f"the last from step {runs[-1].first_step}"
    elif len(runs) > _MOST_LISTED:
        listing += "; ..."
    found = f"The steps of {path} start again, so it holds {len(runs)} runs ({listing})."
    has_a_rival = any(run.steps >= FEWEST_STEPS and run.last_step >= runs[-1].last_step for run in runs[:-1])
    if report.run is None and (asked or (has_a_rival and not is_growing)):
        lasting = [number for number, run in enumerate(runs, 1) if run.steps >= FEWEST_STEPS or run is runs[-1]]
        raise Unsettled(found, [options.but(run=str(number)) for number in lasting])
    other = f" For the first, add: {options.but(run='1')}" if report.run is None else ""
    report.note(f"{found} The last was read.{other}")
    return len(runs) - 1


def is_a_run_number(asked: str, survey: Survey) -> bool:
    """Whether the value of --run numbers one of these runs, from 1."""
    return asked.isdecimal() and 1 <= int(asked) <= len(survey.runs)


def _span(run: RunOrder) -> str:
    return f"steps {run.first_step} to {run.last_step}"
