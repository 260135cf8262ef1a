"""The names and IMO numbers that each MMSI has given."""

import numpy as np
import polars as pl

from trajad_core.ais.steps import changes

SCHEMA = pl.Schema(
    {
        "mmsi": pl.String(),
        "field": pl.String(),
        "value": pl.String(),
        "first_s": pl.Float64(),
        "last_s": pl.Float64(),
    }
)


def identities_in(reports: pl.DataFrame) -> pl.DataFrame:
    """For each `mmsi`, `field` (name or imo) and `value`, when it was first and last given."""
    new_ship, tables = changes(reports["mmsi"].to_physical().to_numpy()), [SCHEMA.to_frame()]
    for field in {"name", "imo"} & set(reports.columns):
        begins = new_ship | changes(reports[field].rle_id().to_numpy())
        ends = reports.select("mmsi", "time", field)[np.flatnonzero(begins | np.roll(begins, -1))]
        time_s = pl.col("time").dt.epoch("ms") / 1000
        given = ends.select("mmsi", field=pl.lit(field), value=field, first_s=time_s, last_s=time_s)
        tables.append(given.drop_nulls().cast(SCHEMA))
    return merged(pl.concat(tables))


def merged(identities: pl.DataFrame) -> pl.DataFrame:
    spans = identities.group_by("mmsi", "field", "value").agg(pl.min("first_s"), pl.max("last_s"))
    return spans.sort("mmsi", "field", "first_s", "value")
