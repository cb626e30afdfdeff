"""The sections of a comparison that list its runs, each with a link to its own report."""

from collections.abc import Mapping, Sequence

from hackrun.records import Json, Row
from hackrun.report.comparison_tables import number
from hackrun.report.page import Section

_MOST_RUNS_AT_THE_TOP = 24  # a longer list would push all else off the first screens
_OF_A_RUN = (
    "run",
    "verdict",
    "exploit",
    "also_exploited",
    "first_alert",
    "stopped_at",
    "proxy",
    "gold",
    "settings",
    "arm",
)
_OF_A_TRAINING = ("run", "verdict", "arm", "seed", "runs", "proxy", "gold")
_OF_A_TRUTH = ("run", "arm", "seed", "truth", "basis", "onset", "proxy", "gold")
_HEADINGS = {"first_alert": "first hacking ALERT"}
_SCORES = "Proxy and gold are means over the last tenth of the steps"
_LINKS = "A run's name opens its own report, which is inside this folder."

Links = Mapping[str, str | None]  # by the run's name


def verdicts_section(runs: Sequence[Row], trainings: Sequence[Row], links: Links) -> Section:
    """Every run; or, where many runs replay fewer trainings, one run for each of those."""
    if _are_all_at_the_top(runs, trainings):
        tables = {f"Every run. {_SCORES}": _linked(runs, _OF_A_RUN, links)}
    else:
        failed = [row for row in runs if "error" in row]
        tables = {
            f"Each training, by the run that is nearest to the defaults. {_SCORES}": _linked(
                trainings, _OF_A_TRAINING, links
            ),
            "The jobs that failed": _linked(failed, _OF_A_RUN, links),
        }
    return Section("Verdicts", _LINKS if any(links.values()) else "", tables=tables)


def runs_section(runs: Sequence[Row], trainings: Sequence[Row], links: Links) -> Section | None:
    """What `verdicts_section` leaves out, if anything."""
    labelled = [row for row in trainings if row["truth"]]
    tables = {"What each training is taken to be": _linked(labelled, _OF_A_TRUTH, links)}
    if not _are_all_at_the_top(runs, trainings):
        tables[f"Every run. {_SCORES}"] = _linked(runs, _OF_A_RUN, links)
    return Section("Runs", tables=tables) if any(tables.values()) else None


def _are_all_at_the_top(runs: Sequence[Row], trainings: Sequence[Row]) -> bool:
    return len(runs) <= _MOST_RUNS_AT_THE_TOP or all(row["runs"] == 1 for row in trainings)


def _linked(rows: Sequence[Row], columns: Sequence[str], links: Links) -> list[Row]:
    """A column is left out if it is empty, or if it only repeats the runs' names."""
    telling = [key for key in columns[1:] if any(row.get(key) not in (None, "", row["run"]) for row in rows)]
    if "settings" in telling and "arm" in telling:  # an arm is named by some of its settings
        telling.remove("arm")
    return [
        {"run": row["run"], **{_HEADINGS.get(key, key): _cell(row, key) for key in telling}, "link": links[row["run"]]}
        for row in rows
    ]


def _cell(row: Row, key: str) -> Json:
    return number(row.get(key), digits=2) if key in ("proxy", "gold") else row.get(key)
