"""Read the `from` and `to` of a request for history."""

import re
import time
from collections.abc import Mapping
from datetime import date, datetime, timedelta

from crowdnet.errors import InputError
from crowdnet.service.recorder import midnight

_DAY = 86_400


def start_and_end(query: Mapping[str, str]) -> tuple[float, float]:
    """In Unix time. A date stands for its whole day, and no `from` for 24 hours before the end."""
    if unknown := query.keys() - {"from", "to"}:
        raise InputError(f'"{min(unknown)[:40]}" is not a parameter; use `from` and `to`.')
    end = _moment(query["to"], is_end=True) if query.get("to") else time.time()
    start = _moment(query["from"], is_end=False) if query.get("from") else end - _DAY
    if query.get("to") and start >= end:
        raise InputError("`from` must come before `to`.")
    return start, end


def _moment(text: str, is_end: bool) -> float:
    text = re.sub(
        r"(:\d\d(\.\d+)?) (\d\d(:?\d\d)?)$", r"\1+\3", text.strip()
    )  # + arrives as a space
    try:
        if len(text) <= len("2026-03-01"):
            return midnight(date.fromisoformat(text) + timedelta(days=is_end))
        return datetime.fromisoformat(text).timestamp()
    except ValueError, OverflowError, OSError:
        raise InputError(
            f'"{text[:40]}" is not a date; write it like 2026-03-01 or 2026-03-01T09:30+01:00.'
        ) from None
