"""Find the file that a label means, however it spells the name."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from crowdnet.errors import InputError
from crowdnet.media.files import is_image, is_video

_SUGGESTIONS = 20


class Files:
    """Labels are often written on another machine, so the longest shared end of a path wins."""

    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self.root, self.files = root, files
        self.videos = [file for file in files if is_video(file)]
        self.suggestions = _SUGGESTIONS
        self.exact = {str(file.absolute()): file for file in files}
        self.by_end: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for file in files:
            parts = _parts(str(file.absolute()))
            stem = _parts(file.stem)[-1]
            for name in {parts[-1], stem, stem.lstrip("0") or "0"}:
                for start in range(len(parts)):
                    self.by_end[*parts[start:-1], name].append(file)

    def find(self, name: str | None, frame: int | None, beside: Path) -> Path:
        """`beside` is the label file's own folder, which is tried first."""
        if frame is not None and len(self.videos) == 1 and not (name and is_image(Path(name))):
            video = self.videos[0]
            # A tool records the name that the video was uploaded under.
            if name is None or not self._ending(name) or video in self._ending(name):
                return video
        if name is None:
            if self.videos:
                raise InputError(f"{self.root} has several videos; add a `video` column")
            name = str(frame)  # numbered images
        for folder in (beside, self.root):
            if file := self.exact.get(str((folder / name.replace("\\", "/")).absolute())):
                return file
        matches = self._ending(name)
        if len(matches) > 1:
            matches = [file for file in matches if file.parent == beside] or matches
        if len(matches) > 1:
            raise InputError(f'"{name}" could be {matches[0]} or {matches[1]}; give its whole path')
        if not matches:
            raise InputError(f'"{name}" is not in {self.root}{self._closest(name)}')
        return matches[0]

    def _ending(self, name: str) -> list[Path]:
        parts = _parts(name)
        ends = (parts[start:] for start in range(len(parts)))
        return next((self.by_end[end] for end in ends if end in self.by_end), [])

    def _closest(self, name: str) -> str:
        self.suggestions -= 1  # each one reads every name
        names = [file.name for file in self.files] if self.suggestions >= 0 else []
        close = difflib.get_close_matches(Path(name).name, names[:5000], n=1)
        return f' (closest: "{close[0]}")' if close else ""


def _parts(name: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")
    return tuple(part for part in plain.split("/") if part not in ("", ".", "..")) or ("",)
