"""Fetch a data set's archives from its authors."""

import logging
import tempfile
import zipfile
from pathlib import Path

import pooch
from filelock import FileLock

from crowdnet.errors import InputError

log = logging.getLogger(__name__)


def ensure(root: Path, folder: str, url: str) -> Path:
    """Return `root / folder`, unpacking it from the archive at `url` if it is not there.

    An archive that the user has put in `root` is used in place of a download.
    """
    target, archive = root / folder, root / url.rsplit("/", 1)[-1]
    if target.is_dir():
        return target
    try:
        root.mkdir(parents=True, exist_ok=True)
        # Ranks take turns, and a folder appears whole or not at all.
        with FileLock(root / ".lock"), tempfile.TemporaryDirectory(dir=root) as scratch:
            if target.is_dir():
                return target
            if not archive.is_file():
                log.info("Downloading %s", url)
                archive = Path(scratch, archive.name)
                pooch.HTTPDownloader(progressbar=True, timeout=30)(url, str(archive), None)
            with zipfile.ZipFile(archive) as contents:
                contents.extractall(scratch)
            found = [path for path in Path(scratch).rglob(folder) if path.is_dir()]
            if not found:
                raise zipfile.BadZipFile(f"it has no {folder} folder")
            min(found, key=lambda path: len(path.parts)).rename(target)
    except (OSError, zipfile.BadZipFile) as error:
        reason = error if isinstance(error, zipfile.BadZipFile) else type(error).__name__
        raise InputError(
            f"{target} is missing, and {url} could not be fetched and unpacked ({reason}). "
            f"Download it yourself and put {archive.name} in {root}, or set dataset.root"
        ) from None
    return target
