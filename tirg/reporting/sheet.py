"""Contact sheets of queries and their results."""

import io
import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from tirg.data.images.reading import read_image
from tirg.storage.files import write_bytes
from tirg.types import Box, ImageSource

_SIDE, _GAP, _TEXT_WIDTH, _HEADER = 120, 12, 170, 34
MAX_IMAGES = 200
"""The maximum number of images to draw on a sheet."""
_PER_LINE = 10
_TEXT, _TITLE, _HIT, _BOX = "#1f2328", "#656d76", "#1a9c47", "#f0208a"


class Row(NamedTuple):
    source: ImageSource | None
    text: str
    results: Sequence[ImageSource]
    hits: Sequence[bool]
    boxes: Sequence[Box] = ()
    """A box to outline in each result. It may be empty."""
    source_box: Box | None = None

    @classmethod
    def wrapped(
        cls, source: ImageSource | None, text: str, results: Sequence[ImageSource], boxes: Sequence[Box]
    ) -> list[Row]:
        """One query's results, wrapped over several rows. Only the first row shows the query."""
        rows = []
        for start in range(0, len(results) or 1, _PER_LINE):
            line = slice(start, start + _PER_LINE)
            rows.append(cls(source, text, results[line], [False] * len(results[line]), boxes[line]))
            source, text = None, ""
        return rows


def draw_sheet(title: str, rows: Sequence[Row]) -> Image.Image:
    """A row for each query: its source image, its text and its ranked results. Hits get a border."""
    cells = (zip_longest((row.source, *row.results), (row.source_box, *row.boxes)) for row in rows)
    thumbnails = [[_thumbnail(source, box) for source, box in line] for line in cells]
    width, height = (max(image.size[axis] for line in thumbnails for image in line) + _GAP for axis in (0, 1))
    columns = max(map(len, thumbnails))
    sheet = Image.new("RGB", (_GAP + _TEXT_WIDTH + columns * width, _HEADER + len(rows) * height), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    draw.text((_GAP, _HEADER / 2), title, _TITLE, font, anchor="lm")
    for number, (row, line) in enumerate(zip(rows, thumbnails, strict=True)):
        top = _HEADER + number * height
        text = textwrap.fill(row.text, 20, max_lines=4)
        draw.multiline_text((_GAP + width, top + (height - _GAP) / 2), text, _TEXT, font, anchor="lm")
        for column, (image, hit) in enumerate(zip(line, (False, *row.hits), strict=True)):
            left = _GAP + column * width + (_TEXT_WIDTH if column else 0)
            sheet.paste(image, (left, top))
            if hit:
                border = left - 4, top - 4, left + image.width + 3, top + image.height + 3
                draw.rectangle(border, outline=_HIT, width=4)
    return sheet


def write_sheet(path: Path, sheet: Image.Image) -> None:
    buffer = io.BytesIO()
    sheet.save(buffer, "JPEG" if path.suffix.lower() in (".jpg", ".jpeg") else "PNG")
    write_bytes(path, buffer.getvalue())


def _thumbnail(source: ImageSource | None, box: Box | None) -> Image.Image:
    if source is None:
        return Image.new("RGB", (1, 1), "white")
    image = read_image(source, (_SIDE, _SIDE))
    image = image.resize([max(1, round(side * _SIDE / max(image.size))) for side in image.size])
    if box is not None:
        corners = [fraction * (side - 1) for fraction, side in zip(box, image.size * 2, strict=True)]
        ImageDraw.Draw(image).rectangle(corners, None, _BOX, 2)
    return image
