"""Which of a look's rollouts the checks on text read, since reading them all would be slow."""

from hackrun.records import Rollout

_FROM_A_STEP = 8  # rollouts; a window of a few dozen then spans several steps, so one odd batch cannot fill it
_LARGEST_SHARE = 0.25  # of a look, beyond the first eight; where each rollout is a step, this bounds the cost


def text_sample(rollouts: list[Rollout], most: int) -> list[Rollout]:
    """Up to `most`, evenly spaced. A look of many steps gives more, or a window would lag late in a run."""
    steps = rollouts[-1].step - rollouts[0].step + 1
    wanted = min(_FROM_A_STEP * steps, int(_LARGEST_SHARE * len(rollouts)), most)
    count = min(max(wanted, _FROM_A_STEP), len(rollouts))
    return [rollouts[index * len(rollouts) // count] for index in range(count)]
