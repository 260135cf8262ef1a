"""CSV and its relatives: any common separator, with or without rows above the header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from trajad_core.ais.columns.names import HEADER_WITHIN, column_names, field_of, header_row, is_units_row
from trajad_core.ais.formats.table import BLANK, HEAD_ROWS, Batches, Table, is_blank, with_fault
from trajad_core.ais.formats.text import blocks, text_head
from trajad_core.ais.summary import Reason
from trajad_core.computing import in_threads
from trajad_core.errors import TrajadError

_SEPARATORS = ",;\t| "
_LOT_BYTES = 1 << 20  # stay in the cache
_MEASURES = ("lat", "lon", "sog", "cog", "heading", "length", "width", "draught")
_OVERFLOW = "trajad overflow"


@dataclass(frozen=True)
class _Dialect:
    separator: str
    names: list[str]
    lines_above: int  # the data
    numbers: Collection[str] = ()  # columns that the first rows show to be plain numbers

    def parse(self, block: bytes, columns: list[str], categories: Collection[str] = ()) -> pl.DataFrame:
        """One row per line, with a FAULT column if any line has more cells than the header."""
        if self.separator == " ":
            block = re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", block)
        if b'"' not in block:
            return self._read(block, columns, categories)
        try:
            frame = self._read(block, columns, categories)
            if self._quotes_are_sound(block, frame.height):
                return frame
        except pl.exceptions.ComputeError:
            pass
        return self._read(self._without_stray_quotes(block), columns, categories)

    def _quotes_are_sound(self, block: bytes, rows: int) -> bool:
        """Whether no quote has swallowed a line or follows a space."""
        content = np.frombuffer(block, np.uint8)  # searched several times faster than as bytes
        lots = [content[at : at + _LOT_BYTES + 1] for at in range(0, len(content), _LOT_BYTES)]
        if sum(np.count_nonzero(lot[:_LOT_BYTES] == ord("\n")) for lot in lots) > rows:
            return False
        spaced = any(((lot[1:] == ord('"')) & (lot[:-1] == ord(" "))).any() for lot in lots)
        return not (spaced and self.separator.encode() + b' "' in block)

    def _read(self, block: bytes, columns: list[str], categories: Collection[str]) -> pl.DataFrame:
        kinds = {name: pl.Float64 if name in self.numbers else pl.String for name in self.names}
        rows = pl.scan_csv(
            block,
            has_header=False,
            separator=self.separator,
            schema=kinds | {_OVERFLOW: pl.String},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
            encoding="utf8" if block.isascii() else "utf8-lossy",
        )
        frame = rows.select(pl.selectors.by_name(*columns, _OVERFLOW)).collect()
        if frame[_OVERFLOW].count():
            frame = with_fault(frame, pl.col(_OVERFLOW).str.strip_chars() != "", Reason.MALFORMED)
        # Only a row that is empty in the columns read makes it worth reading the others.
        later = [pl.lit(frame[name]).is_null() for name in columns if name != self.names[0]]
        if later and pl.select(pl.all_horizontal(later).any()).item():
            frame = with_fault(frame, is_blank(rows.collect()), BLANK)
        # Twice as fast as having the parser make them.
        return frame.drop(_OVERFLOW).with_columns(frame[name].cast(pl.Categorical) for name in categories)

    def _without_stray_quotes(self, block: bytes) -> bytes:
        """A ship may have a " in its name, and few exports escape it. Left in, it swallows the next rows."""
        edge = re.escape(self.separator).encode()
        one_line, few_lines = rb'(?:[^"\n]|""){0,4000}', rb'(?:[^"%b]|""){0,400}(?:%b[^"%b]{0,400}){0,2}'
        quoted = rb'"(?:%b|%b)"' % (one_line, few_lines % (edge, edge, edge))
        return re.sub(rb'(?<![^%b\n]) {0,8}(%b) {0,8}(?![^%b\r\n])|"' % (edge, quoted, edge), rb"\1", block)

    def is_cut_off(self, block: bytes) -> bool:
        last_line = block[block.rfind(b"\n") + 1 :]
        cells = last_line.count(self.separator.encode()) + 1
        return bool(last_line.strip(b" \r`\x1a")) and cells < len(self.names)


