"""Remember what crowdnet wrote, and from which inputs, so that it replaces nothing else.

A receipt is a hidden text file beside an output, or in an output folder. A line `from ...` lists
the marks of a run's inputs. Each line after it is the SHA-256 of a file that the run wrote.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from io import FileIO, RawIOBase
from pathlib import Path
from typing import Any

from crowdnet.errors import InputError, naming

ENDING = ".crowdnet"


def mark(*identity: object) -> str:
    """A short name for one input."""
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


def refusal(path: Path) -> InputError:
    return InputError(
        f"{path} exists, and this command could not write it again; "
        "choose another name, or pass --overwrite"
    )


def holds_data(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


class Receipt:
    """A receipt that is lost, or cannot be written, only means that an output is kept."""

    def __init__(self, path: Path, inputs: Iterable[str] = ()) -> None:
        self.path, self.inputs = path, frozenset(inputs)
        self.end: int | None = None

    @classmethod
    def beside(cls, output: Path, inputs: Iterable[str] = ()) -> Receipt:
        output = output.resolve()
        return cls(output.with_name(f".{output.name}{ENDING}"), inputs)

    def check(self, files: Iterable[Path]) -> None:
        """Refuse a file that was edited, or whose inputs are not all among these."""
        known = {
            digest
            for inputs, digests in self._runs()
            if inputs <= self.inputs
            for digest in digests
        }
        for file in filter(holds_data, files):
            if not known or _digest(file) not in known:
                raise refusal(file)

    def lists(self, file: Path) -> bool:
        return any(_digest(file) in digests for _, digests in self._runs())

    def add(self, *digests: str, for_good: bool = True) -> None:
        """Digests that are not `for_good` are a growing file's, and the next replace them."""
        with suppress(OSError):
            if self.end is None:
                with self.path.open("ab") as file:
                    file.write(f"\nfrom {' '.join(sorted(self.inputs))}\n".encode())
                    self.end = file.tell()
            with self.path.open("r+b") as file:
                file.seek(self.end)
                written = file.write("".join(f"{digest}\n" for digest in digests).encode())
            self.end += written if for_good else 0

    def _runs(self) -> list[tuple[set[str], list[str]]]:
        text = self.path.read_text("ascii", "replace") if self.path.is_file() else ""
        runs = (run.partition("\n") for run in text.split("\nfrom ")[1:])
        return [(set(inputs.split()), digests.split()) for inputs, _, digests in runs]


class Output(RawIOBase):
    """A file that only grows. It is opened at the first write, so a run with none replaces nothing.

    Nothing is buffered, and the receipt is never behind, so a kill loses neither.
    """

    def __init__(self, path: Path, receipt: Receipt | None) -> None:
        """Without a receipt, it is a log, and is appended to."""
        self.path, self.receipt = path, receipt
        self.file: FileIO | None = None
        self.digest = hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        with naming(self.path):
            self.file = self.file or self._open()
            if self.receipt:
                before = self.digest.hexdigest()
                self.digest.update(content)
                self.receipt.add(before, self.digest.hexdigest(), for_good=False)
            rest = memoryview(content)
            while rest:
                rest = rest[self.file.write(rest) :]
        return len(content)

    def close(self) -> None:
        if self.file:
            self.file.close()
        super().close()

    def _open(self) -> FileIO:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        file = FileIO(self.path, "w" if self.receipt else "a")
        if not self.path.is_file():  # a device or a pipe
            self.receipt = None
        elif self.receipt:
            with suppress(OSError):
                self.receipt.path.unlink()
        return file


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
