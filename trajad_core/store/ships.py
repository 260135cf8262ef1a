"""The register of a data set's ships: each value that a ship's particulars have had, from when to when."""

from datetime import datetime

import numpy as np
import polars as pl

from trajad_core.ais.steps import changes, codes, runs, spread
from trajad_core.ais.trajectories import SHIP_COLUMNS, UTC_TIME
from trajad_core.store.pieces import in_order

# Every ship that has been heard has a row for the field "mmsi", which says when it first and last was.
REGISTER = pl.Schema(
    {"mmsi": pl.String(), "field": pl.String(), "value": pl.String(), "first": UTC_TIME, "last": UTC_TIME}
)


def register_of(reports: pl.DataFrame) -> pl.DataFrame:
    """From reports in order of ship and time."""
    new_ship, spells = changes(codes(reports["mmsi"])), []
    for field in ("mmsi", *(name for name in SHIP_COLUMNS if name in reports.columns)):
        offsets = runs(new_ship | reports[field].ne_missing(reports[field].shift()).to_numpy())
        began = reports.select("mmsi", value=field, first="time")[offsets[:-1]]
        spell = began.with_columns(field=pl.lit(field), last=reports["time"].gather(offsets[1:] - 1))
        spells.append(spell.drop_nulls("value").select(REGISTER.names()).cast(REGISTER))
    return merged(*spells)


def register_of_lists(particulars: pl.DataFrame) -> pl.DataFrame:
    """From lists of ships, whose rows have no time. They hold for every day, also for ships not heard yet."""
    listed = particulars.filter(pl.col("time").dt.epoch() == 0) if particulars.height else particulars
    if listed.is_empty():
        return REGISTER.to_frame()
    return register_of(in_order(listed)).filter(pl.col("field") != "mmsi")


def merged(*registers: pl.DataFrame) -> pl.DataFrame:
    together = pl.concat([REGISTER.to_frame(), *registers]).group_by("mmsi", "field", "value")
    return together.agg(pl.col("first").min(), pl.col("last").max()).sort("mmsi", "field", "first", "value")


def particulars_at(register: pl.DataFrame, moment: datetime) -> pl.DataFrame:
    """A row per ship: what it had last given by then, or else the first that it gave afterwards."""
    given_before = pl.when(pl.col("first") <= moment).then(pl.min_horizontal("last", moment))
    latest_first = register.filter(pl.col("field") != "mmsi").sort(
        given_before, "first", descending=[True, False], nulls_last=True, maintain_order=True
    )
    given = set(latest_first["field"].unique())
    return latest_first.group_by("mmsi").agg(
        pl.col("value").filter(pl.col("field") == name).first().cast(kind).alias(name)
        for name, kind in SHIP_COLUMNS.items()
        if name in given
    )


def with_blanks_filled(reports: pl.DataFrame, particulars: pl.DataFrame) -> pl.DataFrame:
    """Reports stored long before a ship first gave its name get it now, as they would in one load."""
    ships = runs(changes(codes(reports["mmsi"])))
    known = (
        reports.select("mmsi")[ships[:-1]]
        .cast(pl.String)
        .join(particulars, on="mmsi", how="left", maintain_order="left")
        .drop("mmsi")
        .cast({pl.String: pl.Categorical})
    )
    for values in known:
        own = reports.get_column(values.name, default=None)
        if own is None or own.has_nulls():
            each = values.gather(spread(np.arange(len(known), dtype=np.uint32), ships))
            reports = reports.with_columns(each if own is None else own.fill_null(each))
    return reports
