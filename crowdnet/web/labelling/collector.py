"""Fill a label folder with frames, in the background, while the page is already in use."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crowdnet.errors import InputError
from crowdnet.inference.intervals import unit_variance
from crowdnet.media.files import is_image
from crowdnet.media.geometry import Picture, Size, same_shape
from crowdnet.media.images import read_image
from crowdnet.media.mounting import Mounting
from crowdnet.media.status import Status
from crowdnet.web.labelling.drawing import Drawing
from crowdnet.web.labelling.existing import labelled_in, zone_file_in
from crowdnet.web.labelling.folder import load_record, save, save_record
from crowdnet.web.labelling.footage import Camera, Footage, Recordings, Shot
from crowdnet.web.labelling.frames import Draft, Frame, Point, as_points
from crowdnet.web.labelling.picking import Traits, pick
from crowdnet.web.labelling.pictures import as_jpeg
from crowdnet.web.labelling.spotting import Spotter

log = logging.getLogger(__name__)

LOOKS_PER_PICK, LEAST_LOOKS = 4, 60
MOST_HEADS = 5000
"""For the map of where heads were seen."""
_PATIENCE = 10.0
"""Seconds to wait for a camera's next key frame, or to look again at one with no picture."""
_GOLDEN = (5**0.5 - 1) / 2
"""Steps of this share never land twice on one place, so each round looks at new frames."""


@dataclass(frozen=True)
class Picks:
    """How far picking has come, so that the same command can go on with it."""

    folder_id: str = field(default_factory=lambda: secrets.token_hex(8))
    sources: list[str] = field(default_factory=list)
    """The latest comes last."""
    mounting: Mounting = field(default_factory=Mounting)
    unread: list[str] = field(default_factory=list)
    """The sources whose earlier labels have not been brought in yet."""
    wanted: int = 0
    rounds: int = 0
    heads: list[Point] = field(default_factory=list)
    """Where the frames that were looked at had heads, in shares."""


class _Candidate(NamedTuple):
    shot: Shot
    size: Size
    traits: Traits
    heads: list[Point]
    jpeg: bytes | None
    """None where the shot is a file. Hundreds of decoded frames would not fit in memory."""


class _Stopped(Exception):
    pass


