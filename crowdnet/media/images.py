"""Turn an image, however it was saved, into upright 8-bit RGB."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from crowdnet.addresses import has_scheme, redact
from crowdnet.errors import InputError
from crowdnet.media.geometry import Picture, Pixels, Size, size_of, working_size
from crowdnet.media.interlace import is_combed, one_field

MAX_PIXELS = 80_000_000
# Pillow hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "AVIF", "JPEG2000")
_SEQUENCES = (".gif", ".tif", ".tiff", ".webp", ".png", ".apng", ".avif")
_REDUCED = {n: getattr(cv2, f"IMREAD_REDUCED_GRAYSCALE_{n}") for n in (2, 4, 8)}

AnyImage = str | os.PathLike[str] | Image.Image | NDArray[np.generic] | Picture


def as_picture(image: AnyImage, short_side: int | None = None) -> Picture:
    """Accept a path, a PIL image or an array in RGB order."""
    if isinstance(image, Picture):
        return image
    if isinstance(image, str | os.PathLike):
        if has_scheme(name := os.fspath(image)):
            raise InputError(f"{redact(name)}: not a file; for a stream, use `crowdnet count`")
        return read_image(Path(image), short_side)
    if isinstance(image, Image.Image):
        check_size(image.size, "the image")
        pixels = _from_pillow(ImageOps.exif_transpose(image))
    else:
        pixels = _from_array(np.asarray(image))
    return _picture(pixels, size_of(pixels))


def read_image(
    file: Path | IO[bytes], short_side: int | None = None, name: str | None = None
) -> Picture:
    """Decode an image. A JPEG far larger than `short_side` is decoded at a fraction of its size."""
    with _opened(file, name or str(file)) as image:
        size = _upright_size(image)
        if short_side:
            image.draft(None, working_size(image.size, short_side))
        plain = image.format == "JPEG" and image.mode == "RGB" and _orientation(image) == 1
        if plain and isinstance(file, Path):
            return _picture(_plain_jpeg(file, round(size[0] / image.width)), size)
        ImageOps.exif_transpose(image, in_place=True)
        return _picture(_from_pillow(image), size)


def has_frames(path: Path) -> bool:
    """Whether an image is an animation, or has several pages."""
    if path.suffix.lower() in _SEQUENCES:
        with suppress(InputError), _opened(path, str(path)) as image:
            return sum(1 for _ in islice(_pages(image), 2)) == 2
    return False


def read_frames(path: Path, every: int = 1) -> Iterator[tuple[int, float | None, Picture]]:
    """Yield each frame's number, its time in an animation, and its picture."""
    with _opened(path, str(path)) as image:
        time = 0.0
        for number, page in enumerate(_pages(image)):
            check_size(page.size, str(path))
            page.load()  # some formats tell a frame's duration only then
            if number % every == 0:
                yield number, time if "duration" in page.info else None, as_picture(page)
            time += page.info.get("duration", 0) / 1000


def _pages(image: Image.Image) -> Iterator[Image.Image]:
    if not getattr(image, "is_animated", False) or image.format in ("MPO", "HEIF"):
        yield image  # these two keep a preview or a depth map as a further picture
        return
    for page in ImageSequence.Iterator(image):
        is_thumbnail = getattr(page, "tag_v2", {}).get(ExifTags.Base.NewSubfileType, 0) & 1
        if not is_thumbnail:
            yield page


def _picture(pixels: Pixels, size: Size) -> Picture:
    return Picture(one_field(pixels) if is_combed(pixels[..., 1]) else pixels, size)


def image_size(path: Path) -> Size:
    """An image's upright size, from its header."""
    with _opened(path, str(path)) as image:
        return _upright_size(image)


@contextmanager
def _opened(file: Path | IO[bytes], name: str) -> Iterator[Image.Image]:
    try:
        with _open(file) as image:
            check_size(image.size, name)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise _too_large(name) from None
    except UnidentifiedImageError:
        raise InputError(f"{name}: not a readable image; save it as JPEG or PNG") from None
    except (
        OSError,
        EOFError,
        LookupError,
        RuntimeError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        reason = getattr(error, "strerror", None) or f"damaged ({error}); copy or save it again"
        raise InputError(f"{name}: {reason}") from None


def _open(file: Path | IO[bytes]) -> Image.Image:
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        from pillow_heif import register_heif_opener  # loading it would delay every first image

        register_heif_opener()
        return Image.open(file, formats=["HEIF"])


def check_size(size: Size, name: str) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise _too_large(name)


def _too_large(name: str) -> InputError:
    return InputError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels; scale it down")


def _plain_jpeg(path: Path, shrink: int) -> Pixels:
    """The same pixels as Pillow's in a third of the time, since they need no copy to an array."""
    flags = cv2.IMREAD_COLOR_RGB | _REDUCED.get(shrink, 0)
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if pixels is None:
        raise ValueError("the image is cut off")
    return np.asarray(pixels)


def _orientation(image: Image.Image) -> object:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _upright_size(image: Image.Image) -> Size:
    width, height = image.size
    sideways = _orientation(image) in (5, 6, 7, 8)
    # Pillow's TIFF reader has turned the size already.
    return (height, width) if sideways and image.format != "TIFF" else (width, height)


def _from_pillow(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to 255
        return _from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _from_array(array: NDArray[np.generic]) -> Pixels:
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or not array.size:
        raise InputError(f"an image array is (height, width, 3) in RGB order, not {array.shape}")
    check_size(size_of(array), "the image")
    if array.dtype != np.uint8:
        values = array[..., :3].astype(np.float32)
        if not np.isfinite(values).all() or values.min() < -1e-3:
            raise InputError("the image has negative or missing values; pass plain RGB pixels")
        # Cameras keep 10 or 12 bits in 16, and floats run to 1 or to 255.
        whites = [255, 1023, 4095, 65535] if array.dtype.kind in "iu" else [1, 255, 65535]
        peak = float(values.max())
        white = next((white for white in whites if peak <= white * 1.001), peak)
        array = (values * (255 / white)).round().astype(np.uint8)
    colours = array.repeat(3, axis=2) if array.shape[2] == 1 else array[..., :3]
    return np.ascontiguousarray(colours, dtype=np.uint8)
