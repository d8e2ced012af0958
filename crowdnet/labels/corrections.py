"""Tell the counts that a person typed into crowdnet's own rows from those that the model gave.

crowdnet writes up to three decimals, and a person types a whole number. But one model count in
a thousand is whole too, and a spreadsheet then saves its `33.0` as `33`.
"""

import logging
import math

from crowdnet.labels.columns import Rows, cell
from crowdnet.labels.entries import NotLabels

log = logging.getLogger(__name__)

_BEYOND_CHANCE = 0.02
"""Whole counts are taken for corrections if there are this many for each one with decimals."""


def corrected_rows(rows: Rows, count: int, low: int, high: int) -> Rows:
    """`count`, `low` and `high` are the places of those columns."""
    bounds = (cell(cells, column) for _, cells in rows for column in (low, high))
    resaved = any(text.isdecimal() for text in bounds)
    typed: Rows = []
    unsure: Rows = []
    decimals = 0
    for row in rows:
        text = cell(row[1], count)
        value, least, most = (_number(cell(row[1], column)) for column in (count, low, high))
        # Where the decimal mark is a comma, a spreadsheet reads 32.418 as 32,418.
        if value % 1 > 0 or (value > max(1000, most) and least <= value / 1000 <= most):
            decimals += 1
        elif text and (not least <= value <= most or (text.isdecimal() and not resaved)):
            typed.append(row)
        elif text and most > 0:  # an empty scene often gives exactly 0, from 0 to 0
            unsure.append(row)
    # A script that corrects the rows writes `33.0`, as crowdnet does.
    values = {cell(cells, count) for _, cells in unsure}
    rewritten = resaved or len(values) > 2 or any("." in cell(c, count) for _, c in typed)
    if rewritten and len(unsure) >= _BEYOND_CHANCE * decimals:
        typed = sorted(typed + unsure)
    elif rewritten and unsure:
        raise NotLabels(
            f"among {decimals} of a model's counts, its {len(unsure)} whole ones may be whole by "
            "chance; keep only the rows that you corrected"
        )
    if not typed:
        raise NotLabels("it holds a model's counts; to use them, correct them to whole numbers")
    if len(typed) < len(rows):
        log.info(
            "%d of crowdnet's own rows were not corrected, and are no labels",
            len(rows) - len(typed),
        )
    return typed


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
