"""Reads a table from an Excel or OpenDocument workbook."""

import logging
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from tirg.core.errors import TirgError, reporting_os_errors
from tirg.data.files.header import HEADER_SEARCH_LINES, Header, find_header, has_column
from tirg.data.files.rows import Rows, as_text

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

log = logging.getLogger(__name__)

_MAX_CELLS = 20_000_000
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def read_workbook(file: Path, key_names: Sequence[str]) -> Rows:
    if not (sheets := _visible_sheets(file)):
        return Rows(file, [], [])
    keyed = (
        name
        for name, grid in sheets.items()
        if any(has_column(cells, key_names) for cells in grid[:HEADER_SEARCH_LINES])
    )
    name = next(keyed, None) or max(sheets, key=lambda name: len(sheets[name]))
    if len(sheets) > 1:
        log.warning("%s has %d sheets. Only the sheet %s was read.", file, len(sheets), name)
    above = find_header(grid := sheets[name], key_names)
    header = Header(grid[above], f"{file}, row {above + 1}")
    rows = [header.row(n, cells) for n, cells in enumerate(grid, 1) if n > above and header.is_data(cells)]
    return Rows(file, header.columns, rows, "row")


def _visible_sheets(file: Path) -> dict[str, list[list[str]]]:
    """The cells of each sheet that has any."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets, merges = {}, file.suffix.lower() != ".ods"  # It cannot report the merged cells of ODS.
    try:
        with reporting_os_errors("read", file), file.open("rb") as stream:
            _require_small_xlsx(stream)
            stream.seek(0)
            workbook = CalamineWorkbook.from_filelike(stream)
        for about in workbook.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=merges)
                sheets[about.name] = _grid(sheet, merges)
    except (CalamineError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise TirgError(f"{file} cannot be read as a workbook ({error}). Save it as CSV.") from None
    return {name: grid for name, grid in sheets.items() if any(map(any, grid))}


def _grid(sheet: CalamineSheet, merges: bool) -> list[list[str]]:
    """A cell that is merged down a column counts for each of its rows."""
    _require_small(*(side + 1 for side in sheet.end or (0, 0)))
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    grid = [row if row.count("") == len(row) else list(map(as_text, row)) for row in rows]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for cells in grid[top + 1 : bottom + 1]:
            cells[left : left + 1] = grid[top][left : left + 1]
    return grid


def _require_small_xlsx(stream: IO[bytes]) -> None:
    """Check before calamine allocates a sheet's whole rectangle, which one stray cell can make gigabytes."""
    if not zipfile.is_zipfile(stream):
        return
    with zipfile.ZipFile(stream) as archive:
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            rows = columns = 0
            with archive.open(name) as sheet:
                while chunk := sheet.read(2**22):
                    if cells := _FILLED_CELL.findall(chunk):
                        rows = max(rows, int(cells[-1][1]))
                        columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
                        _require_small(rows, columns)


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - ord("A") + 1) for place, letter in enumerate(reversed(letters)))


def _require_small(rows: int, columns: int) -> None:
    if rows * columns > _MAX_CELLS:
        raise ValueError(f"a sheet spans {rows:,} rows and {columns:,} columns, over {_MAX_CELLS:,} cells")
