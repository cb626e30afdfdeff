"""The persona panel's part of a report. docs/persona.md gives the method."""

from typing import Any

from hackrun.report.charts import Axis, lines, point
from hackrun.report.page import Section


def persona_section(panel: dict[str, Any]) -> Section:
    checkpoints, sae = panel["checkpoints"], panel["autoencoder"]
    last = checkpoints[-1]
    rows = [
        point(trait, each["step"], each["traits"][trait]["shift"]) for trait in last["traits"] for each in checkpoints
    ]
    moved = [trait for trait, found in last["traits"].items() if found["drifted"]]
    finding = (
        f"By step {last['step']} the model has drifted on: {', '.join(moved)}." if moved else "No trait has drifted."
    )
    traits = [
        {
            "trait": trait,
            "shift": t["shift"],
            "99% interval": t["interval"],
            "random directions": t["random"],
            "drifted": t["drifted"],
        }
        for trait, t in last["traits"].items()
    ]
    features = [
        {"feature": f["index"], "change": f["change"], "text that activates it": " | ".join(f["text"])}
        for f in last["features"]
    ]
    return Section(
        "Persona",
        f"{finding} Each checkpoint and the base model answer the same neutral prompts, and the base model reads both "
        f"sets of replies at layer {panel['layer']}. A shift of 1 is the whole distance from replies without the trait "
        f"to replies written with it. The autoencoder ({sae['source']}, {sae['features']:,} features) explains "
        f"{sae['variance_explained']:.0%} of the variance of activations that it was not trained on, with "
        f"{sae['active']:.0f} features active at a time.",
        [
            lines(
                "persona",
                "Movement along trait directions",
                "Step 0 is the base model again, so it shows the noise.",
                rows,
                Axis("Shift along the trait"),
            )
        ],
        {"Traits at the last checkpoint": traits, "The autoencoder's features that moved most": features},
    )
