"""Find the file that a label names, however it spells the name, and never take another for it."""

import difflib
import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from crowdnet.errors import InputError
from crowdnet.media.files import is_image, is_video

_SUGGESTIONS = 20
Parts = tuple[str, ...]


class Missing(InputError):
    """No file has the name."""


class Elsewhere(Exception):
    """The name is that of a file that was not asked for, such as another camera's."""


class Spelling:
    """The folders that one label file names."""

    def __init__(self, names: Iterable[str]) -> None:
        paths = {parts for name in names if len(parts := _parts(name)) > 1}
        self.folder_ends = _ends(parts[:-1] for parts in paths)
        self.needs_folders = len({parts[-1] for parts in paths}) < len(paths)
        """Whether it has one file name in several folders."""


class Names:
    """Labels are often written on another machine, so the longest shared end of a path wins."""

    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self.root, self.files = root, files
        self.suggestions = _SUGGESTIONS
        self.exact = {_absolute(file): file for file in files}
        self.parts = {file: _parts(path) for path, file in self.exact.items()}
        self.folder_ends = _ends(parts[:-1] for parts in self.parts.values())
        self.by_end: dict[Parts, list[Path]] = defaultdict(list)
        self.by_upload: dict[str, list[Path]] = defaultdict(list)
        for file, parts in self.parts.items():
            for name in _spellings(file):
                for start in range(len(parts)):
                    self.by_end[*parts[start:-1], name].append(file)
            for name in {_as_uploaded(file.name), _as_uploaded(parts[-1])}:
                self.by_upload[name].append(file)
        self._media_in, self._closest = cache(_media_in), cache(self._suggest)

    def find(self, name: str, beside: Path, spelling: Spelling, uploaded: bool = False) -> Path:
        """`beside` is the label file's own folder, which is tried first."""
        if file := self.exact.get(_joined(beside, name)):
            return file
        outsider = self.outsider(name, beside)
        if not outsider and (file := self.exact.get(_joined(self.root, name))):
            return file
        parts = _parts(name)
        matches, shared = self.ending(name)
        if uploaded and not matches:  # Label Studio puts eight hexadecimal digits in front
            matches = self.by_upload.get(_as_uploaded(re.sub(r"^[0-9a-f]{8}-", "", name)), [])
        if len(matches) > 1:
            near = [file for file in matches if file.parent == beside]
            matches = near or [file for file in matches if beside in file.parents] or matches
        if outsider:  # then only a copy of that file will do
            matches = [file for file in matches if filecmp.cmp(file, outsider, shallow=False)]
        if shared < len(parts) and parts[-shared - 1 : -1] in self.folder_ends:
            matches = []  # it names one of our folders, which has no such file
        elif shared < len(parts):
            fitting = [f for f in matches if not self._other_folder(parts, shared, f, spelling)]
            # If other rows name our folders, a row with an unknown folder is for other footage.
            if not fitting and (matches or not spelling.folder_ends.isdisjoint(self.folder_ends)):
                raise Elsewhere
            matches = fitting
        if len(matches) > 1:
            raise InputError(f'"{name}" could be {matches[0]} or {matches[1]}; give its whole path')
        if not matches and outsider:
            raise Elsewhere
        if not matches:
            raise Missing(f'"{name}" is not in {self.root}{self._closest(name)}')
        return matches[0]

    def ending(self, name: str) -> tuple[list[Path], int]:
        """The files that share the longest end with a name, and how many parts that end has."""
        parts = _parts(name)
        ends = (parts[start:] for start in range(len(parts)))
        return next(((self.by_end[end], len(end)) for end in ends if end in self.by_end), ([], 1))

    def outsider(self, name: str, beside: Path) -> Path | None:
        """The image or video that a name leads to on this machine, unless it is one of ours."""
        has_folder = len(_parts(name)) > 1
        for folder in (beside, self.root, self.root.parent, Path()) if has_folder else (beside,):
            path = Path(_joined(folder, name))
            if files := self._media_in(path.parent).get(_parts(path.name)[-1]):
                return None if any(str(file) in self.exact for file in files) else files[0]
        return None

    def _other_folder(self, parts: Parts, shared: int, file: Path, spelling: Spelling) -> bool:
        """Whether the label's folder is another one than the file's, and not its earlier name."""
        ours = self.parts[file][-shared - 1 : -1]
        if ours in spelling.folder_ends or (spelling.needs_folders and shared == 1):
            return True
        # cam2 is not cam1, and one day's folder is not another's.
        return [re.split(r"\d+", part) for part in ours] == [re.split(r"\d+", parts[-shared - 1])]

    def _suggest(self, name: str) -> str:
        self.suggestions -= 1  # each one reads every name
        names = [file.name for file in self.files] if self.suggestions >= 0 else []
        close = difflib.get_close_matches(Path(name).name, names[:5000], n=1)
        return f' (closest: "{close[0]}")' if close else ""


def _parts(name: str) -> Parts:
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")
    return tuple(part for part in plain.split("/") if part not in ("", ".", "..")) or ("",)


def _ends(folders: Iterable[Parts]) -> set[Parts]:
    return {parts[start:] for parts in set(folders) for start in range(len(parts))}


def _absolute(path: Path) -> str:
    """Without `..`, but unlike `resolve` with a link's own name."""
    return os.path.normpath(path.absolute())


def _joined(folder: Path, name: str) -> str:
    return _absolute(folder / name.replace("\\", "/"))


def _spellings(file: Path) -> set[str]:
    stem = _parts(file.stem)[-1]
    return {_parts(file.name)[-1], stem, stem.lstrip("0") or "0"}


def _as_uploaded(name: str) -> str:
    """Label Studio turns spaces into underscores, and drops brackets and other punctuation."""
    return re.sub(r"[^\w.-]", "", name.strip().replace(" ", "_")).casefold()


def _media_in(folder: Path) -> dict[str, list[Path]]:
    files = defaultdict(list)
    with suppress(OSError, ValueError):  # it may be a folder on another machine
        for file in folder.iterdir():
            for name in _spellings(file) if is_image(file) or is_video(file) else ():
                files[name].append(file)
    return files
