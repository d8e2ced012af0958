"""Choose the frames that are most worth labelling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

COUNT_WEIGHT = 0.5
"""How far the emptiest frame is from the busiest, where the first is 1 from the last."""


class Traits(NamedTuple):
    """What the model made of a frame."""

    place: float
    """From 0 at the start of the footage to 1 at its end."""
    people: float
    doubt: float
    """The variance of its count, against the usual variance of such a count."""


def pick(candidates: Sequence[Traits], number: int, earlier: Sequence[Traits] = ()) -> list[int]:
    """The indices of `number` candidates, in order, that add most to the `earlier` picks.

    This is farthest-point sampling over time and count. It starts from the emptiest frame and the
    busiest, and a frame that the model doubts is up to twice as far away as one that it is sure of.
    """
    if number >= len(candidates):
        return list(range(len(candidates)))
    place, people, doubt = np.array([*candidates, *earlier]).T
    # Two people more are a larger change in an empty room than in a crowd.
    level = np.sqrt(people)
    spots = np.column_stack([place, COUNT_WEIGHT * level / max(np.ptp(level), 1)])
    weight = 1 + doubt.argsort().argsort() / len(doubt)
    chosen = list(range(len(candidates), len(spots)))
    chosen = chosen or list(dict.fromkeys([int(people.argmax()), int(people.argmin())]))[:number]
    distance = np.linalg.norm(spots[:, None] - spots[chosen], axis=2).min(axis=1)
    while len(chosen) < number + len(earlier):
        distance[chosen] = -1
        chosen.append(int((distance * weight).argmax()))
        distance = np.minimum(distance, np.linalg.norm(spots - spots[chosen[-1]], axis=1))
    return sorted(chosen[len(earlier) :])
