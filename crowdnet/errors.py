"""The errors that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A fault in a file or a setting. The message names it and says how to mend it."""


class FrameError(InputError):
    """A frame that does not suit the model or the zones. Whoever knows its name adds that."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End a command with a short message, not a traceback, when the fault is in its input."""
    try:
        yield
    except InputError as error:
        raise SystemExit(f"error: {error}") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise SystemExit(f"error: {where}{error.strerror or error}") from None
