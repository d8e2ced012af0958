"""The names of a row's columns."""

from collections.abc import Iterable

COLUMNS = ("source", "frame", "time", "count", "low", "high")
"""These come before the zones, and no zone may have one of their names."""


def columns_with(zones: Iterable[str]) -> list[str]:
    """A zone keeps its name, even one that a column after the zones would have."""
    columns, status = [*COLUMNS, *zones], "status"
    while status in map(str.lower, columns):
        status += "_"
    return [*columns, status]
