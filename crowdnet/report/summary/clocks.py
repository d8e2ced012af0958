"""Read the `clock` column: ISO 8601, or a date as a spreadsheet rewrites it."""

import polars as pl

from crowdnet.errors import InputError
from crowdnet.report.summary.columns import LINE

_OFFSET = r"(?:Z|[+-]\d\d(?::?\d\d)?)$"
_LOOSE = (
    r"(?i)^(?<a>\d{1,4})(?<mark>[-./])(?<b>\d\d?)[-./](?<c>\d{1,4})"
    r"(?:[T ,]+(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?\s*(?<half>[AP]M)?"
    r"\s*(?<offset>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$"
)
_DAY = 86_400_000
_SPREADSHEET_EPOCH = 25_569
"""The number that spreadsheets give to 1 January 1970."""


def read_clocks(text: pl.Series) -> pl.DataFrame:
    """`wall`, in milliseconds since 1970 on the wall clock, and `offset`, in seconds or null.

    `swapped` is the other reading of a date such as 02/03/2026, and otherwise equals `wall`.
    """
    clock = pl.col("text")
    cells = text.to_frame("text")
    plain = cells.select(
        wall=clock.str.slice(0, 19).str.to_datetime(
            "%Y-%m-%dT%H:%M:%S", time_unit="ms", strict=False, cache=False
        ),
        rest=clock.str.slice(19),
    )
    # What follows the seconds takes few values, so each is read once.
    endings = plain.select(pl.col("rest").unique()).with_columns(
        fits=pl.col("rest").str.contains(r"^(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)?$"),
        fraction=pl.col("rest").str.extract(r"^(\.\d+)").cast(pl.Float64).fill_null(0),
        offset=_seconds_east(pl.col("rest").str.extract(f"({_OFFSET})")),
    )
    wall = pl.col("wall").dt.epoch("ms") + (1000 * pl.col("fraction")).round().cast(pl.Int64)
    clocks = plain.join(endings, "rest", "left", maintain_order="left").select(
        wall=pl.when("fits").then(wall), offset="offset", swapped=pl.when("fits").then(wall)
    )
    return clocks if clocks["wall"].null_count() == text.null_count() else _read_loosely(text)


def one_reading(table: pl.DataFrame, origin: str) -> pl.DataFrame:
    """Take day or month first, whichever reads every date. A file that fits both is refused."""
    if table["wall"].equals(table["swapped"]):
        return table.drop("swapped")
    dated = table.select(LINE, "wall", "swapped").filter(
        pl.coalesce("wall", "swapped").is_not_null()
    )
    fitting = [name for name in ("wall", "swapped") if not dated[name].has_nulls()]
    doubtful = dated.filter(pl.col("wall").ne_missing(pl.col("swapped")))
    if len(doubtful) and len(fitting) != 1:
        raise InputError(
            f"{origin}, line {doubtful[LINE][0]}: the clock's day and month cannot be told apart; "
            "format the column as yyyy-mm-dd hh:mm:ss and save it again"
        )
    return table.with_columns(wall=fitting[0]).drop("swapped")


def _seconds_east(offset: pl.Expr) -> pl.Expr:
    digits = offset.str.replace_all(r"\D", "").str.pad_end(4, "0").cast(pl.Int32)
    seconds = digits // 100 * 3600 + digits % 100 * 60
    return pl.when(offset.str.starts_with("-")).then(-seconds).otherwise(seconds)


def _read_loosely(text: pl.Series) -> pl.DataFrame:
    text = text.str.strip_chars()
    serial = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    parts = text.str.extract_groups(_LOOSE).struct.unnest().with_columns(serial=serial)
    a, b, c, hour, minute = (pl.col(n).cast(pl.Int64) for n in ("a", "b", "c", "hour", "minute"))
    half = pl.col("half").str.to_uppercase()
    hour = (
        pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM")).fill_null(0)
    )
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    in_day = (1000 * (3600 * hour + 60 * minute.fill_null(0) + second)).round().cast(pl.Int64)
    days = pl.when(pl.col("serial").is_between(30_000, 80_000)).then("serial") - _SPREADSHEET_EPOCH

    def wall(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
        date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
        written = pl.when(in_day < _DAY).then(date.dt.epoch("ms") + in_day)
        return pl.coalesce(written, (days * 86_400).round().cast(pl.Int64) * 1000)

    year = pl.when(c < 100).then(c + 2000).otherwise(c)
    iso = pl.when(a > 99).then(wall(a, b, c))
    day_first = iso.otherwise(wall(year, b, a))
    # No country writes the month first with dots.
    either = pl.when((a > 99) | (pl.col("mark") == ".")).then(day_first).otherwise(wall(year, a, b))
    return parts.select(wall=day_first, offset=_seconds_east(pl.col("offset")), swapped=either)
