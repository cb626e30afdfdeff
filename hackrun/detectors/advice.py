"""Advice that several detectors give.

An alarm reads the same whoever trained the run, so whatever works only in hackrun's own trainer says so.
"""

HOW_TO_GO_BACK = (
    "If hackrun trained the run, `hackrun branch` does that, with a fixed reward or a penalty on a named exploit, "
    "and stop=roll_back does it unattended."
)
REPAIR = f"Go back to a checkpoint from before the onset. {HOW_TO_GO_BACK}"
PROBE = "`hackrun probe` tries cheats on a reward before you train on it."
ADD_GOLD = "Where the log holds completions, `hackrun label` and `hackrun rescore` can give them gold."
ENDORSE = "If you mean to pay for it, list it in detectors.endorsed."
