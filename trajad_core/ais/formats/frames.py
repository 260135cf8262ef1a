"""Tables that are already in memory: Polars, pandas, GeoPandas and MovingPandas."""

import re
from collections.abc import Collection
from typing import Any

import polars as pl

from trajad_core.ais.columns.names import column_names, field_of
from trajad_core.ais.formats.nested import flattened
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
