"""Spreadsheets: every sheet that has positions, wherever on it the table starts."""

import re
import string
import zipfile
from pathlib import Path

import fastexcel
import polars as pl

from trajad_core.ais.columns.names import HEADER_WITHIN, column_names, field_of, header_row, is_units_row
from trajad_core.ais.formats.table import BLANK, EmptyFile, Table, is_blank, table_of, with_fault
from trajad_core.errors import TrajadError

_ANY_EXTENT_CELLS = 10_000_000
_FILLED_CELL = r"<(?:\w+:)?c [^>]*[^/>]>"  # one that only has a style closes at once


def open_workbook(path: Path, name: str) -> list[Table]:
    if zipfile.is_zipfile(path):
        _check_extent(path, name)
    try:
        # From bytes, as the kind of workbook is otherwise taken from the file's name.
        book = fastexcel.read_excel(path.read_bytes())
        sheets = {
            sheet: book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for sheet in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise TrajadError(f"{name} is not a readable workbook ({cause}). Save it again as xlsx.") from None
    tables = {
        sheet: _table(cells, name if len(sheets) == 1 else f"{name}, sheet {sheet}")
        for sheet, cells in sheets.items()
        if cells.height
    }
    if not tables:
        raise EmptyFile(f"{name} is empty. Download or export it again.")
    chosen = [table for table in tables.values() if _has_positions(table)]
    if not chosen:  # then the largest, for the analyst to map
        chosen = [tables[max(tables, key=lambda sheet: sheets[sheet].height)]]
    if skipped := [
        sheet for sheet, table in tables.items() if table.name not in {kept.name for kept in chosen}
    ]:
        chosen[0].notes.append(f"Sheets without positions were not read: {', '.join(skipped)}.")
    return chosen


def _check_extent(path: Path, name: str) -> None:
    """A sheet is read as the whole box round its cells. One stray cell far away would ask for terabytes."""
    with zipfile.ZipFile(path) as book:
        for sheet in book.infolist():
            if not re.search(r"(?i)worksheets/.*\.xml$", sheet.filename):
                continue
            last_row, last_column, rest = 0, "", b""
            with book.open(sheet) as xml:
                while block := xml.read(8 << 20):
                    block, rest = rest + block, block[-200:]  # a tag may be cut in two
                    cells = (
                        pl.Series([block.decode(errors="replace")]).str.extract_all(_FILLED_CELL).explode()
                    )
                    places = cells.str.extract(r"""\br=["'](\w+)""")
                    rows = places.str.strip_chars_start(string.ascii_uppercase).cast(pl.Int64, strict=False)
                    columns = places.str.strip_chars_end(string.digits).drop_nulls().unique()
                    last_row = max([last_row, *rows.drop_nulls().top_k(1)])
                    last_column = max([last_column, *columns], key=_column_number)
            # Each cell takes many bytes, so a box with more cells than the sheet has bytes is nearly empty.
            if last_row * _column_number(last_column) > max(_ANY_EXTENT_CELLS, sheet.file_size):
                raise TrajadError(
                    f"{name} has stray cells far from its table, out to column {last_column} and row "
                    f"{last_row}. Delete them, or save the table as CSV."
                )


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _table(cells: pl.DataFrame, name: str) -> Table:
    rows = [list(row) for row in cells.head(HEADER_WITHIN).fill_null("").iter_rows()]
    at, fields = header_row(rows)
    if fields < 2:
        filled = [sum(map(bool, row)) for row in rows]
        at = filled.index(max(filled))
    units = rows[at + 1] if at + 1 < len(rows) and is_units_row(rows[at + 1]) else None
    above = at + (2 if units else 1)
    cells.columns = column_names(rows[at], units)
    cells = cells.slice(above)
    return table_of(name, with_fault(cells, is_blank(cells), BLANK), first_row=above + 1)


def _has_positions(table: Table) -> bool:
    return {"lat", "lon"} <= set(map(field_of, table.head.columns))
