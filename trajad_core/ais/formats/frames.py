"""Tables whose columns have types, and may be nested: Parquet, Polars, pandas, GeoPandas, MovingPandas."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from trajad_core.ais.columns.names import column_names, field_of
from trajad_core.ais.formats.table import BATCH_ROWS, HEAD_ROWS, Batches, Table, picked, table_of
from trajad_core.errors import TrajadError

NAME = "the table"


def open_frame(source: Any) -> Table:
    """Kinds are told by what they can do, so that none of these libraries has to be imported."""
    if isinstance(source, pl.LazyFrame):
        if not _is_nested(source):
            return _of_lazy(source)
        source = source.collect()
    if hasattr(source, "to_point_gdf"):
        source = _points_of(source)
    if hasattr(source, "reset_index") and hasattr(source, "columns"):
        source = _of_pandas(source)
    if not isinstance(source, pl.DataFrame):
        raise TrajadError(
            f"Cannot read AIS reports from a value of type {type(source).__name__}. "
            "Give paths, or a pandas, Polars, GeoPandas or MovingPandas object."
        )
    notes: list[str] = []
    table = table_of(NAME, flattened(source, NAME, notes.append) if _is_nested(source) else source)
    table.notes = notes
    return table


def _is_nested(frame: pl.DataFrame | pl.LazyFrame) -> bool:
    return any(kind.is_nested() for kind in frame.collect_schema().values())


def _of_lazy(frame: pl.LazyFrame) -> Table:
    def batches(columns: list[str], _: Collection[str]) -> Batches:
        for batch in frame.select(pl.selectors.by_name(columns)).collect_batches(chunk_size=BATCH_ROWS):
            yield picked(batch, columns), 0  # its length is not known before its end

    return Table(NAME, frame.head(HEAD_ROWS).collect(), batches)


def _points_of(moving: Any) -> Any:
    """A MovingPandas trajectory or collection as one GeoDataFrame."""
    import pandas as pd

    parts = []
    for trajectory in getattr(moving, "trajectories", [moving]):
        points, id_column = trajectory.to_point_gdf(return_orig_tz=True), trajectory.get_traj_id_col()
        points = points.drop(columns=id_column).assign(trajectory_id=str(trajectory.id))
        if "mmsi" not in map(field_of, map(str, points.columns)):
            # Its splitters write the id of each piece, such as 261000001_3, over the ship's.
            ship = re.sub(r"^(\d{7,9})(\.0)?_.*", r"\1", str(trajectory.obj_id or trajectory.id))
            points = points.assign(mmsi=ship)
        parts.append(points)
    if not parts:
        raise TrajadError("This collection holds no trajectory.")
    return pd.concat(parts)


def _of_pandas(frame: Any) -> pl.DataFrame:
    geometry = getattr(frame, "active_geometry_name", None)
    columns = [(name, cells) for name, cells in frame.items() if geometry is None or name != geometry]
    for level, name in enumerate(frame.index.names):
        cells = frame.index.get_level_values(level)
        name = name or ("time" if cells.dtype.kind == "M" else None)
        if name is not None and name not in frame.columns:
            columns.append((name, cells.to_series()))
    names = column_names([str(name) for name, _ in columns])
    table = pl.DataFrame(
        [_of_series(cells).alias(name) for name, (_, cells) in zip(names, columns, strict=True)]
    )
    if geometry is None:
        return table
    from trajad_core.ais.formats.geometry import Vertices

    return Vertices(NAME)(table, frame.geometry.to_numpy(), frame.crs)


def _of_series(cells: Any) -> pl.Series:
    import pyarrow as pa

    if getattr(cells.dtype, "tz", None):  # Polars knows fewer ways to name a zone than pandas
        cells = cells.dt.tz_convert("UTC")
    try:
        return pl.Series(
            pa.array(cells.astype(object) if cells.dtype == "geometry" else cells, from_pandas=True)
        )
    except (pa.ArrowException, TypeError, OverflowError):  # numbers mixed with text, or shapes
        return pl.Series(pa.array(cells.astype("string"), from_pandas=True))


# Nested records as flat columns: objects give `vessel.mmsi` and the like, and lists of reports give rows.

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


def open_parquet(path: Path, name: str) -> Table:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    total = scan.select(pl.len()).collect().item()
    geo = json.loads(pl.read_parquet_metadata(path).get("geo", "null"))
    nested = not geo and any(kind.is_nested() for kind in scan.collect_schema().values())
    notes: list[str] = []

    def frames(batch_rows: int, columns: list[str] | None = None) -> Batches:
        if geo:
            from trajad_core.ais.formats.geometry import Vertices, geoparquet_points

            vertices = Vertices(name)
        wanted = scan.select(pl.selectors.by_name(columns)) if columns and not (geo or nested) else scan
        for start in range(0, max(total, 1), batch_rows):
            frame = wanted.slice(start, batch_rows).collect()
            frame = flattened(frame, name, notes.append) if nested else frame
            share = min((start + batch_rows) / max(total, 1), 1)
            yield geoparquet_points(frame, geo, vertices) if geo else frame, share

    def batches(columns: list[str], _: Collection[str]) -> Batches:
        return ((picked(frame, columns), share) for frame, share in frames(2 * BATCH_ROWS, columns))

    head, _ = next(frames(HEAD_ROWS))
    return Table(name, head.head(HEAD_ROWS), batches, notes=notes)
