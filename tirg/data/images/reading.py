"""The one function that reads an image."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from tirg.core.errors import TirgError
from tirg.data.images.colour import to_rgb
from tirg.data.images.formats import decode_jpeg, is_jpeg, is_unsupported_name, open_image
from tirg.types import Array, Box, ImageSource

type ImageInput = str | PathLike[str] | bytes | Image.Image
"""What the Python API takes for an image: a path, a file's content, or a PIL image."""

_EXIF_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SWAPS_AXES = (5, 6, 7, 8)


class UnreadableImage(TirgError):
    """An image file that is missing, or that does not decode."""


class Frame(NamedTuple):
    """Preprocessing: the (height, width) to resize to, by `crop`, by `stretch`, or to fit `within` it."""

    size: tuple[int, int]
    resize: str
    srgb: bool = True
    """Whether ICC profiles are applied. An index and its queries must agree on it."""
    interpolation: Image.Resampling = Image.Resampling.BILINEAR
    """The filter for `crop` and `stretch`."""

    def pixels(self, source: ImageSource) -> Array:
        """uint8, (height, width, 3)."""
        if self.resize == "within":
            return np.asarray(read_within(source, self.size, self.srgb))
        image = read_image(source, self.size, srgb=self.srgb)
        fit = ImageOps.fit if self.resize == "crop" else Image.Image.resize
        return np.asarray(fit(image, self.size[::-1], self.interpolation))

    def in_image(self, box: Array, image: ImageSource) -> Box:
        """Map a box from the frame's relative coordinates to the whole image's."""
        width, height = upright_size(image)
        excess = width / height * self.size[0] / self.size[1] if self.resize == "crop" else 1
        kept = np.tile([min(1, 1 / excess), min(1, excess)], 2)
        left, top, right, bottom = (0.5 + (box - 0.5) * kept).clip(0, 1).tolist()
        return left, top, right, bottom


def as_image_source(image: ImageInput) -> ImageSource:
    if isinstance(image, Image.Image):
        return _upright(image.copy(), _orientation(image)).copy
    return image if isinstance(image, bytes) else Path(image)


def read_image(
    source: ImageSource, at_least: tuple[int, int], either: bool = False, srgb: bool = True
) -> Image.Image:
    """The image in 8-bit RGB, with its EXIF orientation applied and transparency composited on white.

    A large JPEG is decoded at a half, a quarter or an eighth of its size, as long as that leaves
    `at_least` (height, width), or `either` one of the two. With `srgb`, its ICC profile is applied.
    """
    if callable(source):
        return to_rgb(source(), srgb)
    with _opened(source) as (image, file):
        if not is_jpeg(image):
            image.load()  # First, because Pillow applies a TIFF's orientation as it loads, and drops the tag.
            return _upright(to_rgb(image, srgb), _orientation(image))
        orientation = _orientation(image)
        width, height = at_least if orientation in _SWAPS_AXES else at_least[::-1]
        if either:
            width, height = (width, 1) if image.width * height > image.height * width else (1, height)
        return _upright(to_rgb(decode_jpeg(image, file, (width, height)), srgb), orientation)


@contextmanager
def _opened(source: Path | bytes) -> Iterator[tuple[ImageFile.ImageFile, IO[bytes]]]:
    """The image with its header read, and its file. Any error becomes one that names the file."""
    name = "The photo" if isinstance(source, bytes) else source
    try:
        if isinstance(source, Path) and is_unsupported_name(source.name):  # Pillow would read its thumbnail.
            raise TirgError("a raw file, or in another format that is not read. Export it as JPEG")
        with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
            yield open_image(file), file
    except UnidentifiedImageError as error:
        raise UnreadableImage(f"{name}: empty, or in no image format that can be read") from error
    except Exception as error:  # Each of Pillow's decoders has its own errors for a damaged file.
        raise UnreadableImage(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def read_within(source: ImageSource, size: tuple[int, int], srgb: bool = True) -> Image.Image:
    """Downscale to fit within (height, width). `thumbnail` is not used: it can round a side to zero."""
    image = read_image(source, size, either=True, srgb=srgb)
    scale = min(1, size[0] / image.height, size[1] / image.width)
    width, height = (max(1, round(scale * side)) for side in image.size)
    return image.resize((width, height), Image.Resampling.BILINEAR)


def jpeg_thumbnail(source: ImageSource, size: tuple[int, int], quality: int) -> bytes:
    """A JPEG that fits within (height, width), without the original's metadata."""
    image, buffer = read_within(source, size), io.BytesIO()
    image.info.clear()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def upright_size(source: ImageSource) -> tuple[int, int]:
    """The width and height, in the file's own pixels, of a source that `read_image` can read."""
    if callable(source):
        return source().size
    with _opened(source) as (image, _):
        # Pillow gives a TIFF's size with its orientation already applied.
        swapped = image.format != "TIFF" and _orientation(image) in _SWAPS_AXES
        return (image.height, image.width) if swapped else image.size


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # A damaged EXIF block raises errors of many kinds, and the pixels do not need it.
        return 1


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    """Apply the EXIF orientation. `ImageOps.exif_transpose` rewrites the tags and fails on bad ones."""
    turn = _EXIF_TRANSPOSES.get(orientation)
    return image if turn is None else image.transpose(turn)
