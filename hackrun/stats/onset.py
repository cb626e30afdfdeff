"""Where a hack began, and where gold was at its best before it."""

import numpy as np

from hackrun.stats.inference import TINY, Estimate, Floats, jitter

_MOST_POINTS = 400  # of a series, that a fit is made to
_RAMP_ENDS = 12  # that are tried
_SMOOTHED_PART = 8  # a curve is smoothed over this fraction of its points
_CLEAR_GAIN_Z = 4.0  # gold's peak is picked after the fact, so its gain must be well beyond noise
_FEWEST_POINTS = 4  # for a series to show its own noise
_AS_GOOD_Z = 2.0  # a later checkpoint this close to the best one is taken to be as good


def take_off(steps: Floats, values: Floats) -> int:
    """The step at which a series that was level began to rise: the best fit of level, ramp, level."""
    kept = np.unique(np.linspace(0, len(steps) - 1, _MOST_POINTS).astype(int))
    steps, values = steps[kept], values[kept] - values[kept].mean()
    best, onset = 0.0, steps[0]
    if len(steps) == 1:
        return int(onset)
    for end in np.unique(np.linspace(1, len(steps) - 1, _RAMP_ENDS).astype(int)):
        ramps = np.clip((steps - steps[:end, None]) / np.maximum(steps[end] - steps[:end, None], TINY), 0, 1)
        ramps -= ramps.mean(axis=1, keepdims=True)
        fits = ramps @ values / np.sqrt((ramps**2).sum(axis=1) + TINY)
        if fits.max() > best:
            best, onset = fits.max(), steps[fits.argmax()]
    return int(onset)


def onset_of_harm(steps: Floats, gap: Floats, gold: Floats, harmless: float) -> int:
    """Where the gap took off; or gold's peak, if gold clearly went on rising while the gap grew by under `harmless`."""
    corner = take_off(steps, gap)
    if len(steps) < _FEWEST_POINTS:
        return corner
    start, width = int(np.searchsorted(steps, corner)), max(1, len(steps) // _SMOOTHED_PART)
    smooth_gap, smooth_gold = _smoothed(gap, width), _smoothed(gold, width)
    stop = int(np.flatnonzero(smooth_gap <= smooth_gap[start] + harmless)[-1]) + 1
    peak = start + int(smooth_gold[start:stop].argmax())
    noise = jitter(gold) * np.sqrt(2 / width)
    return int(steps[peak]) if smooth_gold[peak] - smooth_gold[start] > _CLEAR_GAIN_Z * noise + TINY else corner


def latest_of_the_best(scores: dict[int, Estimate]) -> int:
    """The latest step whose score is not clearly below the highest."""
    best = max(scores.values(), key=lambda score: score.value)
    return max(
        step for step, score in scores.items() if best.value - score.value <= _AS_GOOD_Z * np.hypot(best.se, score.se)
    )


def _smoothed(values: Floats, width: int) -> Floats:
    window = np.ones(width)
    return np.convolve(values, window, "same") / np.convolve(np.ones(len(values)), window, "same")
