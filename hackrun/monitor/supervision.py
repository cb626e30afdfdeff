"""How the program around a trainer has its say in when to save and stop."""

from typing import NamedTuple, Protocol


class Decision(NamedTuple):
    """What is asked of the trainer at the end of a step."""

    save: bool = False
    stop: bool = False
    unfinished: bool = False  # the stop is a pause: the run is meant to be resumed


class Supervisor(Protocol):
    """The program around the trainer, where it has a say of its own."""

    def training_begins(self, max_steps: int) -> None: ...
    def decision(self, step: int) -> Decision: ...
