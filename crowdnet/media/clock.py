"""The time of day at which footage was taken. A time with no known offset is left without one."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from PIL.ExifTags import IFD, Base

from crowdnet.errors import InputError
from crowdnet.media.images import _opened

# Apple's tag has the local offset, and survives an export, which resets the other.
_CREATION_TAGS = ("com.apple.quicktime.creationdate", "creation_time")
# EXIF's plain DateTime is not among them, since it tells when the file was last edited.
_EXIF_TAGS = (
    (Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal),
    (Base.DateTimeDigitized, Base.SubsecTimeDigitized, Base.OffsetTimeDigitized),
)
_YEARS = range(1971, 9000)
"""A device whose clock was never set writes the start of its epoch, in 1904 or 1970."""


def read_start(start: str | datetime) -> datetime:
    """A time that a user typed. A date such as 01/02/2026 is refused, since it is ambiguous."""
    if time := start if isinstance(start, datetime) else _parsed(start):
        return time
    raise InputError(
        f'"{start}" is not a start time; write it like 2026-03-01T09:30 or 2026-03-01T09:30+01:00'
    )


def creation_time(metadata: Mapping[str, str]) -> datetime | None:
    """From a container's tags."""
    tags = {name.lower(): text for name, text in metadata.items()}
    return next(filter(None, (_parsed(tags.get(name, "")) for name in _CREATION_TAGS)), None)


def recorded_at(video: Path) -> datetime | None:
    from crowdnet.media.video import open_video

    with suppress(InputError), open_video(video) as container:
        return creation_time(container.metadata)
    return None


def taken_at(photograph: Path) -> datetime | None:
    with suppress(InputError), _opened(photograph, str(photograph)) as image:
        if image.format == "PNG" and "exif" not in image.info:
            return None  # Pillow would decode the whole picture to look behind it
        exif = image.getexif()
        tags = {**exif, **exif.get_ifd(IFD.Exif)}
        for names in _EXIF_TAGS:
            when, fraction, offset = (str(tags.get(name, "")).strip("\0 ") for name in names)
            when = when.replace(":", "-", 2) if when[4:5] == ":" else when
            when += f".{fraction}" if fraction.isdecimal() else ""
            if time := _parsed(when) and (_parsed(when + offset) or _parsed(when)):
                return time
    return None


def as_text(clock: datetime | None) -> str | None:
    """ISO 8601, always with milliseconds, so that a column of them has one format."""
    return clock.isoformat(timespec="milliseconds") if clock else None


def _parsed(text: str) -> datetime | None:
    with suppress(ValueError):
        time = datetime.fromisoformat(text.strip().upper())
        return time if time.year in _YEARS else None
    return None
