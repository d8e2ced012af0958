"""Decide which of a frame's marks are people, and where their heads are."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from crowdnet.errors import InputError
from crowdnet.labels.classes import (
    BODIES,
    GROUPS,
    HEADS,
    OBJECTS,
    PLACES,
    ROLES,
    has_word,
    misspelt,
)
from crowdnet.labels.entries import Entry, Mark
from crowdnet.labels.records import Floats, as_shares
from crowdnet.media.geometry import Size, same_shape

log = logging.getLogger(__name__)

MARGIN = 0.1
"""How far outside the frame a head may be marked, as a share of the frame."""
ZONE_AREA = 0.1
"""Shapes of unknown classes that cover this share of a frame may be zones."""


def class_faults(entries: Sequence[Entry], classes: frozenset[str], chosen: bool) -> list[str]:
    """Report each ignored class that may be people. `chosen` says the user set `classes`."""
    first: dict[str, Entry] = {}
    for entry in entries:
        for mark in entry.marks:
            first.setdefault(mark.kind, entry)
    ignored = sorted(first.keys() - classes)
    if ignored and len(ignored) == len(first):
        return [
            f"{first[ignored[0]].origin}: none of the labels' classes ({', '.join(ignored)}) is "
            "known to be a person; name the right ones with --classes, or if these are zones, "
            "call the file zones.json"
        ]
    usual = classes if chosen else (first.keys() & classes) | {"head", "person", "pedestrian"}
    slips = {kind: meant for kind in ignored if (meant := misspelt(kind, usual))}
    faults = [
        f'{entry.origin}: the class "{kind}" looks like a slip for "{slips[kind]}"; correct it, '
        "or give it a name that is less alike"
        for entry in entries
        for kind in sorted({mark.kind for mark in entry.marks} & slips.keys())
        if entry.typed or (not chosen and entry is first[kind])
    ]
    faults += [
        f'{first[kind].origin}: the class "{kind}" may be people; name all that are with --classes'
        for kind in ignored
        if not chosen and has_word(kind, HEADS | BODIES | ROLES) and not has_word(kind, OBJECTS)
    ]
    if ignored and not faults:
        log.info("Not counted as people: %s", ", ".join(ignored))
    return faults or list(_doubtful_zeros(entries, classes, chosen))


def _doubtful_zeros(
    entries: Sequence[Entry], classes: frozenset[str], chosen: bool
) -> Iterator[str]:
    """Report LabelMe frames that count 0, but whose shapes may be zones or misnamed people."""
    kinds = [{mark.kind for mark in entry.marks} for entry in entries]
    beside_people = set().union(*(found for found in kinds if found & classes))
    for entry, found in zip(entries, kinds, strict=True):
        if not entry.typed or not found or found & beside_people:
            continue
        names, shaped = ", ".join(sorted(found)), [bool(m.width or m.height) for m in entry.marks]
        unknown = not chosen and not any(has_word(kind, OBJECTS) for kind in found)
        area = sum(mark.width * mark.height for mark in entry.marks)
        large = entry.size is not None and area >= ZONE_AREA * entry.size[0] * entry.size[1]
        if all(shaped) and ((unknown and large) or any(has_word(kind, PLACES) for kind in found)):
            yield (
                f"{entry.origin}: its shapes ({names}) look like zones, not labels; call the file "
                "zones.json, or delete the shapes if the frame has nobody in it"
            )
        elif unknown and not any(shaped):
            yield (
                f"{entry.origin}: its points ({names}) may be people; "
                "name all the classes that are with --classes"
            )


def has_group(entry: Entry, classes: frozenset[str], singles: bool) -> bool:
    """Whether a box marks a group. A `people` box does if the set has `singles` like `person`."""
    return any(
        mark.is_group or (singles and mark.kind == "people" and mark.width > 0)
        if mark.kind in classes
        else mark.kind in GROUPS
        for mark in entry.marks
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
