"""A picture of queries with their results."""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageOps

from tirg.artifacts import write_bytes
from tirg.data.images import read_image
from tirg.types import Picture

_SIDE, _GAP, _TEXT_WIDTH, _HEADER = 120, 12, 170, 34
_PER_LINE, _MOST = 10, 200
_INK, _FAINT, _HIT = "#1f2328", "#656d76", "#1a9c47"


class Row(NamedTuple):
    source: Picture | None
    text: str
    results: Sequence[Picture]
    hits: Sequence[bool]

    @classmethod
    def wrapped(cls, source: Picture | None, text: str, results: Sequence[Picture]) -> list["Row"]:
        """One query's first results, over as many lines as they need."""
        lines = [
            results[start : start + _PER_LINE] for start in range(0, min(len(results), _MOST) or 1, _PER_LINE)
        ]
        return [
            cls(None if n else source, "" if n else text, line, [False] * len(line))
            for n, line in enumerate(lines)
        ]


def draw_sheet(title: str, rows: Sequence[Row]) -> Image.Image:
    """A line for each query: its source, its text, and its results from the best on. Hits are framed."""
    thumbnails = [[_thumbnail(picture) for picture in (row.source, *row.results)] for row in rows]
    width, height = (max(image.size[axis] for line in thumbnails for image in line) + _GAP for axis in (0, 1))
    columns = max(map(len, thumbnails))
    sheet = Image.new("RGB", (_GAP + _TEXT_WIDTH + columns * width, _HEADER + len(rows) * height), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    pen.text((_GAP, _HEADER / 2), title, _FAINT, font, anchor="lm")
    for number, (row, line) in enumerate(zip(rows, thumbnails, strict=True)):
        top = _HEADER + number * height
        text = textwrap.fill(row.text, 20, max_lines=4)
        pen.multiline_text((_GAP + width, top + (height - _GAP) / 2), text, _INK, font, anchor="lm")
        for column, (image, hit) in enumerate(zip(line, (False, *row.hits), strict=True)):
            left = _GAP + column * width + (_TEXT_WIDTH if column else 0)
            sheet.paste(image, (left, top))
            if hit:
                pen.rectangle(
                    (left - 4, top - 4, left + image.width + 3, top + image.height + 3), None, _HIT, 4
                )
    return sheet


def write_sheet(path: Path, sheet: Image.Image) -> None:
    buffer = io.BytesIO()
    sheet.save(buffer, "JPEG" if path.suffix.lower() in (".jpg", ".jpeg") else "PNG")
    write_bytes(path, buffer.getvalue())


def _thumbnail(picture: Picture | None) -> Image.Image:
    if picture is None:
        return Image.new("RGB", (1, 1), "white")
    return ImageOps.contain(read_image(picture, (_SIDE, _SIDE)), (_SIDE, _SIDE))
