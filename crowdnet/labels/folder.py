"""A user's own frames: images or videos, with labels in any format that we read."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from natsort import natsort_keygen

from crowdnet.addresses import is_address, redact
from crowdnet.errors import InputError, reachable
from crowdnet.labels import people
from crowdnet.labels.classes import BODIES, person_classes
from crowdnet.labels.discover import REGION_FILES, read_labels
from crowdnet.labels.entries import Entry
from crowdnet.labels.matching import Key, match
from crowdnet.labels.records import DataSet, Floats, LabelledFrame, within
from crowdnet.labels.video_frames import extract
from crowdnet.media.cores import cores
from crowdnet.media.files import is_image, is_video, walk
from crowdnet.media.geometry import CELL, Picture, Size, same_shape, working_size
from crowdnet.media.images import read_image
from crowdnet.scene.zone_files import read_zones
from crowdnet.scene.zones import cell_shares

log = logging.getLogger(__name__)

MAX_FAULTS_SHOWN = 200
_ROBOFLOW_COPY = re.compile(r"(.+?)\.rf\.\w+\.")


def read(
    root: Path,
    scratch: Path,
    labels: str | Path | None = None,
    region: str | Path | None = None,
    classes: Sequence[str] | None = None,
) -> DataSet:
    """Raises one error that lists every fault. Frames with no label are left out."""
    if is_address(str(root)):
        raise InputError(f"{redact(str(root))}: labels need files; record the stream first")
    if not reachable(root).exists():
        raise InputError(f"{root}: no such folder or video")
    if root.is_dir():
        folder, files = root, list(walk(root))
    else:  # a video's labels have its name, or a name that says what they are
        stems = (root.stem.casefold(), "labels", "counts", "annotations")
        folder = root.parent
        beside = (f for f in sorted(folder.iterdir()) if f.stem.casefold() in stems and f.is_file())
        files = [root, *(file for file in beside if not is_video(file) and not is_image(file))]
    media = [file for file in files if is_image(file) or is_video(file)]
    if not media:
        raise InputError(f"{root}: no images or videos here")
    region = region or next((folder / n for n in REGION_FILES if (folder / n).is_file()), None)
    wanted = person_classes(classes)
    found = read_labels(files, labels, region, wanted)
    faults = [fault for fault in found if isinstance(fault, str)]
    by_frame, unmatched = match([entry for entry in found if isinstance(entry, Entry)], root, media)
    matched = [entry for entries in by_frame.values() for entry in entries]
    faults += unmatched + people.class_faults(matched, wanted, chosen=bool(classes))
    frames, sizes = _frames(by_frame, media, wanted, scratch, faults)
    if faults:
        more = len(faults) - MAX_FAULTS_SHOWN
        lines = [*faults[:MAX_FAULTS_SHOWN], *([f"and {more} more"] if more > 0 else [])]
        raise InputError("\n  ".join([f"{len(faults)} fault(s) in the labels:", *lines]))
    if not frames:
        raise InputError(
            f"no labels found in {labels or root}; add a CSV file with the columns image,count "
            "(frame,count for a video), or name a label file with --labels"
        )
    unlabelled = sum(is_image(file) and (file, None) not in by_frame for file in media)
    with_points = sum(frame.points is not None for frame in frames)
    log.info(
        "%d labelled frames, %d of them with points; %d images have no label and are left out",
        *(len(frames), with_points, unlabelled),
    )
    if region is None:
        return DataSet(frames)
    mask = _region_mask(Path(region), sizes)
    return DataSet([within(frame, mask) for frame in frames], region=mask)


def _frames(
    by_frame: dict[Key, list[Entry]],
    media: list[Path],
    classes: frozenset[str],
    scratch: Path,
    faults: list[str],
) -> tuple[list[LabelledFrame], set[Size]]:
    readers = _readers(by_frame, scratch, faults)
    # An export deals the copies of a picture into its train, valid and test folders.
    natural = natsort_keygen()
    in_order = sorted(media, key=lambda file: natural(_original(file)))
    order = {file: place for place, file in enumerate(in_order)}
    keys = sorted(readers, key=lambda key: (order[key[0]], key[1] or 0))
    kinds = {mark.kind for entries in by_frame.values() for e in entries for mark in e.marks}
    singles = bool(kinds & classes & BODIES - {"people"})
    frames, sizes = [], set()
    with ThreadPoolExecutor(cores()) as pool:
        for key, size in zip(keys, pool.map(_size, map(readers.get, keys)), strict=True):
            entries = by_frame[key]
            if isinstance(size, InputError):
                faults.append(f"{entries[0].origin}: {size}")
            elif any(people.has_group(entry, classes, singles) for entry in entries):
                log.warning("Leaving out %s: a box round a group gives no count", entries[0].origin)
            elif label := _agreed(entries, size, classes, faults):
                file, number = key
                frames.append(
                    LabelledFrame(str(file), readers[key], *label, number, original=_original(file))
                )
                sizes.add(size)
    return frames, sizes


def _original(file: Path) -> str:
    """Roboflow calls each augmented copy of a.jpg `a_jpg.rf.HASH.jpg`."""
    copy = _ROBOFLOW_COPY.match(file.name)
    return copy[1] if copy else ""


def _readers(
    by_frame: dict[Key, list[Entry]], scratch: Path, faults: list[str]
) -> dict[Key, Callable[[int | None], Picture]]:
    readers: dict[Key, Callable[[int | None], Picture]] = {}
    videos: dict[Path, list[int]] = defaultdict(list)
    for file, number in by_frame:
        if number is None:
            readers[file, None] = partial(read_image, file)
        else:
            videos[file].append(number)
    for video, numbers in videos.items():
        try:
            found = extract(video, numbers, scratch)
        except InputError as fault:
            faults.append(str(fault))
            continue
        readers |= {(video, number): reader for number, reader in found.items()}
        faults += [
            f"{by_frame[video, number][0].origin}: {video.name} has no frame {number} "
            "(the first is 0)"
            for number in numbers
            if number not in found
        ]
    return readers


def _size(read: Callable[[int | None], Picture]) -> Size | InputError:
    """Decodes the frame, small, so that a damaged one is found before training and not in it."""
    try:
        return read(2 * CELL).size
    except InputError as fault:
        return fault


def _agreed(
    entries: list[Entry], size: Size, classes: frozenset[str], faults: list[str]
) -> tuple[int, Floats | None] | None:
    """A frame's count and points. It may be labelled twice, if the counts agree."""
    labels: list[tuple[Entry, int, Floats | None]] = []
    for entry in entries:
        try:
            points = people.heads(entry, size, classes) if entry.count is None else None
            labels.append((entry, entry.count or 0 if points is None else len(points), points))
        except InputError as fault:
            faults.append(f"{entry.origin}: {fault}")
    if not labels:
        return None
    first, count, _ = labels[0]
    faults += [
        f"{entry.origin}: {other} people, but {first.origin} gives the same frame {count}"
        for entry, other, _ in labels
        if other != count
    ]
    return count, next((points for _, _, points in labels if points is not None), None)


def _region_mask(path: Path, sizes: set[Size]) -> Floats:
    zones, size = read_zones(path), max(sizes)
    for other in sizes:
        if not same_shape(other, size):
            raise InputError(
                f"{path}: a region belongs to one view, but there are frames of "
                f"{size[0]}x{size[1]} and of {other[0]}x{other[1]}"
            )
    zones.check_sizes(sorted(sizes))
    columns, rows = working_size(size, 320)
    return cell_shares(zones.region_on(size), rows, columns)
