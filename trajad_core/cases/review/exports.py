"""Cases with their scores, reasons and verdicts, as files for a spreadsheet or a GIS."""

import polars as pl
import polars.selectors as cs

from trajad_core.ais.trajectories import as_times
from trajad_core.cases.listing import shapes
from trajad_core.cases.review.casebook import Review
from trajad_core.cases.review.verdicts import AS_JUDGED, DECISION, TRAJECTORY
from trajad_core.cases.routine import ODD_TRACK
from trajad_core.shapes import lines_of
from trajad_core.tables import table_bytes

LEADING_KIND = pl.col("kinds").list.first().replace(ODD_TRACK, TRAJECTORY).fill_null(TRAJECTORY)
HAS_TRACK = pl.col("row").is_not_null() & pl.col("trajectory_ids").list.contains(pl.col("trajectory_id"))


def export_cases(review: Review, cases: pl.DataFrame, format: str, source: str) -> bytes:
    """Rows of `review.cases` as "csv", "geojson" or "gpkg". `source` names the data set in every row."""
    trajectories, model = review.book.trajectories, review.model
    is_voyage = (LEADING_KIND == TRAJECTORY) & pl.col("row").is_not_null()
    is_episode = pl.col("is_case") | pl.col("flagged")
    table = cases.select(
        LEADING_KIND.alias("kind"),
        *("trajectory_id", "mmsi", "name", "ship_type"),
        start=pl.when(is_voyage).then("voyage_start").otherwise("start"),
        end=pl.when(is_voyage).then("voyage_end").otherwise("end"),
        **{name: pl.when(HAS_TRACK).then(name) for name in ("score", "p_value")},
        flagged=is_episode,
        reason="sentence",
        odd_start=pl.when(is_episode).then("start"),
        odd_end=pl.when(is_episode).then("end"),
        **{name: name for name in ("verdict", "note", "outside_share", "other_mmsi", "zone", "lat", "lon")},
        detector=pl.when(HAS_TRACK).then(pl.lit(model.chosen if model else None, pl.String)),
        threshold=pl.when(HAS_TRACK).then(pl.lit(model.threshold() if model else None, pl.Float64)),
        data_set=pl.lit(source),
        **{name: name for name in ("rank", "case_id", "count", "set_aside")},
        **{name: pl.col(name).list.join(",") for name in ("kinds", "ships")},
        **{name: name for name in ("author", "withdrawn", "incident")},
    )
    if not trajectories.timed:
        table = table.with_columns(pl.when(False).then(cs.datetime()).name.keep())
    if format == "csv":
        return table_bytes(table, format)

    as_line = cases.select(HAS_TRACK).to_series().to_numpy()
    geometry = shapes(cases)
    if as_line.any():
        geometry[as_line] = lines_of(trajectories.take(cases["row"].filter(as_line).to_numpy()))
    return table_bytes(table, format, geometry)


def verdict_table(standing: pl.DataFrame) -> pl.DataFrame:
    """Saved verdicts as a person reads them: a row each, newest first. They need no data set."""
    whole_case = (pl.col("start_s").min().over(DECISION), pl.col("end_s").max().over(DECISION))
    standing = (
        standing.with_columns(**AS_JUDGED).with_columns(whole_case).filter(DECISION.is_first_distinct())
    )
    start, end, given = (as_times(standing[name].to_numpy()) for name in ("start_s", "end_s", "given_s"))
    timed = pl.col("timed") == 1
    return standing.select(
        *("id", "verdict", "note", "kind", "mmsi", "name", "counterpart"),
        pl.when(timed).then(start).alias("start"),
        pl.when(timed).then(end).alias("end"),
        *("lat", "lon", "reason", "given_on"),
        given=given,
        author="author",
        figures="figures",
    ).reverse()