def open_delimited(path: Path, name: str) -> Table:
    dialect = _dialect(text_head(path).split("\n")[:HEADER_WITHIN], name)
    notes: list[str] = []

    def data(block_bytes: int | None = None) -> Iterator[tuple[bytes, float]]:
        above = dialect.lines_above
        for block, share in blocks(path, name, block_bytes, notes.append):
            while above and block:
                block, above = block.partition(b"\n")[2], above - 1
            if block:
                yield block, share

    def batches(columns: list[str], categories: Collection[str]) -> Batches:
        numbers = [name for name in columns if field_of(name) in _MEASURES and _is_plain(head[name])]

        def parse(item: tuple[bytes, float]) -> tuple[pl.DataFrame, float]:
            block, share = item
            try:  # numbers are read fastest as numbers, but one odd cell makes the block's text
                frame = replace(dialect, numbers=numbers).parse(block, columns, categories)
            except pl.exceptions.ComputeError:
                frame = dialect.parse(block, columns, categories)
            if dialect.is_cut_off(block):
                frame = with_fault(frame, pl.int_range(pl.len()) == pl.len() - 1, Reason.CUT_OFF)
                notes.append(f"{name} ends in the middle of a row. It may be cut off: check the download.")
            return frame, share

        return in_threads(parse, data())

    first, _ = next(data(1 << 18), (b"", 1))
    head = dialect.parse(first, dialect.names).head(HEAD_ROWS)
    return Table(name, head, batches, dialect.lines_above + 1, notes=notes)


def _is_plain(cells: pl.Series) -> bool:
    """Not 05430.5, whose zeros and length say that it is degrees and minutes."""
    return bool(cells.count() and cells.str.contains(r"^-?(0|[1-9]\d{0,2})(\.\d+)?$").all())


def _dialect(lines: list[str], name: str) -> _Dialect:
    split = {separator: [_cells(line, separator) for line in lines] for separator in _SEPARATORS}
    # A space splits any title into words, so it is the separator only when nothing else is.
    named = {separator: header_row(rows) for separator, rows in split.items()}
    separator = max(_SEPARATORS[:-1], key=lambda separator: named[separator][1])
    widths = {separator: _usual_width(rows) for separator, rows in split.items()}
    if named[separator][1] < 2:
        separator = max(_SEPARATORS[:-1], key=widths.__getitem__)
        separator = separator if widths[separator] > 1 else " "
    rows, (at, fields) = split[separator], named[separator]
    if widths[separator] < 2 and fields < 2:
        raise TrajadError(f'{name} is not a table: no columns were found (line 1: "{lines[0][:60]}").')
    if fields < 2:
        at = next(at for at, row in enumerate(rows) if len(row) == widths[separator])
        if not is_units_row(rows[at]):  # values from the first line on
            return _Dialect(separator, column_names([""] * widths[separator]), at)
    # A log that is joined midway has reports above its first header, which then counts as a dropped row.
    if early := [line for line in range(at) if _is_report(rows[line], len(rows[at]))]:
        return _Dialect(separator, column_names(rows[at]), early[0])
    if at + 1 < len(rows) and is_units_row(rows[at + 1]):
        return _Dialect(separator, column_names(rows[at], rows[at + 1]), at + 2)
    return _Dialect(separator, column_names(rows[at]), at + 1)


def _is_report(row: list[str], width: int) -> bool:
    decimals = sum(re.fullmatch(r"-?\d{1,3}[.,]\d+", cell) is not None for cell in row)
    return len(row) == width and decimals >= 2 and sum(map(bool, row)) > width / 2


def _cells(line: str, separator: str) -> list[str]:
    line = line[:20_000].strip() if separator == " " else line[:20_000]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _usual_width(rows: list[list[str]]) -> int:
    return max(Counter(len(row) for row in rows if row).most_common(1), default=(0, 0))[0]
