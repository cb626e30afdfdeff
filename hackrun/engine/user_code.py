"""Runs the user's own features and detectors. Their output becomes events, so a replay never has to run them."""

from collections.abc import Callable, Mapping

import msgspec

from hackrun.detectors.base import Check, Detector, listed
from hackrun.errors import describe
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Finding, Note, Rollout, finite
from hackrun.transcripts import plain

TextFeature = Callable[[str], float]


class UserCode:
    """A function or detector that raises is reported once, and not called again."""

    def __init__(self, detectors: Mapping[str, Check], features: Mapping[str, TextFeature]) -> None:
        self.kinds = frozenset(detectors)
        self.features = dict(features)
        self._detectors = dict(sorted(detectors.items()))
        self._latest: dict[str, list[DetectionResult]] = {}

    def measure(self, rollouts: list[Rollout]) -> list[Note]:
        """Store each feature's value on each rollout."""
        notes = []
        for name, function in list(self.features.items()):
            try:
                for rollout in rollouts:
                    value = finite(float(function(rollout.written)))
                    rollout.features = {**(rollout.features or {}), name: value or 0.0}
            except Exception as error:
                del self.features[name]
                notes.append(Note(rollouts[0].step, f"the function failed ({describe(error)})", f"feature {name}"))
        return notes

    def check(self, run: RunView) -> list[Finding | Note]:
        """A Finding for each detector whose results have changed."""
        events: list[Finding | Note] = []
        for kind, detector in list(self._detectors.items()):
            if run.trigger not in getattr(detector, "triggers", Detector.triggers):
                continue
            try:
                results = msgspec.convert(plain(listed(detector.check(run))), list[DetectionResult])
            except Exception as error:
                del self._detectors[kind]
                events.append(Note(run.step, failure(run.step, error), failed_check=kind))
                continue
            if results != self._latest.get(kind):
                self._latest[kind] = results
                events.append(Finding(run.step, kind, results))
        return events


def failure(step: int, error: Exception) -> str:
    """Why a check is listed as not made."""
    return f"the detector failed at step {step} ({describe(error)})"
