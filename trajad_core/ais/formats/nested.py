"""Nested records as flat columns: objects give `vessel.mmsi` and the like, and lists of reports give rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

import polars as pl

from trajad_core.ais.columns.names import field_of
from trajad_core.errors import TrajadError

_TRACK = re.compile(r"(?i)track|trail|position|histor|path|points|reports")


def flattened(frame: pl.DataFrame, name: str, note: Callable[[str], None]) -> pl.DataFrame:
    frame = unnested(frame)
    while (opened := _with_list_opened(frame, name, note)) is not None:
        frame = opened
    lists = [cells for cells in frame if isinstance(cells.dtype, pl.List)]
    for cells in lists:
        if cells.clear().explode().dtype.is_numeric() and cells.list.len().max() in (2, 3):
            # As in GeoJSON, longitude first. Of any other pair, only the analyst knows the order.
            axes = "xy" if cells.name.endswith("coordinates") else "12"
            frame = frame.with_columns(
                cells.list.get(at, null_on_oob=True).alias(f"{cells.name}.{axis}")
                for at, axis in enumerate(axes)
            )
        _note_unread(cells, name, note)
    # A list of texts may be the sentences of one NMEA message.
    frame = frame.with_columns(cells.list.join(" ") for cells in lists if cells.dtype == pl.List(pl.String))
    return frame.drop(cells.name for cells in frame if isinstance(cells.dtype, pl.List))


def with_variants_joined(frame: pl.DataFrame, wanted: Iterable[str] | None = None) -> pl.DataFrame:
    """A stream files each kind of message under its own key: `Message.ClassA.Lat`, `Message.ClassB.Lat`.

    Where no record has two such keys, each wanted column takes the values of its counterparts.
    """
    paths, joined = [column.split(".") for column in frame.columns], {}

    @cache
    def has(key: str) -> pl.Series:
        under = pl.selectors.starts_with(f"{key}.")
        return frame.select(pl.any_horizontal(under.is_not_null())).to_series()

    for column in filter(field_of, frame.columns) if wanted is None else wanted:
        own = column.split(".")
        for at in range(len(own) - 1):
            alike = [path for path in paths if (path[:at], path[at + 1 :]) == (own[:at], own[at + 1 :])]
            keys = {".".join(path[: at + 1]) for path in (own, *alike)}
            given = [has(key) for key in keys if any(name.startswith(f"{key}.") for name in frame.columns)]
            if alike and len(keys) > 1 and pl.select(pl.sum_horizontal(given).max() <= 1).item():
                joined[column] = pl.coalesce(frame[".".join(path)].cast(pl.String) for path in alike)
    return frame.with_columns(**joined)


def unnested(frame: pl.DataFrame) -> pl.DataFrame:
    while nested := [column for column, kind in frame.schema.items() if kind == pl.Struct]:
        frame = frame.unnest(nested, separator=".")
    return frame


def _fields(columns: Iterable[str]) -> dict[str, list[str]]:
    fields = defaultdict(list)
    for column in columns:
        if field := field_of(column):
            fields[field].append(column)
    return fields


def _keys(records: pl.Series) -> list[str]:
    """The columns that a list of objects would give."""
    inner = records.clear().explode()
    return unnested(inner.to_frame()).columns if inner.dtype == pl.Struct else []


def _with_list_opened(frame: pl.DataFrame, name: str, note: Callable[[str], None]) -> pl.DataFrame | None:
    """A row for each report in a list, or None if no list holds any."""
    lists = {cells.name: cells for cells in frame if isinstance(cells.dtype, pl.List)}
    if lat := _fields(lists).get("lat"):  # a list for each field
        lengths = lists[lat[0]].list.len()
        return unnested(frame.explode([key for key in lists if lists[key].list.len().equals(lengths)]))

    outer = _fields(column for column in frame.columns if column not in lists)
    found = [cells for cells in lists.values() if _holds_reports(cells, beside_a_position="lat" in outer)]
    if not found:
        return None
    longest = max(found, key=lambda cells: cells.list.len().sum())
    if len(twins := [cells.name for cells in found if cells.dtype == longest.dtype]) > 1:
        raise TrajadError(
            f"{name} has several lists of positions ({', '.join(twins[:5])}). Save the reports as one list."
        )
    # Beside a track stand the ship's latest position and time, which belong to no report in it.
    replaced = _fields(_keys(longest)).keys() & {"time", "lat", "lon", "sog", "cog", "heading", "status"}
    others = [key for key in lists if key != longest.name]
    for key in others:
        _note_unread(lists[key], name, note)
    stale = [column for field in replaced for column in outer.get(field, ())]
    return unnested(frame.drop(*stale, *others).explode(longest.name))


def _note_unread(cells: pl.Series, name: str, note: Callable[[str], None]) -> None:
    if cells.clear().explode().dtype == pl.List or "lat" in _fields(_keys(cells)):
        note(f'The lists under "{cells.name}" in {name} were not read as reports.')


def _holds_reports(cells: pl.Series, beside_a_position: bool) -> bool:
    """And not, say, the stations that heard a report, or the ports that a ship called at."""
    if not re.search(r"(?i)'[^']*(lat|coordinates|position|geom|wkt|nmea)[^']*':|'y':", str(cells.dtype)):
        return False
    named_so = _TRACK.search(cells.name.rpartition(".")[2])
    return not beside_a_position or bool(named_so or _fields(_keys(cells)).keys() & {"mmsi", "sog"})
