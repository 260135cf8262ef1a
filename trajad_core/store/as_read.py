"""The rows as they were read, without storing twice what cleaning has left as it was.

When a data set is made, a day's `rows` hold only the ships for which cleaning dropped or filled in
something that day. For the other ships the reports are the rows, in the columns `Day.read_columns`,
and their source is `Day.source`.
"""

from dataclasses import replace
from datetime import date
from pathlib import Path

import polars as pl

from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.ais.summary import Reason, Summary
from trajad_core.ais.traffic import Traffic, Uncleaned
from trajad_core.ais.trajectories import DERIVED_COLUMNS
from trajad_core.store.manifest import Day
from trajad_core.store.pieces import Query, joined, read_pieces
from trajad_core.store.sources import SOURCE, with_source

SHIP_AND_DAY = ("mmsi", pl.col("time").dt.date())
OUR_COLUMNS = ("track", "trajectory_id", *DERIVED_COLUMNS.values())


def uncleaned_of(traffic: Traffic, options: ImportOptions) -> Uncleaned:
    """Where the rows as read are not known, the reports and bad fixes stand in for them."""
    known = traffic.uncleaned
    if known and len(known.kept) == len(traffic.reports) + len(known.left_out):  # not filtered since
        return known
    summary = traffic.summary
    kept = joined([as_if_read(traffic.reports, summary), traffic.bad_fixes])
    files = summary.files or ["the table"]
    read = Summary(rows_read=len(kept), timed=summary.timed, files=files, columns=summary.columns)
    if summary.segmentation:
        options = replace(options, segmentation=Segmentation.from_dict(summary.segmentation))
    why = (
        pl.when(pl.col("lat").is_null())
        .then(pl.lit(str(Reason.NO_POSITION)))
        .otherwise(pl.lit(str(Reason.WILD)))
    )
    left_out = traffic.bad_fixes.with_columns(reason=why)
    return Uncleaned(kept, pl.DataFrame(), read, options, left_out)


def as_if_read(cleaned: pl.DataFrame, summary: Summary) -> pl.DataFrame:
    """Without what cleaning made."""
    cleaned = cleaned.with_columns(
        pl.when(~pl.col(is_derived).fill_null(False)).then(name).alias(name)
        for name, is_derived in DERIVED_COLUMNS.items()
        if is_derived in cleaned.columns
    )
    derived = [name for name in summary.derived if DERIVED_COLUMNS[name] not in cleaned.columns]
    made = [name for name in OUR_COLUMNS if name not in summary.columns]
    return cleaned.drop(*made, *derived, "reason", strict=False)


def usual_sources(rows: pl.DataFrame) -> dict[date, str]:
    """The source that gave most of each day's rows."""
    counts = rows.group_by(pl.col("time").dt.date(), SOURCE).len().sort("len", SOURCE)
    return dict(counts.drop("len").iter_rows())


def changed_by_cleaning(
    rows: pl.DataFrame, reports: pl.DataFrame, usual: dict[date, str]
) -> tuple[pl.DataFrame, set[date]]:
    """All rows of each ship and day that the reports and the `usual` source cannot stand in for.

    Also the days that have other rows.
    """
    columns = rows.drop(SOURCE).columns
    if not set(columns) <= set(reports.columns):
        return rows, set()
    read, cleaned = (
        table.select(*SHIP_AND_DAY, *by, digest=table.select(columns).hash_rows())
        .group_by("mmsi", "time", *by)
        .agg(pl.sum("digest"), pl.len())
        for table, by in ((rows, [SOURCE]), (reports, []))
    )
    is_usual = pl.col(SOURCE).cast(pl.String) == pl.col("time").replace_strict(usual)
    same = read.filter(is_usual, pl.len().over("mmsi", "time") == 1)
    same = same.join(cleaned, on=cleaned.columns, how="semi")
    # A mended time can put a report on a day on which its ship has no row. It must not pass for one.
    same = same.join(cleaned.join(read, ["mmsi", "time"], "anti"), "time", "anti")
    changed = (
        rows.clear()
        if len(same) == len(read)
        else rows.join(
            same, left_on=SHIP_AND_DAY, right_on=("mmsi", "time"), how="anti", maintain_order="left"
        )
    )
    return changed, set(same["time"].unique())


def rows_of_day(folder: Path, day: Day, query: Query = lambda rows: rows) -> pl.DataFrame:
    """With their sources. Each ship's together, but in no order of ship."""
    own = day.pieces.get("rows", [])
    rows = read_pieces(folder, own, query)
    if day.read_columns:
        ships = read_pieces(folder, own, lambda rows: rows.select("mmsi").unique())
        others = ~pl.col("mmsi").is_in(ships["mmsi"].to_list()) if own else pl.lit(True)
        as_read = pl.selectors.by_name(day.read_columns, require_all=False)
        reports = day.pieces.get("reports", [])
        rows = joined(
            [rows, read_pieces(folder, reports, lambda rows: query(rows.filter(others).select(as_read)))]
        )
    return with_source(rows, day.source)


def particulars_of_day(folder: Path, day: Day) -> pl.DataFrame:
    return with_source(read_pieces(folder, day.pieces.get("particulars", [])), day.source)
