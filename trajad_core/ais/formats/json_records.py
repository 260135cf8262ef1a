"""JSON and JSON Lines."""

import json
import re
from collections.abc import Collection
from itertools import zip_longest
from pathlib import Path
from typing import Any

import polars as pl

from trajad_core.ais.columns.names import column_names, field_of, is_units_row
from trajad_core.ais.formats.nested import flattened, with_variants_joined
from trajad_core.ais.formats.table import FAULT, HEAD_ROWS, Batches, Table, picked, table_of
from trajad_core.ais.formats.text import blocks, text_head
from trajad_core.ais.summary import Reason
from trajad_core.errors import TrajadError

MAX_JSON_BYTES = 500 * 10**6  # one JSON value has to be parsed whole, at about eight times its size
_BLOCK_BYTES = 8 << 20
_SAMPLE_BYTES = 2 << 20
_MALFORMED = {FAULT: Reason.MALFORMED.value}


def open_json(path: Path, name: str) -> Table:
    first, _, rest = text_head(path).strip().partition("\n")
    if first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{"):
        return _open_lines(path, name)
    if path.stat().st_size > MAX_JSON_BYTES:
        raise TrajadError(
            f"{name} is over {MAX_JSON_BYTES // 10**6} MB, the limit for one JSON value. "
            "Save it as JSON Lines, CSV or Parquet, which can be any size."
        )
    text, values, end = text_head(path, -1).strip(), [], 0
    try:
        while end < len(text):  # responses saved one after another
            value, end = json.JSONDecoder(parse_constant=lambda _: None).raw_decode(text, end)
            values.append(value)
            end = _SPACE.match(text, end).end()  # type: ignore[union-attr]
    except json.JSONDecodeError as error:
        cut = error.pos >= len(text) or error.msg.startswith("Unterminated")
        cause = "is cut off" if cut else "is not valid JSON"
        raise TrajadError(f"{name} {cause} (line {error.lineno}: {error.msg}). Export it again.") from None
    except RecursionError:
        raise TrajadError(f"{name} is nested too deeply to be a list of reports.") from None
    records = [record for value in values for record in _records(value)]
    if not records:
        raise TrajadError(f"{name} holds no records. Download or export it again.")
    notes: list[str] = []
    table = table_of(name, with_variants_joined(flattened(_frame(records, name), name, notes.append)))
    table.notes = notes
    return table


_SPACE = re.compile(r"\s*")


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


def _open_lines(path: Path, name: str) -> Table:
    notes: list[str] = []

    def parsed(block: bytes) -> pl.DataFrame:
        try:
            frame = pl.read_ndjson(block, infer_schema_length=None)
        except pl.exceptions.PolarsError:
            frame = _frame([_line_or_fault(line) for line in block.splitlines() if line.strip()], name)
        return flattened(frame, name, notes.append)

    def batches(columns: list[str], _: Collection[str]) -> Batches:
        for block, share in blocks(path, name, _BLOCK_BYTES):
            if block.strip():
                yield picked(with_variants_joined(parsed(block), columns), columns), share

    # Lines need not have the same keys, and names or speeds may first come late. So sample the whole file.
    size = max(_SAMPLE_BYTES * _BLOCK_BYTES // max(path.stat().st_size, _BLOCK_BYTES) // 2, 1)
    sample = b"\n".join(_ends(block, size) for block, _ in blocks(path, name, _BLOCK_BYTES))
    head = with_variants_joined(parsed(sample))
    return Table(name, head.head(HEAD_ROWS), batches, notes=notes)


def _ends(block: bytes, size: int) -> bytes:
    """The whole lines that cover this many bytes at each end."""
    first_end, last_start = block.find(b"\n", size), block.rfind(b"\n", 0, -size - 1)
    return block[:first_end] + block[last_start:] if 0 < first_end < last_start else block


def _line_or_fault(line: bytes) -> dict[str, Any]:
    try:
        return _record_or_fault(json.loads(line.decode(errors="replace"), parse_constant=lambda _: None))
    except (ValueError, RecursionError):
        return _MALFORMED


def _record_or_fault(item: Any) -> dict[str, Any]:
    return item if isinstance(item, dict) else _MALFORMED


def _frame(records: list[dict[str, Any]], name: str) -> pl.DataFrame:
    try:
        return pl.read_json(json.dumps(records).encode(), infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0][:160]
        raise TrajadError(
            f"The records in {name} do not have one shape ({cause}). Export it as CSV."
        ) from None
