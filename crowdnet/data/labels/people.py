"""Decide which of a frame's marks are people, and where their heads are."""

import logging
from collections.abc import Sequence

import numpy as np

from crowdnet.data.labels.entries import BODIES, HEADS, Entry, Mark, class_key
from crowdnet.data.records import Floats, as_shares
from crowdnet.errors import InputError
from crowdnet.media.geometry import Size, same_shape

log = logging.getLogger(__name__)

MARGIN = 0.1
"""How far outside the frame a head may be marked, as a share of the frame."""


def person_classes(entries: Sequence[Entry], chosen: Sequence[str] | None) -> frozenset[str]:
    """The classes to count. Refuses labels that have none, or every frame would count zero."""
    present = {mark.kind for entry in entries for mark in entry.marks}
    wanted = frozenset(map(class_key, chosen)) if chosen else HEADS | BODIES
    if present and not present & wanted:
        raise InputError(
            f"none of the labels' classes ({', '.join(sorted(present))}) is known to be a person; "
            "name the right ones with --classes"
        )
    if ignored := sorted(present - wanted):
        log.info("Not counted as people: %s", ", ".join(ignored))
    return wanted


def has_group(entry: Entry, classes: frozenset[str], singles: bool) -> bool:
    """Whether one box stands for an unknown number. Beside `singles`, `people` is such a box."""
    return any(
        mark.is_group or (singles and mark.kind == "people" and mark.width > 0)
        for mark in entry.marks
        if mark.kind in classes
    )


def heads(entry: Entry, size: Size, classes: frozenset[str]) -> Floats:
    """The people's heads, as shares of a frame of `size`."""
    people: list[Mark] = [mark for mark in entry.marks if mark.kind in classes]
    kinds = {mark.kind for mark in people}
    if kinds & HEADS and kinds & BODIES:
        raise InputError(
            f"{' and '.join(sorted(kinds))} may mark the same people twice; choose with --classes"
        )
    drawn_on = entry.size or size
    if drawn_on != (1, 1) and not same_shape(drawn_on, size):
        raise InputError(
            f"drawn on a {drawn_on[0]}x{drawn_on[1]} frame, but this one is {size[0]}x{size[1]}; "
            "label it upright and uncropped"
        )
    points = np.array([mark.head for mark in people]).reshape(-1, 2)
    near = (np.abs(points / drawn_on - 0.5) <= 0.5 + MARGIN).all(axis=1)
    if not near.all():
        strays = ", ".join(f"({x:g}, {y:g})" for x, y in points[~near][:5])
        raise InputError(f"{strays} lies far outside the {drawn_on[0]}x{drawn_on[1]} frame")
    return as_shares(points, drawn_on)