class Collector:
    def __init__(
        self,
        drawing: Drawing,
        footage: Footage | None,
        trained: Callable[[], Path | None],
    ) -> None:
        """`trained` gives the folder's newest model."""
        self.drawing, self.frames, self.folder = drawing, drawing.frames, drawing.folder
        self.footage, self.trained = footage, trained
        stored = self.folder.picks
        self.picks = load_record(stored, Picks) if stored.exists() else Picks()
        self.lock, self.stopping = threading.Lock(), threading.Event()
        self.worker: threading.Thread | None = None
        self.looked = self.to_look = 0
        self.due, self.error = time.monotonic(), ""

    @property
    def busy(self) -> bool:
        return self.worker is not None and self.worker.is_alive()

    def status(self) -> dict[str, Any]:
        return {
            "busy": self.busy,
            "live": isinstance(self.footage, Camera),
            "can_add": self.footage is not None,
            "wanted": self.picks.wanted,
            "looked": self.looked,
            "to_look": self.to_look,
            "next_in": round(self.due - time.monotonic()) if self.busy else 0,
            "error": self.error,
        }

    def begin(self, number: int) -> None:
        """Pick `number` frames from footage that is new to the folder, or finish what was begun."""
        picks = self.picks
        if footage := self.footage:
            if footage.name not in picks.sources:
                picks = replace(picks, wanted=number, unread=[*picks.unread, footage.name])
            others = [name for name in picks.sources if name != footage.name]
            picks = replace(picks, sources=[*others, footage.name], mounting=footage.mounting)
        self._store(**vars(picks))
        self.add(0)

    def add(self, number: int) -> None:
        """Pick `number` more frames, unless some are still owed."""
        with self.lock:
            if self.footage and not self.busy:
                self._store(wanted=self.picks.wanted or number)
                self.error, self.looked, self.to_look = "", 0, 0
                self.worker = threading.Thread(target=self._work, args=[self.footage], daemon=True)
                self.worker.start()

    def stop(self) -> None:
        self.stopping.set()
        if self.worker:
            self.worker.join(2)

    def look_again(self) -> None:
        """Let the newest model propose the heads of the frames that the user has not touched."""
        spotter = Spotter(self.trained())
        for frame in self.frames.all():
            if frame.points is None:
                with suppress(InputError):  # the page says that the image cannot be shown
                    peaks = spotter.peaks(read_image(frame.image))
                    self.frames.set_peaks(frame.id, peaks, spotter.name)

    def _work(self, footage: Footage) -> None:
        try:
            if isinstance(footage, Camera):
                self._watch(footage)
            # Labelled images must not be picked again. A video's labels take a pass over all of
            # it, which should not hold up the first frame.
            elif all(map(is_image, footage.files)):
                self._bring_in(footage)
                self.pick_from(footage, self.picks.wanted)
            else:
                self.pick_from(footage, self.picks.wanted)
                self._bring_in(footage)
        except _Stopped:
            pass
        except (InputError, OSError) as error:
            self._report(error)
        except Exception:
            self.error = "Picking frames failed. The terminal says why."
            raise

    def pick_from(self, footage: Recordings, wanted: int) -> None:
        """Look at several frames for each that is wanted, and keep those that add most."""
        if not wanted:
            return
        self._store(wanted=wanted)
        spotter, ours = Spotter(self.trained()), self._frames_of(footage)
        taken = {frame.draft.shot or frame.image.stem for frame in ours}
        self.to_look = max(LEAST_LOOKS, LOOKS_PER_PICK * wanted)
        found = self._look_through(footage, spotter, taken, quick=True)
        # With too few key frames, the others have to be decoded after all.
        if len(found) < wanted and not all(map(is_image, footage.files)):
            found = self._look_through(footage, spotter, taken, quick=False)
        self.looked = self.to_look
        traits = [c.traits._replace(place=n / len(found)) for n, c in enumerate(found)]
        chosen = pick(traits, wanted, [f.draft.traits for f in ours if f.draft.traits])
        for index in chosen:
            self._keep(found[index]._replace(traits=traits[index]), footage, spotter)
        self._remember(found, [c for n, c in enumerate(found) if n not in chosen])
        self._store(wanted=0, rounds=self.picks.rounds + 1)
        if not found:
            more = "more " if ours else ""
            self.error = f"The footage has no {more}frames that show a scene and can be read."

    def _look_through(
        self, footage: Recordings, spotter: Spotter, taken: set[str], quick: bool
    ) -> list[_Candidate]:
        phase, found, self.looked = (0.5 + self.picks.rounds * _GOLDEN) % 1, [], 0
        for shot in footage.sample(self.to_look, phase, taken, quick):
            if shot.name not in taken:
                try:
                    found += self._look_at(shot, spotter)
                except InputError as error:
                    log.warning("Leaving out %s", error)
                self.looked += 1
        return found

    def _watch(self, camera: Camera) -> None:
        """Look a few times in each pause, and keep the frame that adds most."""
        if not self.picks.wanted:
            return
        spotter, looks, self.due = Spotter(self.trained()), 1, time.monotonic()
        with closing(camera.watch()) as pictures:
            while self.picks.wanted:
                found: list[_Candidate] = []
                for left in reversed(range(looks)):
                    self.stopping.wait(self.due - time.monotonic() - left * camera.pause / looks)
                    found += self._look_at(camera.shot(_next_sound(pictures, camera)), spotter)
                self.error = "" if found else "The camera's picture is blank, frozen or damaged."
                if found:
                    earlier = [f.draft.traits for f in self._frames_of(camera) if f.draft.traits]
                    best = found.pop(pick([each.traits for each in found], 1, earlier)[0])
                    self._keep(best, camera, spotter)
                    self._remember([best, *found], found)
                    looks, self.due = LOOKS_PER_PICK, time.monotonic() + camera.pause
                else:
                    looks, self.due = 1, time.monotonic() + min(camera.pause, _PATIENCE)

    def _bring_in(self, footage: Recordings) -> None:
        if footage.name not in self.picks.unread or footage.root.samefile(self.folder.path):
            return
        try:
            spotter = Spotter(self.trained())
            for shot, points, counted in labelled_in(footage):
                self._check_stopping()
                picture = shot.read()
                draft = Draft(counted=counted, skipped=True) if points is None else Draft()
                frame = self._add(shot, picture, None, draft, footage, spotter)
                if points is not None and frame.points is None:
                    self.frames.edit(frame.id, as_points(points * picture.size), decision="confirm")
        except InputError as error:
            self._report(error)
        else:
            self._store(unread=[name for name in self.picks.unread if name != footage.name])

    def _look_at(self, shot: Shot, spotter: Spotter) -> list[_Candidate]:
        """A frame that gets no count is no candidate."""
        self._check_stopping()
        picture = shot.read()
        result = spotter.count(picture)
        if math.isnan(result.count):
            return []
        traits = Traits(0, result.count, result.deviation**2 / unit_variance(result.count))
        shares = result.heads.upright(result.people).round(3).tolist() if result.heads else []
        jpeg = None if shot.file else as_jpeg(picture)
        shot = shot if shot.file else replace(shot, read=lambda: read_image(BytesIO(jpeg or b"")))
        return [_Candidate(shot, picture.size, traits, [(x, y) for x, y in shares], jpeg)]

    def _keep(self, candidate: _Candidate, footage: Footage, spotter: Spotter) -> None:
        self._check_stopping()
        shot, draft = candidate.shot, Draft(traits=candidate.traits)
        self._add(shot, shot.read(), candidate.jpeg, draft, footage, spotter)
        self._store(wanted=self.picks.wanted - 1)

    def _add(
        self,
        shot: Shot,
        picture: Picture,
        jpeg: bytes | None,
        draft: Draft,
        footage: Footage,
        spotter: Spotter,
    ) -> Frame:
        sizes = {
            f.draft.size for f in self.frames.all() if f.draft.source not in ("", footage.name)
        }
        if sizes and not any(same_shape(size, picture.size) for size in sizes):
            raise InputError(
                f"The frames of {footage.name} have another shape than those in "
                f"{self.folder.path}, so they are of another view; give --out a new folder"
            )
        draft = replace(draft, shot=shot.name, title=shot.title, size=picture.size)
        draft = replace(
            draft, source=footage.name, peaks=spotter.peaks(picture), seen_by=spotter.name
        )
        frame = self.frames.add(draft, shot.file or jpeg or as_jpeg(picture))
        if isinstance(footage, Recordings) and len(self.frames.all()) == 1:
            self._adopt_zones(footage)
        return frame

    def _adopt_zones(self, footage: Recordings) -> None:
        for ours in (self.folder.zones, self.folder.region):
            try:
                if theirs := zone_file_in(footage, ours.stem):
                    self.drawing.adopt(theirs, ours)
            except InputError as error:
                self._report(InputError(f"Your earlier {ours.stem} cannot be shown: {error}"))

    def _remember(self, seen: list[_Candidate], unpicked: list[_Candidate]) -> None:
        """Keep the heads for the map, and busy frames to show the trained model on."""
        heads = [*self.picks.heads, *(head for each in seen for head in each.heads)]
        kept = np.random.default_rng(0).permutation(len(heads))[:MOST_HEADS]
        self._store(heads=[heads[n] for n in kept.tolist()])
        busiest = sorted(unpicked, key=lambda each: -each.traits.people)
        spares = self.folder.spares
        for place, file in enumerate(spares if len(busiest) > 5 else spares[:1]):
            for each in busiest[place * len(busiest) // 3 :][:1]:
                save(file, each.jpeg or as_jpeg(each.shot.read()))

    def _frames_of(self, footage: Footage) -> list[Frame]:
        return [frame for frame in self.frames.all() if frame.draft.source in ("", footage.name)]

    def _report(self, error: Exception) -> None:
        log.error("error: %s", error)
        self.error = str(error)

    def _check_stopping(self) -> None:
        if self.stopping.is_set():
            raise _Stopped

    def _store(self, **changes: Any) -> None:
        self.picks = replace(self.picks, **changes)
        save_record(self.folder.picks, self.picks)


def _next_sound(pictures: Iterator[Picture], camera: Camera) -> Picture:
    """H.265 that is joined midway gives damaged pictures until its next key frame."""
    deadline = None
    for picture in pictures:
        deadline = deadline or time.monotonic() + _PATIENCE
        if picture.status is not Status.DAMAGED or time.monotonic() > deadline:
            return picture
    raise InputError(f"{camera.name} has stopped sending frames")
