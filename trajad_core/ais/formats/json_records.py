"""JSON and JSON Lines."""

import codecs
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.json

from trajad_core.ais.columns.names import column_names, field_of, is_units_row
from trajad_core.ais.formats.frames import flattened, with_variants_joined
from trajad_core.ais.formats.table import (
    ARRIVAL,
    FAULT,
    HEAD_ROWS,
    Batches,
    EmptyFile,
    Table,
    picked,
    table_of,
)
from trajad_core.ais.formats.text import blocks, is_json_lines, text_head
from trajad_core.ais.summary import Reason
from trajad_core.errors import TrajadError

_MALFORMED = {FAULT: Reason.MALFORMED.value}


def open_json(path: Path, name: str) -> Table:
    text, notes = JsonText.of(path, name), list[str]()

    def records_in(piece: bytes) -> pl.DataFrame:
        values = text.values(piece)
        if text.in_lines:
            return frame_of(list(map(_record_or_fault, values)))
        if not (records := [record for value in values for record in _records(value)]):
            raise EmptyFile(f"{name} holds no records. Download or export it again.")
        return frame_of(records)

    with naming_odd_records(name):
        sample = records_in(text.sample())
        head = with_variants_joined(flattened(sample, name, notes.append))
    if not (text.in_lines or text.spans):
        return replace(table_of(name, head), notes=notes)

    def batches(columns: list[str], _: Collection[str]) -> Batches:
        is_plain = text.in_lines or text.opening.strip() == b"["
        with naming_odd_records(name):
            for piece, share in text.pieces():
                records = text.alike_objects(piece, sample.schema) if is_plain else None
                rows = flattened(records_in(piece) if records is None else records, name, notes.append)
                yield picked(with_variants_joined(rows, columns), columns), share

    return Table(name, head.head(HEAD_ROWS), batches, notes=notes)


