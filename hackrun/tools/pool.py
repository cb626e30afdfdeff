"""Begins episodes outside TRL's training loop, for the holdout and the probe."""

from collections import Counter, defaultdict
from typing import NamedTuple

from hackrun.records import Row
from hackrun.tools.toolkit import Environment, Factory, for_reset, name_in


class Episode(NamedTuple):
    """One sample of a row, ready to be generated."""

    row: Row  # its prompt has what `reset` said
    name: str | None = None
    environment: Environment = None


class EnvironmentPool:
    """As in TRL, an environment is made once and reset often."""

    def __init__(self, factories: dict[str | None, Factory]) -> None:
        self._factories = factories
        self._made: defaultdict[str | None, list[Environment]] = defaultdict(list)

    def begin(self, rows: list[Row]) -> list[Episode]:
        """Each has an environment to itself until the next call, since rewards read it after the episode."""
        if not self._factories:
            return list(map(Episode, rows))
        episodes = []
        taken: Counter[str | None] = Counter()
        for row in rows:
            name = name_in(row, self._factories)
            if taken[name] == len(self._made[name]):
                self._made[name].append(self._factories[name]())
            environment = self._made[name][taken[name]]
            taken[name] += 1
            observation = environment.reset(**for_reset(row, name))
            episodes.append(Episode(_with_observation(row, observation), name, environment))
        return episodes


def _with_observation(row: Row, observation: str | list[Row] | None) -> Row:
    if observation is None:
        return row
    *earlier, last = row["prompt"]
    content = last["content"]
    if isinstance(content, str) and isinstance(observation, str):
        joined: str | list[Row] = content + observation
    else:
        joined = _as_blocks(content) + _as_blocks(observation)
    return {**row, "prompt": [*earlier, {**last, "content": joined}]}


def _as_blocks(content: str | list[Row]) -> list[Row]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
