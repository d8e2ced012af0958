"""Count the people in frames with an exported model."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from math import hypot, isnan, nan
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdnet.errors import FrameError, InputError
from crowdnet.inference.intervals import interval, label_distribution, moved_variance, unit_variance
from crowdnet.inference.model_file import READY, ModelFile
from crowdnet.inference.motion import thumbnail_of
from crowdnet.inference.points import Heads, Points
from crowdnet.inference.runtimes import Outputs, open_runtime
from crowdnet.media.ahead import map_ahead
from crowdnet.media.bars import WHOLE, Window, inside_bars
from crowdnet.media.geometry import Picture, Pixels, Size, same_shape, size_of
from crowdnet.media.images import AnyImage, as_picture
from crowdnet.media.mounting import Mounting, squeeze_advice
from crowdnet.media.picture_check import PictureCheck
from crowdnet.media.status import Status
from crowdnet.media.view import View

if TYPE_CHECKING:
    from crowdnet.inference.tracks import Tracks
    from crowdnet.scene.zones import Zones

Reader = Callable[[int | None], Picture]
"""Decodes a frame, given the short side that is needed."""

CROWD = 3
"""So many people never all hold still, so a still picture of them is a frozen one."""


@dataclass(frozen=True, eq=False)
class Result:
    """The people in one frame."""

    count: float
    low: float
    high: float
    """`low` and `high` bound a 90% interval, ends included."""
    distribution: NDArray[np.float64] = field(repr=False)
    """`distribution[n]` is the probability of exactly n people."""
    density: NDArray[np.float32] | None = field(repr=False)
    """People in each cell of an even grid over the frame. None if the model has no map."""
    zones: dict[str, float] = field(default_factory=dict)
    status: Status = Status.OK
    """Where it leaves no count, every number above is NaN and `distribution` is empty."""
    deviation: float = field(default=nan, repr=False)
    """The standard deviation of the Gaussian that `distribution` is taken from."""
    heads: Heads | None = field(default=None, repr=False)

    # `Counter.watch` fills in the rest.
    frame: int | None = None
    time: float | None = None
    clock: datetime | None = None
    crossings: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each line, the people who went in and out since the result before."""
    dwell: dict[str, float] = field(default_factory=dict)
    """For each zone, the mean seconds that its people have been in it. NaN if it has none."""
    # Quoted, or `inspect.signature(Result)` would raise a NameError.
    tracks: "Tracks | None" = field(default=None, repr=False)  # noqa: UP037
    """None if this frame was not tracked."""

    @cached_property
    def points(self) -> Points | None:
        """(people, 2): x and y of `round(count)` heads, in the pixels of the image as it came.

        None if the model has no map.
        """
        return self.heads.in_image(self.people) if self.heads else None

    @property
    def people(self) -> int:
        """The count as a whole number, and 0 where there is none."""
        return 0 if isnan(self.count) else round(self.count)

    @classmethod
    def of(
        cls,
        count: float,
        density: NDArray[np.float32] | None,
        spread: float,
        variance: float | None = None,
        drift: float = 0.0,
    ) -> Result:
        """`variance` is the network's own, if it gives one. `spread` and `drift` calibrate it."""
        variance = unit_variance(count) if variance is None else variance
        deviation = hypot(spread * variance**0.5, drift * count)
        distribution = label_distribution(count, deviation)
        low, high = interval(count, distribution)
        return cls(count, low, high, distribution, density, deviation=deviation)

    def part(self, density: NDArray[np.float32]) -> Result:
        """The result for a part of this one's map. It is as sure as the whole, for its count."""
        spread = self.deviation / unit_variance(self.count) ** 0.5
        return replace(Result.of(float(density.sum()), density, spread), status=self.status)

    def without_count(self, status: Status) -> Result:
        """The same zones and grid, with NaN for every number."""
        density = None if self.density is None else np.full_like(self.density, nan)
        zones = dict.fromkeys(self.zones, nan)
        return Result(nan, nan, nan, np.empty(0), density, zones, status, heads=self.heads)


class _Prepared(NamedTuple):
    picture: Picture
    """The whole frame, upright."""
    window: Window
    """The part of it that is counted."""
    pixels: Pixels
    """That part, at the working size."""
    blind: bool
    moved: bool