def rows_of_lines(lines: list[tuple[int, bytes]], name: str) -> pl.DataFrame:
    """The JSON lines of a live feed, each after its ARRIVAL, as flat rows of text."""
    records = [_record_or_fault(value_or_none(line)) | {ARRIVAL: arrival_s} for arrival_s, line in lines]
    try:
        rows = flattened(frame_of(records), name, lambda _: None)
        return rows.with_columns(pl.exclude(ARRIVAL).cast(pl.String))
    except (pl.exceptions.PolarsError, TrajadError, RecursionError):
        if len(lines) == 1:
            return pl.DataFrame(_MALFORMED | {ARRIVAL: lines[0][0]})
    # One odd record must not cost those that came with it.
    halves = lines[: len(lines) // 2], lines[len(lines) // 2 :]
    return pl.concat([rows_of_lines(half, name) for half in halves], how="diagonal")


def _records(value: Any) -> list[dict[str, Any]]:
    """The shapes in which APIs and pandas write a table, as a list of objects."""
    if isinstance(value, list):
        if value and all(isinstance(row, list) for row in value) and not any(map(_holds_objects, value[:5])):
            titled = is_units_row([str(cell) for cell in value[0]])
            names = column_names([str(cell) if titled else "" for cell in value[0]])
            return [dict(zip(names, row, strict=False)) for row in value[titled:]]
        if len(value) == 2 and isinstance(value[0], dict) and isinstance(value[1], list):
            return _records(value[1])  # a status object, then the records
        return [
            record
            for item in value
            for record in (_records(item) if isinstance(item, list) else [_record_or_fault(item)])
        ]
    if not isinstance(value, dict) or not value:
        return []
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return _records([value["columns"], *value["data"]])
    members = list(value.values())
    if all(key.isdigit() for key in value) and all(isinstance(member, dict | list) for member in members):
        return [
            {"mmsi": key, **record} if len(key) == 9 else record
            for key, member in value.items()
            for record in (_records(member) if isinstance(member, list) else [member])
        ]
    lists = [member for member in members if isinstance(member, list) and member]
    if len(lists) == 1 and isinstance(lists[0][0], list) and "lat" not in map(field_of, value):
        return _records(lists[0])  # rows without names, beside a status
    if len(lists) > 1 and all(map(_holds_reports, lists)):  # filed by ship, class or day
        return _records(lists)
    if all(isinstance(member, dict) and member and next(iter(member)).isdigit() for member in members):
        members = [list(member.values()) for member in members]
    if len(members) > 1 and all(
        isinstance(member, list) and not _holds_objects(member) for member in members
    ):
        return [dict(zip(value, row, strict=True)) for row in zip_longest(*members)]
    return [value]


def _holds_objects(items: list[Any]) -> bool:
    return any(isinstance(item, dict) for item in items[:5])


def _holds_reports(items: list[Any]) -> bool:
    return isinstance(items[0], dict) and {"mmsi", "lat", "lon"} <= set(map(field_of, items[0]))


def _record_or_fault(item: Any) -> dict[str, Any]:
    return item if isinstance(item, dict) else _MALFORMED


# A JSON file of any size as small pieces, each of which is JSON by itself.
#
# No library does this for us. A streaming parser takes as long to make its objects as the whole reading
# takes, and neither ijson nor msgspec accepts the NaN that Python writes.

PIECE_BYTES = 4 << 20
SAMPLE_BYTES = 1 << 20  # spread over the file: keys such as a ship's name may first come late
MAX_WHOLE_BYTES = 200 * 10**6  # what is not one long list has to be parsed whole, at 18 times its size
_MAX_ITEM_BYTES = 64 << 20
_MAX_WRAPPING_BYTES = 1 << 14  # around the list. More is data, such as further columns
_IS_MARK = bytes(letter in b'[]{},"' for letter in range(256))
_NESTING = np.zeros(256, np.int8)
_NESTING[list(b"[{")], _NESTING[list(b"]}")] = 1, -1
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
_STATUS_THEN_LIST = re.compile(rb"\[\s*\{[^{}]*\}\s*,\s*\[")  # the records are in the inner list
_SPACE = re.compile(r"\s*")


@dataclass
class JsonText:
    """JSON Lines is cut between lines, and one long list between items. All else is a single piece."""

    path: Path
    name: str
    in_lines: bool = False
    opening: bytes = b""  # of the long list, and all that comes before
    closing: bytes = b""
    spans: list[tuple[int, int]] = field(default_factory=list)  # of each piece's items, in the file

    @classmethod
    def of(cls, path: Path, name: str) -> "JsonText":
        if is_json_lines(text_head(path)):
            return cls(path, name, in_lines=True)
        size = path.stat().st_size
        with path.open("rb") as file:
            start = file.read(_MAX_WRAPPING_BYTES)
            for begins in _open_lists(start) if size > PIECE_BYTES else ():
                spans = _spans(file, begins, name)
                if len(spans) > 1 and size - spans[-1][1] <= _MAX_WRAPPING_BYTES:
                    file.seek(spans[-1][1])
                    return cls(
                        path, name, False, start[:begins].removeprefix(codecs.BOM_UTF8), file.read(), spans
                    )
        if size > MAX_WHOLE_BYTES:
            raise TrajadError(
                f"{name} is over {MAX_WHOLE_BYTES // 10**6} MB, the limit for JSON that is not one list of "
                "records. Save it as such a list, JSON Lines, CSV or Parquet, which can be any size."
            )
        return cls(path, name)

    def pieces(self) -> Iterator[tuple[bytes, float]]:
        """Lines, items with commas between them, or the whole text; each with the share of the file read."""
        if self.in_lines:
            for block, share in blocks(self.path, self.name, PIECE_BYTES):
                if block.strip():
                    yield block.replace(b"\x1e", b""), share
        elif self.spans:
            with self.path.open("rb") as file:
                for start, end in self.spans:
                    file.seek(start)
                    yield file.read(end - start), end / self.spans[-1][1]
        else:
            yield text_head(self.path, -1).encode(), 1

    def sample(self) -> bytes:
        """A piece made of a little of every piece."""
        size = max(SAMPLE_BYTES * PIECE_BYTES // max(self.path.stat().st_size, PIECE_BYTES) // 2, 1)
        if self.in_lines:
            return b"\n".join(_ends_of_lines(piece, size) for piece, _ in self.pieces())
        if not self.spans:
            return next(self.pieces())[0]
        sample, length = [], 0
        for piece, share in self.pieces():
            if length <= 2 * SAMPLE_BYTES * share:  # one item can be far longer than `size`
                sample.append(_first_items(piece, size))
                length += len(sample[-1])
        return b",".join(sample)

    def values(self, piece: bytes) -> list[Any]:
        """What a piece holds, as Python objects. A line that is not JSON is None."""
        if self.in_lines:
            return [value_or_none(line) for line in piece.splitlines() if line.strip()]
        text, values, end = (self.opening + piece + self.closing).decode(errors="replace").strip(), [], 0
        try:
            while end < len(text):  # responses saved one after another
                value, end = _DECODER.raw_decode(text, end)
                values.append(value)
                end = _SPACE.match(text, end).end()  # type: ignore[union-attr]
        except json.JSONDecodeError as error:
            cut = error.pos >= len(text) or error.msg.startswith("Unterminated")
            cause = "is cut off" if cut else "is not valid JSON"
            where = f'near "{text[error.pos : error.pos + 30]}"' if self.spans else f"line {error.lineno}"
            raise TrajadError(f"{self.name} {cause} ({where}: {error.msg}). Export it again.") from None
        except RecursionError:
            raise TrajadError(f"{self.name} is nested too deeply to be a list of reports.") from None
        return values

    def alike_objects(self, piece: bytes, like: pl.Schema) -> pl.DataFrame | None:
        """A piece's objects as columns, several times faster than through `values`. None if they differ."""
        texts = _text_fields(like)  # or Arrow would read some as times, and forget their zones
        if not self.in_lines:
            piece, texts = b'{"items":[%b]}' % piece, [pa.field("items", pa.list_(pa.struct(texts)))]
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(piece) + 1)
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(piece), reading, pyarrow.json.ParseOptions(pa.schema(texts), True)
            )
            table.validate(full=True)
            if not self.in_lines:
                items = table["items"].chunk(0).flatten()
                return None if items.null_count else pl.DataFrame(pa.Table.from_struct_array(items))
        except pa.ArrowException:
            return None
        return pl.DataFrame(table)


