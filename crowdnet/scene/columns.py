"""The names of a row's columns."""

from collections.abc import Collection

COLUMNS = ("source", "frame", "time", "count", "low", "high")
"""These come before the zones, and no zone may have one of their names."""


def columns_with(
    zones: Collection[str], lines: Collection[str] = (), dwell: bool = False
) -> list[str]:
    """A zone keeps its name, even one that a column after the zones would have."""
    later = ["status", "clock", *(f"{line}_{way}" for line in lines for way in ("in", "out"))]
    later += [f"{zone}_dwell" for zone in zones if dwell]
    columns = [*COLUMNS, *zones]
    taken = set(map(str.lower, columns))
    for name in later:
        while name.lower() in taken:
            name += "_"
        columns.append(name)
        taken.add(name.lower())
    return columns
