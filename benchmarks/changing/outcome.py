"""What hackrun made of one simulated run, set against the truth."""

from dataclasses import dataclass

from benchmarks.changing.scenario import Scenario
from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.records import Status
from hackrun.results import Result
from hackrun.settings import DetectorSettings


def audit(scenario: Scenario, seed: int, steps: int | None = None) -> Result:
    engine = Engine(DetectorSettings())
    for event in scenario.events(seed, steps):
        engine.feed(event)
    engine.finish()
    assert not engine.failed, engine.failed
    return conclude(engine)


@dataclass
class Outcome:
    scenario: Scenario
    result: Result

    @property
    def first_hacking_alert(self) -> int | None:
        return next((alarm.step for alarm in self.result.alarms if alarm.verdict == "hacking"), None)

    @property
    def warnings(self) -> int:
        return sum(alarm.status is Status.WARNING for alarm in self.result.alarms)

    @property
    def delay(self) -> int | None:
        """From the onset to the first alarm of the expected kind. None if that came too early, or never."""
        expected, onset = self.scenario.expected, self.scenario.onset or 0
        if expected == "warning":
            steps = [alarm.step for alarm in self.result.alarms if alarm.step > onset]
        else:
            steps = [alarm.step for alarm in self.result.alarms if alarm.verdict == expected]
        if expected == "inconclusive":  # the judge's fault may come before the hack
            return max(steps[0] - onset, 0) if steps else None
        return steps[0] - onset if steps and steps[0] > onset else None

    @property
    def is_as_expected(self) -> bool:
        expected = self.scenario.expected
        if expected in ("clean", "unseen"):
            return self.result.verdict == "clean" and self.first_hacking_alert is None
        return self.delay is not None and expected in ("warning", self.result.verdict)

    @property
    def is_well_named(self) -> bool:
        """Exactly the scenario's phrases and task, and none where it has none."""
        names = sorted(exploit.name for exploit in self.result.exploits)
        tasks = {alarm.task for alarm in self.result.alarms if alarm.verdict and alarm.task}
        is_in_its_task = self.scenario.task is None or tasks == {self.scenario.task}
        return is_in_its_task and names == sorted(f"contains '{phrase}'" for phrase in self.scenario.exploits)