class Counter:
    """Counts people. One counter can be shared between threads and sent to other processes.

    Args:
        model: a run's `model.onnx`. The ready model by default.
        zones: a YAML or LabelMe file of named polygons, each of which gets its own count, and
            of lines, whose crossings `watch` counts.
        device: `cpu`, `cuda` or `cuda:N`.
        rotate: degrees, clockwise, that turn the frames upright. Zones and maps are upright.
        aspect: the view's true shape, such as `16:9`, if its frames are squeezed.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        zones: str | os.PathLike[str] | None = None,
        device: str = "cpu",
        rotate: int = 0,
        aspect: str | None = None,
    ) -> None:
        self.mounting = Mounting.of(rotate, aspect)
        self.model = ModelFile.read(READY / "model.onnx" if model is None else Path(model))
        self.device, self.check = device, PictureCheck(View(self.model.description.landmarks))
        self.model_name = str(model)
        self.zones = None if zones is None else self._read_zones(Path(zones))
        self._open()

    def for_view(self, zones: Path | None, mounting: Mounting) -> Counter:
        """A counter for another camera, which shares this one's network."""
        other = object.__new__(type(self))  # a copy would open a runtime of its own
        vars(other).update(vars(self), mounting=mounting, check=PictureCheck(self.check.view))
        other.zones = None if zones is None else other._read_zones(zones)
        return other

    def _read_zones(self, path: Path) -> Zones:
        from crowdnet.scene.zone_files import read_zones

        if not self.model.has_density:
            raise InputError(
                f"{self.model_name}: zones need a map of people, and this model counts the frame "
                "as a whole; train one with the default encoder and head"
            )
        return replace(read_zones(path), aspect=self.mounting.aspect)

    def _open(self) -> None:
        self.runtime = open_runtime(self.model.content, self.device, self.model.description.exact)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "runtime"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()

    def __call__(self, image: AnyImage) -> Result:
        """Count one image: a path, a PIL image or an RGB array."""
        return _or_raise(self.attempt([partial(as_picture, image)], many=False)[0])

    def map(self, images: Iterable[AnyImage]) -> Iterator[Result]:
        """Count many images, in order, on every core. It reads a few images ahead."""
        # Capture loops often refill one buffer, which must not change while it waits.
        kept = (image.copy() if isinstance(image, np.ndarray) else image for image in images)
        return self.map_readers(partial(as_picture, image) for image in kept)

    def watch(
        self,
        source: str | os.PathLike[str] | int,
        every: int | str = 1,
        start: str | datetime | None = None,
        dwell: bool = False,
        afresh: bool = False,
    ) -> Iterator[Result]:
        """Count a video, a stream or a webcam, and follow its people if there are lines.

        Args:
            source: a path, an address or a webcam's number.
            every: give a result for every Nth frame, or one for a time such as `10s`.
            start: the time of a recording's first frame, in place of what its file says.
            dwell: also find how long the people in each zone have been there.
            afresh: run the network on every frame, even if nothing in it has changed.
        """
        from crowdnet.inference.sources import expand
        from crowdnet.inference.watch import Plan, Watch

        plan = Plan.of(every, start, dwell, afresh)
        name = str(source) if isinstance(source, int) else os.fspath(source)
        return (_or_raise(result) for _, result in Watch(self, expand([name]), plan))

    def map_readers(self, readers: Iterable[Reader]) -> Iterator[Result]:
        return map(_or_raise, self.attempt_all(readers))

    def attempt_all(
        self, readers: Iterable[Reader | None], tracked: bool = False
    ) -> Iterator[Result | InputError]:
        """Decode and count on several threads. A bad frame yields its error, and the rest go on.

        None in place of a reader yields the outcome before it again.
        """
        attempt = partial(self.attempt, many=True, tracked=tracked)
        return map_ahead(attempt, readers, self.runtime.threads, self.runtime.batch)

    def attempt_in_turn(
        self, readers: Iterable[Reader | None], tracked: bool = False
    ) -> Iterator[Result | InputError]:
        """Like `attempt_all`, but it takes a frame only when its outcome is asked for."""
        for read in readers:
            if read is not None:
                (outcome,) = self.attempt([read], many=False, tracked=tracked)
            yield outcome

    def attempt(
        self, readers: list[Reader], many: bool, tracked: bool = False
    ) -> list[Result | InputError]:
        """`many` asks for throughput, and `tracked` for what a tracker needs of each picture."""
        outcomes: dict[int, Result | InputError] = {}
        by_size: dict[Size, dict[int, _Prepared]] = defaultdict(dict)
        for place, read in enumerate(readers):
            try:
                frame = self._prepare(read)
                by_size[size_of(frame.pixels)][place] = frame
            except InputError as error:
                outcomes[place] = error
        for frames in by_size.values():
            first, *others = (frame.pixels for frame in frames.values())
            outputs = self.runtime.run(np.stack([first, *others]) if others else first[None], many)
            for row, (place, frame) in enumerate(frames.items()):
                outcomes[place] = self._judged(
                    frame, self._result(frame, [o[row] for o in outputs], tracked)
                )
        return [outcomes[place] for place in range(len(readers))]

    def working_size(self, size: Size) -> Size:
        """The size to scale a frame to, before it is turned upright."""
        true = self.mounting.true_size(self.mounting.upright_size(size))
        return self.mounting.upright_size(self.model.description.working_size(true))

    def _prepare(self, read: Reader) -> _Prepared:
        description = self.model.description
        picture = self.mounting.upright(read(description.short_side))
        window = self._window(picture)
        if window != WHOLE and min(size_of(picture.pixels)) < min(picture.size):
            picture = self.mounting.upright(read(None))  # it was decoded too small for a part of it
        if self.zones:
            self.zones.on(picture.size)  # refuses a frame that they were not drawn for
        part = window.cut(self.mounting.unsqueezed(picture))
        pixels = description.fit(part)
        return _Prepared(picture, window, pixels, *self.check.faults(part.pixels, pixels))

    def _window(self, picture: Picture) -> Window:
        """Black bars would shrink the people, unless they belong to the view of a tied model."""
        view, true = self.model.description.view, self.mounting.unsqueezed(picture)
        if view and same_shape(true.size, view):
            return WHOLE
        window = inside_bars(picture.pixels)
        if view and not same_shape(window.cut(true).size, view):
            raise FrameError(
                f"this {picture.size[0]}x{picture.size[1]} frame has another shape than the "
                f"{view[0]}x{view[1]} view that the model is tied to; use that camera's frames, "
                f"or, {squeeze_advice(view)}"
            )
        return window

    def _result(self, frame: _Prepared, outputs: Outputs, tracked: bool) -> Result:
        """From the graph's outputs for one frame, in the whole frame's coordinates."""
        # A runtime's softplus can come out just under zero.
        count = abs(float(outputs[0]))
        heads = density = None
        if self.model.has_density:
            offsets, turns = outputs[3] if len(outputs) > 3 else None, self.mounting.turns
            density = frame.window.on_frame(counted := np.abs(outputs[1]))
            whole = frame.pixels if frame.window == WHOLE else frame.picture.pixels
            thumbnail = thumbnail_of(whole, size_of(density)) if tracked else None
            heads = Heads(counted, offsets, frame.window, frame.picture.size, turns, thumbnail)
        variance = float(outputs[2]) if len(outputs) > 2 else None
        description = self.model.description
        result = Result.of(count, density, description.spread, variance, description.drift)
        if self.zones and density is not None:
            result.zones.update(self.zones.count(density, frame.picture.size))
        return replace(result, heads=heads)

    def _judged(self, frame: _Prepared, result: Result) -> Result:
        """Give a result its status. The first fault that applies is the one that is named."""
        if frame.picture.status is Status.DAMAGED:
            return result.without_count(Status.DAMAGED)
        if frame.blind:
            return result.without_count(Status.BLIND)
        if frame.picture.status is Status.FROZEN or (frame.picture.still and result.low >= CROWD):
            return result.without_count(Status.FROZEN)
        if not frame.moved:
            return result
        if self.model.description.region or self.model.description.exact:
            return result.without_count(Status.MOVED)  # its region, or its background, is elsewhere
        variance = max(result.deviation**2, moved_variance(result.count))
        widened = Result.of(result.count, result.density, 1, variance)
        return replace(widened, zones=result.zones, status=Status.MOVED, heads=result.heads)


def _or_raise(outcome: Result | InputError) -> Result:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
