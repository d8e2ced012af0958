"""What the name of a class says about the things that it marks."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

HEADS = frozenset("head heads face faces".split())
BODIES = frozenset(
    "person persons people pedestrian pedestrians ped human humans man men woman women male female "
    "child children adult adults boy boys girl girls kid kids baby infant toddler teen teenager "
    "lady elderly".split()
)
GROUPS = frozenset("crowd group".split())
ROLES = frozenset(
    "customer shopper visitor guest staff employee worker student teacher passenger patient "
    "spectator player referee cyclist rider runner walker swimmer guard".split()
)
"""People too, but ones whom a user may mean to leave out, or may have marked twice."""
OBJECTS = frozenset(
    "car bus truck van vehicle train boat airplane aeroplane bicycle bike motorbike motorcycle "
    "scooter forklift cart trolley stroller pram animal dog cat bird horse cow sheep chair sofa "
    "couch bench table desk bed plant tree bag backpack suitcase luggage umbrella bottle box tv "
    "sign light crossing poster mannequin statue shadow reflection helmet hat mask "
    "background empty nobody none nothing negative no".split()
)
"""Words for what is plainly no person, and for the dummy shape that marks an empty frame."""
PLACES = frozenset(
    "zone region area roi queue line entrance entry exit door doorway gate floor aisle lobby hall "
    "corridor stairs platform checkout till left right inside outside".split()
)


@lru_cache(maxsize=1000)
def class_key(name: str) -> str:
    """One spelling of a class: `Person.` and `person_12` are `person`."""
    key = re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
    unnumbered = key.rstrip("0123456789 ")
    return unnumbered if unnumbered in HEADS | BODIES else key


def person_classes(chosen: Sequence[str] | None) -> frozenset[str]:
    return frozenset(map(class_key, chosen)) if chosen else HEADS | BODIES


def has_word(kind: str, words: frozenset[str]) -> bool:
    """Whether one of `words`, or its plural, is in the name of a class."""
    return any({word, word.removesuffix("s")} & words for word in re.findall(r"[^\W\d]+", kind))


def misspelt(kind: str, classes: Iterable[str]) -> str | None:
    """The one of `classes` that is a single slip of the keyboard away from `kind`."""
    if has_word(kind, OBJECTS):
        return None
    return next((name for name in sorted(classes) if _one_slip(kind, name)), None)


def _one_slip(typed: str, meant: str) -> bool:
    """Whether a letter was added, dropped or changed, or two neighbours were swapped."""
    same = next((n for n, (a, b) in enumerate(zip(typed, meant, strict=False)) if a != b), None)
    same = min(len(typed), len(meant)) if same is None else same
    rest, wanted = typed[same:], meant[same:]
    if rest == wanted[1::-1] + wanted[2:]:
        return True
    # One letter away from a three-letter word there is nearly always another word.
    return len(meant) > 3 and (wanted in (rest[1:], wanted[:1] + rest[1:]) or rest == wanted[1:])
