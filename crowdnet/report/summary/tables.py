"""Turn the cells of rows into a typed table, whether they come from a file or a database."""

import logging
from collections.abc import Iterable
from typing import NoReturn

import polars as pl

from crowdnet.errors import InputError
from crowdnet.media.status import Status
from crowdnet.report.summary.clocks import one_reading, read_clocks
from crowdnet.report.summary.columns import LINE, WHOLE_VIEW, Layout, layout_of

log = logging.getLogger(__name__)

STATUSES = pl.Enum(sorted({*map(str, Status), "offline", "unknown"}))
_COUNTED = [str(Status.OK), str(Status.MOVED), "unknown"]
_LATEST = 2**33
"""No time in seconds is later than this, which is in the year 2242."""


def typed(blocks: Iterable[pl.DataFrame], origin: str = "rows") -> pl.DataFrame:
    """Join blocks that have the columns of `crowdnet count`, as text or as numbers.

    The table has `source`, `frame`, `time`, `status`, the clock as `wall` and `offset`, and a
    column for each `Measure`. A row with no usable frame has nulls there, never zeros.
    """
    layout, tables = None, []
    for block in filter(len, blocks):
        cells = block if LINE in block else block.with_row_index(LINE, 1)
        cells = cells.with_columns(pl.exclude(LINE).cast(pl.String).replace("", None))
        if layout is None:
            layout = layout_of(cells, origin)
            if layout.unknown:
                log.warning("%s: leaving out the column(s) %s", origin, ", ".join(layout.unknown))
        tables.append(_typed_block(_without_totals(cells, layout), layout, origin))
    if not tables:
        return pl.DataFrame()
    return one_reading(pl.concat(tables), origin).drop(LINE)


def _without_totals(cells: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Leave out the sums and notes that people add. They have no time and name no file."""
    source = (
        pl.col(layout.named["source"]).fill_null("") if "source" in layout.named else pl.lit("")
    )
    times = [layout.named[name] for name in ("time", "clock") if name in layout.named]
    is_note = pl.all_horizontal(pl.col(times).is_null()) & ~source.str.contains(r"[./]")
    return cells.filter(~is_note & ~source.str.contains(r"(?i)^(total|sum|mean|average):?$"))


def _typed_block(cells: pl.DataFrame, layout: Layout, origin: str) -> pl.DataFrame:
    def text(name: str) -> pl.Series:
        if name in layout.named:
            return cells[layout.named[name]]
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)

    numbers = {m.column: _numbers(cells[name], 0, 1e9) for m, name in layout.measures.items()}
    table = read_clocks(text("clock")).with_columns(
        cells[LINE],
        source=text("source").fill_null(origin).cast(pl.Categorical),
        frame=_numbers(text("frame"), 0, 2**53).cast(pl.Int64),
        time=_numbers(text("time"), -_LATEST, _LATEST),
        status=_statuses(text("status")),
        **{column: values.cast(pl.Float32) for column, values in numbers.items()},
    )
    read = {name: numbers[measure.column] for measure, name in layout.measures.items()}
    read |= {layout.named[name]: table[name] for name in ("time",) if name in layout.named}
    if "clock" in layout.named:
        read[layout.named["clock"]] = table["wall"].fill_null(table["swapped"])
    whole = ~_torn(cells, table, layout, read)
    if not whole.all():
        lines = cells[LINE].filter(~whole)
        log.warning("%s: leaving out %d cut-off row(s), from line %d", origin, len(lines), lines[0])
    for name, values in read.items():
        if values.null_count() > cells[name].null_count():
            blank = cells[name].str.contains(r"(?i)^\s*(nan|null|#?n/?a|-)?\s*$").fill_null(True)
            if (bad := whole & values.is_null() & ~blank).any():
                _refuse(cells.filter(bad), name, origin, "cannot be read; correct or empty it")
    if table["wall"].has_nulls() and (rounded := text("time").str.contains(r"\dE\+")).any():
        advice = "was rounded by a spreadsheet; use the file that crowdnet wrote"
        _refuse(cells.filter(rounded), layout.named["time"], origin, advice)
    return _without_unusable(table.filter(whole), layout)


def _numbers(text: pl.Series, least: float, most: float) -> pl.Series:
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        # Rows have no thousands separator, so a lone comma is a decimal one.
        values = text.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    return pl.select(pl.when(values.is_between(least, most)).then(values)).to_series()


def _statuses(text: pl.Series) -> pl.Series:
    known = text.cast(STATUSES, strict=False)
    if known.null_count() > text.null_count():
        known = text.str.strip_chars().str.to_lowercase().cast(STATUSES, strict=False)
    return known.set(known.is_null() & text.is_not_null(), "unknown")


def _torn(
    cells: pl.DataFrame, table: pl.DataFrame, layout: Layout, read: dict[str, pl.Series]
) -> pl.Series:
    """Rows that a power cut ended early. Such a row lacks what its neighbours have."""
    last = [name for name in cells.columns if name != LINE][-1]
    has = {
        "status": table["status"].is_not_null() & (table["status"] != "unknown"),
        "clock": read.get(layout.named.get("clock", ""), table["wall"]).is_not_null(),
        "offset": table["offset"].is_not_null(),
    }
    if "status" not in layout.named:
        has["end"] = cells[last].is_not_null() | (last in layout.unknown)
    ends_early = cells[last].is_null() | (last in map(layout.named.get, ("status", "clock")))
    # The cut may be inside the source's name. A photograph has a name of its own, but no time.
    follows = (table["source"] == table["source"].shift()) | cells[:, 1:].select(
        pl.all_horizontal(pl.exclude(LINE).is_null())
    ).to_series()
    lacks = pl.any_horizontal(
        ~pl.col(name) & pl.col(name).shift(1) & pl.col(name).shift(-1, fill_value=True)
        for name in has
    )
    return (pl.DataFrame(has).select(lacks).to_series() & ends_early & follows).fill_null(False)


def _without_unusable(table: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Rows of releases before `status` are usable if they have a count."""
    status = pl.col("status")
    usable = pl.col(WHOLE_VIEW.column).is_not_null() & status.is_in(_COUNTED).fill_null(True)
    return table.with_columns(
        # People may have crossed between the row before and the moment that the picture failed.
        pl.when(usable | (pl.col(m.column) > 0) if m.is_crossing else usable)
        .then(m.column)
        .alias(m.column)
        for m in layout.measures
    )


def _refuse(cells: pl.DataFrame, name: str, origin: str, why: str) -> NoReturn:
    raise InputError(f'{origin}, line {cells[LINE][0]}: the {name} "{cells[name][0][:40]}" {why}')
