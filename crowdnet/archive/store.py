"""Keep each finished file's entries in SQLite, so that a stopped run can go on."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from crowdnet.errors import InputError
from crowdnet.inference.model_file import check_format
from crowdnet.media.receipts import ENDING, holds_data, mark, refusal

FORMAT = 1
_APPLICATION = b"crwd"
_APPLICATION_AT = slice(68, 72)
"""Where an SQLite file's header names the program that it belongs to."""
_SCHEMA = f"""
BEGIN EXCLUSIVE;
PRAGMA application_id = {int.from_bytes(_APPLICATION)};
PRAGMA user_version = {FORMAT};
CREATE TABLE IF NOT EXISTS files (
    key TEXT PRIMARY KEY, job TEXT NOT NULL, sound INTEGER NOT NULL, entries BLOB NOT NULL
);
COMMIT;
"""


def store_path(rows: Path | None, inputs: Sequence[str]) -> Path:
    """Beside the rows, or in the user's cache if they go to no file."""
    if rows and (rows.is_file() or not rows.exists()):
        rows = rows.resolve()
        return rows.with_name(f".{rows.name}{ENDING}-archive")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "crowdnet" / f"{mark(str(Path.cwd()), *inputs)}{ENDING}-archive"


class Store:
    """Entries by key, for one job. It is locked against other runs for as long as it is open."""

    def __init__(self, path: Path, job: str, overwrite: bool) -> None:
        self.path, self.job = path, job
        if holds_data(path) and not self._is_ours():
            if not overwrite:
                raise refusal(path)
            path.unlink()
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._named():
            self.database = sqlite3.connect(path, timeout=0)
            self.database.execute("PRAGMA locking_mode = EXCLUSIVE")
            (version,) = self.database.execute("PRAGMA user_version").fetchone()
            check_format(version or FORMAT, FORMAT, path)
            self.database.executescript(_SCHEMA)
            (self.inherited,) = self.database.execute("SELECT max(rowid) FROM files").fetchone()

    def key(self, file: Path) -> str:
        """It changes with the file. No program can set the time of a status change back."""
        try:
            state = file.stat()
            times = [state.st_size, state.st_mtime_ns, state.st_ctime_ns]
        except OSError:
            times = []
        return self.job + mark(str(file), os.path.realpath(file), times)

    def has(self, key: str) -> bool:
        """Whether an earlier run finished it with no fault, which a disk may have caused."""
        query = "SELECT 1 FROM files WHERE key = ? AND sound AND rowid <= ?"
        with self._named():
            return self.database.execute(query, [key, self.inherited]).fetchone() is not None

    def entries(self, key: str) -> bytes:
        with self._named():
            found = self.database.execute("SELECT entries FROM files WHERE key = ?", [key])
            return bytes(found.fetchone()[0])

    def add(self, files: Iterable[tuple[str, bool, bytes]]) -> None:
        """Each file's key, whether it was sound, and its entries."""
        with self._named(), self.database:
            self.database.executemany(
                "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)",
                ((key, self.job, sound, entries) for key, sound, entries in files),
            )

    def drop_other_jobs(self) -> None:
        with self._named(), self.database:
            self.database.execute("DELETE FROM files WHERE job != ?", [self.job])

    def close(self) -> None:
        self.database.close()

    def _is_ours(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(100)[_APPLICATION_AT] == _APPLICATION

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                fix = "another run is using it, so wait for that or choose another --out"
            elif isinstance(error, sqlite3.OperationalError):
                fix = "see that its folder can be written and has room, then run this again"
            else:
                fix = "delete it, and all files are counted again"
            raise InputError(f"{self.path}: {error}; {fix}") from None
