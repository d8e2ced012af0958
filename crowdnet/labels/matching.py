"""Give each label to its frame: an image, or a video and a frame's number."""

import filecmp
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from crowdnet.errors import InputError
from crowdnet.labels.entries import Entry
from crowdnet.labels.names import Elsewhere, Missing, Names, Spelling
from crowdnet.media.files import is_video
from crowdnet.media.images import has_frames

log = logging.getLogger(__name__)

Key = tuple[Path, int | None]
"""An image, or a video and a frame's number."""

_LABEL_WORDS = re.compile(r"[\W_]*(?<![^\W_])(labels?|counts?|annotations?)(?![^\W_])[\W_]*")


def match(
    entries: Sequence[Entry], root: Path, media: Sequence[Path]
) -> tuple[dict[Key, list[Entry]], list[str]]:
    """Returns each frame's entries, and the faults. `root` is a folder or a video."""
    matcher = _Matcher(entries, root, media)
    by_frame: dict[Key, list[Entry]] = defaultdict(list)
    faults: dict[tuple[Path, str], str] = {}  # a missing video is reported only once
    others = []
    for entry in entries:
        try:
            if key := matcher.frame_of(entry):
                by_frame[key].append(entry)
        except Elsewhere:
            others.append(entry)
        except InputError as fault:
            faults.setdefault((entry.file, str(fault)), f"{entry.origin}: {fault}")
    if others:
        first = others[0]
        example = f'{first.origin}: "{first.name or first.file.stem}" is not in {root}'
        if not by_frame:
            return {}, [f"{example}, and no label is for a frame that is", *faults.values()]
        log.info("%d labels are for other files, and are left out (%s)", len(others), example)
    return by_frame, list(faults.values())


class _Matcher:
    def __init__(self, entries: Sequence[Entry], root: Path, media: Sequence[Path]) -> None:
        self.root = root
        self.names = Names(root if root.is_dir() else root.parent, media)
        self.videos = [file for file in media if is_video(file)]
        self.by_title: dict[str, list[Path]] = defaultdict(list)
        for video in self.videos:
            self.by_title[_title(video)].append(video)
        self.still_folders = {f.absolute().parent for f in media if f.name.startswith("frame_")}
        self.named: dict[Path, set[str]] = defaultdict(set)
        for entry in entries:
            self.named[entry.file].update([entry.name] if entry.name else [])
        self.spellings = {file: Spelling(names) for file, names in self.named.items()}
        self.label_titles = set(map(_title, self.named))
        self.label_folders = {file.parent for file in self.named}
        self.uploads = {entry.name for entry in entries if entry.still and entry.name}
        self.video_of, self.has_frames = cache(self._video_of), cache(has_frames)

    def frame_of(self, entry: Entry) -> Key | None:
        """None for an empty frame that was deleted from an export."""
        if entry.still:
            return self._exported_frame(entry, entry.still)
        if entry.name is None and self.videos:
            return self.video_of(entry.file), entry.frame
        file = self._find(entry.name or str(entry.frame), entry)  # images may be numbered
        if not is_video(file):
            is_numbered = entry.name and entry.frame is not None and self.has_frames(file)
            return file, entry.frame if is_numbered else None
        if entry.frame is None:
            raise InputError(f"{file.name} is a video, so it needs a number in a `frame` column")
        return file, entry.frame

    def _find(self, name: str, entry: Entry) -> Path:
        try:
            return self.names.find(
                name, entry.file.parent, self.spellings[entry.file], entry.uploaded
            )
        except Missing:
            if self.root.is_file():  # of all that the labels cover, the user asked for one video
                raise Elsewhere from None
            raise

    def _exported_frame(self, entry: Entry, still: str) -> Key | None:
        """A frame of the video that was uploaded, or else the picture of it in the export."""
        if entry.name and self.names.ending(entry.name)[0]:
            with suppress(Elsewhere):
                if is_video(file := self._find(entry.name, entry)):
                    return file, entry.frame
        folder = entry.file.absolute().parent
        has_images = (folder / still).parent in self.still_folders
        if has_images or (self.still_folders and not self.videos):
            deleted = not entry.marks and not self.names.ending(still)[0]
            return None if deleted else (self._find(still, entry), None)
        if not self.videos:
            raise InputError(f"neither its video nor its frame_*.png files are in {self.root}")
        if entry.name is None:
            return self.video_of(entry.file), entry.frame
        # The video may have been renamed since it was uploaded, if nothing else could be meant.
        alone = len(self.uploads) == len(self.videos) == 1
        namesake = len(self.named[entry.file]) == 1 and _title(entry.file) in self.by_title
        if (alone or namesake) and not self.names.outsider(entry.name, folder):
            return self.video_of(entry.file), entry.frame
        return self._find(entry.name, entry), entry.frame

    def _video_of(self, file: Path) -> Path:
        """The video of a label file that names none: its namesake, or the only one there is."""
        title = _title(file)
        videos = self.by_title.get(title) or self.videos
        if not title and all(video.parent != file.parent for video in videos):
            videos = self.by_title.get(_title(file.absolute().parent)) or videos
        beside = [video for video in videos if video.parent == file.parent]
        video, *rivals = beside or [v for v in videos if file.parent in v.parents] or videos
        outsider = self.names.outsider(title or video.name, file.parent)
        outsider = outsider or self.names.outsider(title or video.name, video.parent)
        if outsider and is_video(outsider) and not filecmp.cmp(video, outsider, shallow=False):
            raise Elsewhere
        # Beside monday.mp4 and monday.csv, tuesday.csv is for a video that is not there.
        # So is cam2/labels.csv, beside cam1/door.mp4 and cam1/labels.csv.
        if title:
            has_its_own = title != _title(video) and _title(video) in self.label_titles
        else:
            has_its_own = file.parent not in video.parents and video.parent in self.label_folders
        if rivals or has_its_own:
            raise InputError(
                "it does not say which video it is for; give the file the video's name, "
                "or add a `video` column"
            )
        return video


def _title(file: Path) -> str:
    """`door` for door.mp4, door.csv, door.mp4.csv and door_counts.csv. Empty for labels.csv."""
    stem = Path(file.stem).stem if is_video(Path(file.stem)) else file.stem
    return _LABEL_WORDS.sub("", stem.casefold())
