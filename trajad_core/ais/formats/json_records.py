"""JSON and JSON Lines."""

from collections.abc import Collection
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import polars as pl

from trajad_core.ais.columns.names import column_names, field_of, is_units_row
from trajad_core.ais.formats.json_text import JsonText, frame_of, naming_odd_records, value_or_none
from trajad_core.ais.formats.nested import flattened, with_variants_joined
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