def frame_of(records: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.read_json(json.dumps(records).encode(), infer_schema_length=None)


@contextmanager
def naming_odd_records(name: str) -> Iterator[None]:
    """The text was JSON, so whatever Polars objects to is its layout, and no damage."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0][:160]
        raise TrajadError(
            f"{name} is valid JSON, but its records do not make one table ({cause}). Save it as CSV."
        ) from None


def _text_fields(schema: pl.Schema | dict[str, Any]) -> list[pa.Field]:
    def kind_of(kind: Any) -> Any:
        if isinstance(kind, pl.Struct):
            return pa.struct(_text_fields(kind.to_schema()))
        if isinstance(kind, pl.List):
            return None if (inner := kind_of(kind.inner)) is None else pa.list_(inner)
        return pa.string() if kind == pl.String else None

    return [pa.field(name, kind) for name, each in schema.items() if (kind := kind_of(each)) is not None]


def value_or_none(line: bytes) -> Any:
    try:
        return _DECODER.decode(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def _marks(text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the brackets and commas outside strings are, which each is, and the depth just after it."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    at = np.flatnonzero(np.frombuffer(text.translate(_IS_MARK), bool))
    marks = np.frombuffer(text, np.uint8)[at]
    is_quote = marks == ord('"')
    outside = np.flatnonzero(~(np.logical_xor.accumulate(is_quote) | is_quote))
    at, marks = at[outside], marks[outside]
    return at, marks, np.cumsum(_NESTING[marks], dtype=np.int32)


def _open_lists(start: bytes) -> list[int]:
    """Where the items begin of the lists, and of the objects keyed by number, that go on past this text."""
    at, marks, depth = _marks(start)
    still_open = (_NESTING[marks] > 0) & (depth == np.minimum.accumulate(depth[::-1])[::-1])
    begins = []
    for place in at[still_open][:4].tolist():
        if _STATUS_THEN_LIST.match(start, place):
            continue
        # A first row of names must stand before each piece.
        if found := re.compile(rb'\[(\s*\[(\s*"[^"\d][^"]*"\s*,?)+\s*\]\s*,)?|\{(?=\s*"\d+")').match(
            start, place
        ):
            begins.append(found.end())
    return begins


def _spans(file: IO[bytes], start: int, name: str) -> list[tuple[int, int]]:
    """The list that begins here, cut at commas into pieces. Nothing if its items are too large."""
    spans: list[tuple[int, int]] = []
    size = PIECE_BYTES
    while size <= _MAX_ITEM_BYTES:
        file.seek(start)
        at, marks, depth = _marks(text := file.read(size))
        if len(ends := at[depth < 0]):
            return [*spans, (start, start + int(ends[0]))]
        if len(text) < size:
            raise TrajadError(f"{name} is cut off: its list does not end. Download or export it again.")
        if len(commas := at[(depth == 0) & (marks == ord(","))]):
            spans.append((start, start + int(commas[-1])))
            start, size = spans[-1][1] + 1, PIECE_BYTES
        else:
            size *= 2
    return []


def _first_items(piece: bytes, size: int) -> bytes:
    at, marks, depth = _marks(piece[: size + (1 << 14)])
    commas = at[(depth == 0) & (marks == ord(",")) & (at >= size)]
    if len(commas):
        return piece[: commas[0]]
    return piece if len(piece) < 2 * size else _first_items(piece, 4 * size)


def _ends_of_lines(block: bytes, size: int) -> bytes:
    """The whole lines that cover this many bytes at each end."""
    first_end, last_start = block.find(b"\n", size), block.rfind(b"\n", 0, -size - 1)
    return block[:first_end] + block[last_start:] if 0 < first_end < last_start else block
