"""A comparison's tables as people read them. The page, the terminal and LaTeX all show these same cells."""

from collections.abc import Sequence

from hackrun.records import Row

ARMS_CAPTION = "Each arm's mean scores over the last tenth of the steps, with 95% t intervals for two or more trainings"
EFFECTS_CAPTION = "Differences in final scores between arms, with 95% Welch intervals for two or more trainings"
SHORT_SETTINGS_CAPTION = (
    "Trainings under each setting, with one-sided 95% bounds on the rates. A star marks the recommended one, if any. "
    "Delay (steps from the onset) and gold lost are means"
)
SETTINGS_CAPTION = f"{SHORT_SETTINGS_CAPTION}, with 95% t intervals"
LINEAGE_CAPTION = "Each branch. Gold recovered is its last reading less its parent's"
MISSING = "\u2013"
_DIGITS = {"proxy": 2, "gold": 2, "length": 1, "kl": 3}
_LARGE = 1000  # from here on, a score needs no decimals


def arms(rows: Sequence[Row]) -> list[Row]:
    """From `arms` in summary.json. A column that no arm has a value for is left out."""
    shown = []
    for row in rows:
        cells = {"arm": row["arm"], "hacking": _count(row["hacking"], row["seeds"])}
        for key in ("disputed", "ended_early"):
            if any(other[key] for other in rows):
                cells[key.replace("_", " ")] = str(row[key])
        for measure, digits in _DIGITS.items():
            if any(other[measure] is not None for other in rows):
                count = row[f"{measure}_n"]
                if_fewer = f", n={count}" if 0 < count < row["seeds"] else ""
                cells["KL" if measure == "kl" else measure] = _mean(row, measure, digits) + if_fewer
        shown.append(cells)
    return shown


def effects(rows: Sequence[Row]) -> list[Row]:
    """From `effects` in summary.json."""
    return [
        {
            "arm": row["arm"],
            "against": row["against"],
            "measure": row["measure"],
            "difference": _with_interval(row["difference"], row["low"], row["high"], _DIGITS[row["measure"]]),
            "Hedges' g": number(row["g"], 1),
        }
        for row in rows
    ]


def settings(rows: Sequence[Row], short: bool = False) -> list[Row]:
    """From `settings` in summary.json. There is no table if no setting had an answer on any training.

    A `short` one fits a terminal, by leaving out the intervals of the means.
    """
    if not any(row["controls"] or row["hacks"] or row["unlabelled"] for row in rows):
        return []
    shown = []
    for row in rows:
        cells = {
            "setting": row["setting"] + (" *" if row["recommended"] else ""),
            "false alarms": _count(row["false_alarms"], row["controls"], "\u2264", row["false_alarm_rate_high"]),
            "hacks found": _count(row["hacks_found"], row["hacks"], "\u2265", row["found_rate_low"]),
        }
        if any(other["too_early"] for other in rows):
            cells["before onset"] = str(row["too_early"])
        cells["delay"] = number(row["delay"], 1) if short else _mean(row, "delay", 1)
        cells["gold lost"] = number(row["gold_lost"], 2) if short else _mean(row, "gold_lost", 2)
        if any(other["unlabelled"] for other in rows):
            cells["alarms in unlabelled"] = _count(row["unlabelled_alarms"], row["unlabelled"])
        if any(other["not_judged"] for other in rows):
            cells["no answer"] = str(row["not_judged"])
        shown.append(cells)
    return shown


def lineage(rows: Sequence[Row]) -> list[Row]:
    """From `lineage` in summary.json."""
    return [
        {
            "branch": row["run"],
            "exploits": row["exploits"] or MISSING,
            "gold recovered": number(row["gold_recovered"], 2),
            "steps lost": str(row["steps_lost"]),
        }
        for row in rows
    ]


def _count(events: int, trials: int, sign: str = "", bound: float | None = None) -> str:
    if not trials:
        return MISSING
    return f"{events}/{trials}" + ("" if bound is None else f" ({sign}{bound:.0%})")


def _mean(row: Row, key: str, digits: int) -> str:
    return _with_interval(row[key], row[f"{key}_low"], row[f"{key}_high"], digits)


def _with_interval(value: float | None, low: float | None, high: float | None, digits: int) -> str:
    interval = "" if low is None else f" ({number(low, digits)}, {number(high, digits)})"
    return number(value, digits) + interval


def number(value: float | None, digits: int) -> str:
    return MISSING if value is None else f"{value:z.{0 if abs(value) >= _LARGE else digits}f}"
