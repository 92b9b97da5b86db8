"""The one function that reads an image."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from tirg.errors import TirgError
from tirg.types import Array, Picture

_EXTENSIONS = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff")
# Photo formats only: some of Pillow's other readers start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_QUARTER_TURNS = (5, 6, 7, 8)


class UnreadableImage(TirgError):
    """An image file that is missing, or that does not decode."""


class Frame(NamedTuple):
    """The size that images are brought to, and whether by `crop` or by `stretch`."""

    size: tuple[int, int]
    resize: str

    def pixels(self, picture: Picture) -> Array:
        """uint8, (height, width, 3)."""
        image = read_image(picture, self.size)
        fit = ImageOps.fit if self.resize == "crop" else Image.Image.resize
        return np.asarray(fit(image, self.size[::-1], Image.Resampling.BILINEAR))


def is_image_name(name: str) -> bool:
    return name.lower().endswith(_EXTENSIONS) and not name.startswith(".")


def read_image(picture: Picture, at_least: tuple[int, int]) -> Image.Image:
    """The picture upright, in 8-bit RGB, over white.

    A large JPEG is decoded at a half, a quarter or an eighth of its size, as long as that leaves
    `at_least` (height, width).
    """
    if not isinstance(picture, Path):
        return _plain(picture())
    try:
        with Image.open(picture, formats=_FORMATS) as image:
            turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
            image.draft(None, at_least if turned else at_least[::-1])
            ImageOps.exif_transpose(image, in_place=True)
            return _plain(image)
    except Image.UnidentifiedImageError as error:
        raise UnreadableImage(f"{picture}: empty, or in no image format that can be read") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableImage(f"{picture}: {getattr(error, 'strerror', None) or error}") from error


def _plain(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip instead of scaling.
        levels = np.asarray(image)
        clear = levels == image.info.get("transparency")
        image = Image.fromarray(np.where(clear, 255, levels >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
