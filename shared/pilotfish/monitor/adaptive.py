"""How long an adaptive schedule waits, from how often the page has changed.

For a given number of checks, the mean delay to a change is least when each page waits in proportion to the
square root of its mean time between changes. Doubling and halving would neglect the slow pages.
"""

import math
from collections.abc import Sequence

# The seconds watched and the changes seen up to the last change, both fading, and that change's time.
Rhythm = Sequence[float]

_FADE = 0.8  # at each change, so that about the last five count
_MEMORY = 1000  # in shortest intervals, so that a page which wakes after a year is soon followed closely
_CALM_SHARE = 1 / 12  # of the time since the last change: by this a still page reaches the longest interval


def after_check(rhythm: Rhythm, shortest: float, now: float, *, changed: bool) -> list[float]:
    seconds, changes, since = rhythm or (0, 0, now)
    if not changed or now - since < shortest / 2:  # the pages of one listing's pass are one change
        return [seconds, changes, since]
    seconds = min(seconds + now - since, _MEMORY * shortest)
    return [round(_FADE * seconds, 1), round(_FADE * changes + 1, 3), now]


def steps_to_wait(rhythm: Rhythm, shortest: float, longest: float, now: float) -> int:
    """In shortest intervals."""
    seconds, changes, since = rhythm or (0, 0, now)
    calm = max(0, now - since)
    mean_gap = (seconds + calm) / (changes + 0.5)
    steps = max(math.sqrt(mean_gap / shortest), _CALM_SHARE * calm / shortest)
    return max(1, min(round(steps), math.floor(longest / shortest + 1e-9)))
