"""Tell what each column of a file of rows holds."""

import re
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import polars as pl

from crowdnet.errors import InputError
from crowdnet.scene.columns import COLUMNS

LINE = "\0line"
"""The column of line numbers, which no file can have a name for."""
_NUMBER = r"^\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*$"
_WHOLE = r"^\s*\d+\s*$"


class Kind(StrEnum):
    PEOPLE = "people"
    IN = "in"
    OUT = "out"
    DWELL = "dwell"


class Measure(NamedTuple):
    """A column of numbers: what it measures, and for which zone or line."""

    kind: Kind
    name: str

    @property
    def column(self) -> str:
        """Its name in a typed table, where it can clash with no other."""
        return f"{self.kind}:{self.name}"

    @property
    def is_crossing(self) -> bool:
        return self.kind in (Kind.IN, Kind.OUT)

    @classmethod
    def all_in(cls, table: pl.DataFrame) -> list[Measure]:
        parts = (column.split(":", 1) for column in table.columns if ":" in column)
        return [cls(Kind(kind), name) for kind, name in parts]


WHOLE_VIEW = Measure(Kind.PEOPLE, "")


class Layout(NamedTuple):
    """Each value is a column's name as the file spells it."""

    named: dict[str, str]
    """Those of `source`, `frame`, `time`, `status` and `clock` that the file has."""
    measures: dict[Measure, str]
    unknown: list[str]


def layout_of(cells: pl.DataFrame, origin: str) -> Layout:
    """A zone may have any name, even `status` or `way_in`, so places and cells decide too."""
    names = [name for name in cells.columns if name != LINE and not re.fullmatch(r"#\d+", name)]

    def matches(name: str, pattern: str) -> pl.Series:
        return cells[name].head(1000).drop_nulls().str.contains(pattern)

    def is_text(name: str) -> bool:
        return not matches(name, _NUMBER).any() and cells[name].null_count() < len(cells)

    def last(word: str, fits: Callable[[str], bool]) -> dict[str, str]:
        found = [name for name in names if name.lower().rstrip("_") == word and fits(name)]
        return {word: found[-1]} if found else {}

    def is_late(name: str) -> bool:
        return "status" in named and names.index(name) > names.index(named["status"])

    named = {name.lower(): name for name in reversed(names) if name.lower() in COLUMNS}
    named |= last("status", lambda name: not matches(name, _NUMBER).any())
    named |= last("clock", lambda name: is_late(name) or not matches(name, _NUMBER).any())
    if "count" not in named or not {"time", "clock"} & set(named):
        raise InputError(
            f"{origin}: not the rows of `crowdnet count`, which have the columns `count` and `time`"
        )
    others = [name for name in names if name not in named.values() and not is_text(name)]
    # Releases before `status` had no lines. A line's cells are whole numbers, and a zone's are not.
    is_new = bool({"status", "clock"} & set(named))
    endings = {
        name: Measure(Kind(found[2].lower()), found[1])
        for name in others
        if (found := re.fullmatch(r"(?is)(.+)[_ ](in|out|dwell)_*", name))
        and (is_late(name) or (is_new and _fits(found, others, bool(matches(name, _WHOLE).all()))))
    }
    zones = [name for name in others if name not in endings]
    if any(not is_late(name) for name in zones) or _in_written_order(names):
        zones = [name for name in zones if not is_late(name)]
    measures = {WHOLE_VIEW: named.pop("count")}
    measures |= {Measure(Kind.PEOPLE, as_typed(name)): name for name in zones}
    measures |= {Measure(kind, as_typed(of)): name for name, (kind, of) in endings.items()}
    known = {*named.values(), *measures.values()}
    return Layout(named, measures, [name for name in names if name not in known])


def _fits(found: re.Match[str], others: list[str], whole: bool) -> bool:
    return found[1] in others if found[2].lower() == Kind.DWELL else whole


def _in_written_order(names: list[str]) -> bool:
    return tuple(name.lower() for name in names[: len(COLUMNS)]) == COLUMNS


def as_typed(name: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return re.sub(r"^'(?=[-=+@])", "", name)
