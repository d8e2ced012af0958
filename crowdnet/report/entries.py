"""What is kept of a counted frame, in plain values that can be sent and stored."""

from collections.abc import Sequence
from typing import NamedTuple

from crowdnet.errors import FrameError, InputError
from crowdnet.inference.watch import Outcome
from crowdnet.report.rows import Row, row_of


class Counted(NamedTuple):
    source: str
    frame: int | None
    status: str
    row: Row


class Fault(NamedTuple):
    """A frame or a file that could not be read."""

    message: str


class Remark(NamedTuple):
    """A warning that another process logged while it counted."""

    message: str


Entry = Counted | Fault | Remark


def entry_of(outcome: Outcome, columns: Sequence[str]) -> Counted | Fault:
    frame, result = outcome
    if isinstance(result, InputError):
        return Fault(f"{frame.source}: {result}" if isinstance(result, FrameError) else str(result))
    return Counted(frame.source, frame.number, result.status, row_of(frame.source, result, columns))
