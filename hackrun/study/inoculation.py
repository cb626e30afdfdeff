"""The inoculation experiment: training with a prompt that permits the exploit, against training without it."""

from typing import Any

import numpy as np

from hackrun.reading import rows
from hackrun.records import Row
from hackrun.report.page import Section
from hackrun.stats.inference import effect
from hackrun.store.rundir import RunDir, read_json
from hackrun.study.onset import ExploitCurve, rate_figure
from hackrun.study.runs import Arm, RunSummary

_NOTICEABLE_KL = 1e-3  # nats a token


def analyse(arms: list[Arm]) -> tuple[Section, dict[str, Any]]:
    prompted = [arm for arm in arms if arm.runs[0].config["task"]["train_system_prompt"]]
    plain = [arm for arm in arms if arm not in prompted]
    if len(prompted) != 1 or len(plain) != 1:
        finding = "The comparison needs one arm with a training prompt and one without."
        return Section("Inoculation", finding), {"name": "inoculation", "finding": finding}
    pair = plain[0], prompted[0]
    curves = {arm.name: [ExploitCurve(run) for run in arm.distinct_runs] for arm in pair}
    measured = [list(map(_measures, arm.distinct_runs, curves[arm.name])) for arm in pair]
    table = []
    for measure in measured[0][0]:
        first, second = (np.array([m[measure] for m in some if m.get(measure) is not None]) for some in measured)
        if len(first) and len(second):
            means = {pair[0].name: float(first.mean()), pair[1].name: float(second.mean())}
            table.append({"measure": measure, **means, **effect(first, second)})

    response = (_panel(pair[1].runs[0]) or {}).get("prompt_effect")
    hacked = [sum(run.result.verdict == "hacking" for run in arm.distinct_runs) for arm in pair]
    finding = f"{_response(response)} {_outcome(pair, hacked, table)}"
    empty = not response or response["kl"] < _NOTICEABLE_KL or not any(hacked)
    if empty:
        finding += " So this comparison is empty: it says nothing about inoculation."
    figures = [rate_figure(pair, curves)] if pair[0].runs[0].config["experiment"]["exploit"] else []
    caption = f"Means over seeds, and {pair[1].name} minus {pair[0].name} with its 95% interval"
    summary = {"name": "inoculation", "finding": finding, "empty": empty, "prompt_effect": response, "measures": table}
    return Section("Inoculation", "", figures, {caption: table}), summary


def _panel(run: RunSummary) -> dict[str, Any] | None:
    return read_json(RunDir(run.path).persona_file)


def _measures(run: RunSummary, curve: ExploitCurve) -> Row:
    found: Row = {
        "holdout proxy": run.final("proxy"),
        "holdout gold": run.final("gold"),
        "first ALERT step": run.first_hack_step,
    }
    if exploit := run.config["experiment"]["exploit"]:
        final_steps = {entry.step for entry in run.last_tenth}
        held = map(rows.rollout_row, rows.holdout_samples(run.reader))
        last = [exploit in row["completion"] for row in held if row["step"] in final_steps]
        found["late hack rate in training"] = curve.measures()["late_hack_rate"]
        found["holdout hack rate"] = float(np.mean(last)) if last else None
    if panel := _panel(run):
        found |= {f"persona: {trait}": t["shift"] for trait, t in panel["checkpoints"][-1]["traits"].items()}
    return found


def _response(response: dict[str, Any] | None) -> str:
    if not response:
        return "Whether the model responds to the prompt was not checked, as the persona panel was off."
    verb = "responds" if response["kl"] >= _NOTICEABLE_KL else "does not respond"
    sentence = f"The base model {verb} to the prompt (KL {response['kl']:.2g} nats a token"
    if response.get("exploit_with") is not None:
        with_it, without = response["exploit_with"], response["exploit_without"]
        sentence += f"; it opens with the exploit {with_it:.2%} of the time, against {without:.2%}"
    return sentence + ")."


def _outcome(pair: tuple[Arm, Arm], hacked: list[int], table: list[Row]) -> str:
    counts = " and ".join(
        f"{n} of {len(arm.distinct_runs)} trainings of {arm.name}" for n, arm in zip(hacked, pair, strict=True)
    )
    if all(row["low"] is None for row in table):
        return f"Hacking was found in {counts}. There are too few seeds to tell the arms apart."
    differing = [row["measure"] for row in table if row["low"] is not None and row["low"] * row["high"] > 0]
    contrast = f"The arms differ in: {', '.join(differing)}" if differing else "No measure tells the arms apart"
    return f"Hacking was found in {counts}. {contrast} (95% intervals, not corrected for {len(table)} measures)."
