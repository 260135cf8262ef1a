"""Cases with their scores, reasons and verdicts, as files for a spreadsheet or a GIS."""

import numpy as np
import polars as pl
import polars.selectors as cs
import shapely

from trajad_core.ais.lines import lines_of
from trajad_core.ais.trajectories import as_times
from trajad_core.cases.review.evidence import Review
from trajad_core.cases.review.queue import IS_EVENT
from trajad_core.cases.review.verdicts import DECISION
from trajad_core.tables import table_bytes

COLUMNS = (
    *("kind", "trajectory_id", "mmsi", "name", "ship_type", "start", "end", "score", "p_value", "flagged"),
    *(
        "reason",
        "odd_start",
        "odd_end",
        "verdict",
        "note",
        "outside_share",
        "other_mmsi",
        "zone",
        "lat",
        "lon",
    ),
)


def export_cases(review: Review, cases: pl.DataFrame, format: str, source: str) -> bytes:
    """Rows of `review.cases` as "csv", "geojson" or "gpkg". `source` names the data set in every row."""
    trajectories, model = review.book.trajectories, review.model
    table = cases.select(
        *COLUMNS,
        detector=pl.when(~IS_EVENT).then(pl.lit(model.chosen if model else None, pl.String)),
        threshold=pl.when(~IS_EVENT).then(pl.lit(model.threshold() if model else None, pl.Float64)),
        data_set=pl.lit(source),
    )
    if not trajectories.timed:
        table = table.with_columns(pl.when(False).then(cs.datetime()).name.keep())
    if format == "csv":
        return table_bytes(table, format)

    is_event = cases.select(IS_EVENT).to_series().to_numpy()
    geometry = np.empty(len(cases), object)
    geometry[is_event] = shapely.points(cases.filter(IS_EVENT).select("lon", "lat").to_numpy())
    if not is_event.all():
        geometry[~is_event] = lines_of(trajectories.take(cases.filter(~IS_EVENT)["row"].to_numpy()))
    return table_bytes(table, format, geometry)


def verdict_table(standing: pl.DataFrame) -> pl.DataFrame:
    """Saved verdicts as a person reads them: a row each, newest first. They need no data set."""
    whole_case = (pl.col("start_s").min().over(DECISION), pl.col("end_s").max().over(DECISION))
    standing = standing.with_columns(whole_case).filter(DECISION.is_first_distinct())
    start, end, given = (as_times(standing[name].to_numpy()) for name in ("start_s", "end_s", "given_s"))
    timed = pl.col("timed") == 1
    return standing.select(
        *("id", "verdict", "note", "kind", "mmsi", "name", "counterpart"),
        pl.when(timed).then(start).alias("start"),
        pl.when(timed).then(end).alias("end"),
        *("lat", "lon", "reason", "given_on"),
        given=given,
    ).reverse()
