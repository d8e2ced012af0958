"""The errors that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A fault in a file or a setting. The message names it and says how to mend it."""


class FrameError(InputError):
    """A frame that does not suit the model or the zones. The caller adds the frame's name."""


class DeviceError(RuntimeError):
    """The device that counts has failed, so no later frame can be counted either."""


def reachable(path: Path) -> Path:
    """Raise a PermissionError where `exists`, `is_file` and `is_dir` would take it for absence."""
    try:
        path.stat()
    except PermissionError:
        raise
    except OSError, ValueError:
        pass
    return path


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Add `path` to an OSError that names no file, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End a command with a short message, not a traceback, when the fault is in its input."""
    try:
        yield
    except (InputError, DeviceError) as error:
        raise SystemExit(f"error: {error}") from None
    except ModuleNotFoundError as error:
        if not error.name:  # a library's own words on an optional package
            raise SystemExit(f"error: {error}".splitlines()[0]) from None
        wanted = "--group summaries" if error.name == "polars" else "."
        raise SystemExit(
            f"error: this needs {error.name}, which an install for counting alone lacks; "
            f"run `pip install {wanted}` in crowdnet's checkout"
        ) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise SystemExit(f"error: {where}{error.strerror or error}") from None
