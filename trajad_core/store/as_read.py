"""The rows as they were read, without storing twice what cleaning has left as it was.

When a data set is made, a day's `rows` hold only the ships for which cleaning dropped or filled in
something that day. For the other ships the reports are the rows, in the columns `Day.read_columns`.
"""

from datetime import date
from pathlib import Path

import polars as pl

from trajad_core.store.manifest import Day
from trajad_core.store.pieces import Query, joined, read_pieces

SHIP_AND_DAY = ("mmsi", pl.col("time").dt.date())


def changed_by_cleaning(rows: pl.DataFrame, reports: pl.DataFrame) -> tuple[pl.DataFrame, set[date]]:
    """All rows of each ship and day whose reports are not just those rows; and the days with other rows."""
    if not set(rows.columns) <= set(reports.columns):
        return rows, set()
    read, cleaned = (
        table.select(*SHIP_AND_DAY, digest=table.select(rows.columns).hash_rows())
        .group_by("mmsi", "time")
        .agg(pl.sum("digest"), pl.len())
        for table in (rows, reports)
    )
    same = read.join(cleaned, on=read.columns, how="semi")
    changed = (
        rows.clear()
        if len(same) == len(read)
        else rows.join(
            same, left_on=SHIP_AND_DAY, right_on=("mmsi", "time"), how="anti", maintain_order="left"
        )
    )
    return changed, set(same["time"].unique())


def rows_of_day(folder: Path, day: Day, query: Query = lambda rows: rows) -> pl.DataFrame:
    """Each ship's together, but in no order of ship."""
    own = day.pieces.get("rows", [])
    if not day.read_columns:
        return read_pieces(folder, own, query)
    ships = read_pieces(folder, own, lambda rows: rows.select("mmsi").unique())
    others = ~pl.col("mmsi").is_in(ships["mmsi"].to_list()) if own else pl.lit(True)
    unchanged = read_pieces(
        folder, day.pieces["reports"], lambda rows: query(rows.filter(others).select(day.read_columns))
    )
    return joined([read_pieces(folder, own, query), unchanged])
