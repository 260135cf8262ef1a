"""Reading a period of a data set as Traffic."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from polars.exceptions import PanicException, PolarsError

from trajad_core.ais.cleaning.reports import REPORT_COLUMNS
from trajad_core.ais.steps import codes
from trajad_core.ais.summary import BAD_FIXES, Reason, Summary
from trajad_core.ais.traffic import FIX_SCHEMA, Frame, Traffic
from trajad_core.saving import Damaged
from trajad_core.store import ships
from trajad_core.store.change import read_register
from trajad_core.store.manifest import DayTable, Manifest
from trajad_core.store.period import ALL_TIME, Period
from trajad_core.store.pieces import Query, in_order, joined, read_pieces, read_ships
from trajad_core.words import duration_text

NO_REPORTS = FIX_SCHEMA.to_frame().with_columns(
    sog=pl.lit(None, pl.Float32),
    cog=pl.lit(None, pl.Float32),
    trajectory_id=pl.lit(None, pl.Categorical),
    track=pl.lit(0, pl.UInt8),
)
# Each divides an hour. Beyond the last, trajectories would lose their shape.
THINNING_STEPS_S = (2, 5, 10, 20, 30, 60, 120, 180, 300, 600)


def open_traffic(
    folder: Path,
    manifest: Manifest,
    wanted: Period | None,
    mmsis: Collection[str] | None = None,
    most_reports: int | None = None,
) -> Traffic:
    """See `Store.open`."""
    period = wanted or ALL_TIME

    def read(table: DayTable, query: Query) -> pl.DataFrame:
        pieces = manifest.pieces(table, period)
        return (
            read_pieces(folder, pieces, query) if mmsis is None else read_ships(folder, pieces, mmsis, query)
        )

    def within(rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows if period == ALL_TIME else rows.filter(period.holds())

    step_s = 0
    if most_reports and sum(piece.rows for piece in manifest.pieces("reports", period)) > most_reports:
        overlap = (pl.col("end") >= period.start) & (pl.col("start") < period.end)
        hours = read("hours", lambda hours: hours.filter(overlap).select("start", "end", "reports"))
        step_s = _thinning_step_s(hours, most_reports)

    reports = in_order(
        joined([NO_REPORTS, read("reports", lambda rows: _thinned_reports(within(rows), step_s))])
    )
    if reports.height:
        reports = _without_lone_fixes(reports)
    if reports.height and manifest.has_grown:
        reports = ships.with_blanks_filled(
            reports, ships.particulars_at(read_register(folder, manifest), period.start)
        )
    reports = reports.select(name for name in REPORT_COLUMNS if name in reports.columns)

    bad = read("left_out", lambda rows: within(rows).filter(pl.col("reason").is_in(BAD_FIXES)).drop("reason"))
    unopened = {Reason.OUTSIDE_PERIOD: manifest.summary.rows_kept - len(reports) if mmsis is None else 0}
    if step_s and reports.height:
        thinned_out = read("reports", lambda rows: within(rows).select(pl.len())).sum().item() - len(reports)
        unopened = {
            Reason.OUTSIDE_PERIOD: unopened[Reason.OUTSIDE_PERIOD] - thinned_out,
            Reason.THINNED: thinned_out,
        }
    summary = _summary_of(reports, manifest.summary, unopened)
    summary.notes = manifest.damage[-1:] + summary.notes
    if step_s and Reason.THINNED in summary.dropped:
        summary.note(f"Thinned to one report every {duration_text(step_s)} for each ship.")
    return Traffic(reports, summary, in_order(joined([FIX_SCHEMA.to_frame(), bad])))


def _thinning_step_s(hours: pl.DataFrame, most_reports: int) -> int:
    if hours.is_empty() or hours["reports"].cast(pl.Int64).sum() <= most_reports:
        return 0
    for step_s in THINNING_STEPS_S:
        steps = pl.col("end").dt.epoch("s") // step_s - pl.col("start").dt.epoch("s") // step_s + 1
        if hours.select(pl.min_horizontal("reports", steps).sum()).item() <= most_reports:
            break
    return step_s


def thinned(rows: Frame, every_s: int) -> Frame:
    """Of rows as read, in any order: each ship's earliest in every step of the clock. 0 keeps all."""
    if not every_s:
        return rows
    step = pl.col("time").dt.epoch("s") // every_s
    alike = ("mmsi", step, pl.col("lat").is_null())  # one without a position must not displace one with
    return rows.filter(pl.int_range(pl.len()).over(alike) == pl.col("time").arg_min().over(alike))


def _thinned_reports(reports: pl.LazyFrame, step_s: int) -> pl.LazyFrame:
    """Each track's first report in every step of the clock, so that more data does not change the choice."""
    if not step_s:
        return reports
    step = pl.col("time").dt.epoch("s") // step_s
    labels = (step, pl.col("mmsi"), pl.col("track"), pl.col("trajectory_id"))
    return reports.filter(pl.any_horizontal(label.ne_missing(label.shift()) for label in labels))


def _without_lone_fixes(reports: pl.DataFrame) -> pl.DataFrame:
    """The edge of a period can leave one fix of a voyage, which is no trajectory."""
    voyage = codes(reports["trajectory_id"]) + 1
    lone = np.bincount(voyage) == 1
    if not lone.any():
        return reports
    return reports.with_columns(pl.when(pl.Series(~lone[voyage])).then("trajectory_id").name.keep())


def _summary_of(reports: pl.DataFrame, whole: Summary, unopened: dict[Reason, int]) -> Summary:
    """The data set's account, with the reports that were not opened among the dropped ones."""
    summary = Summary.from_dict(whole.to_dict())
    if len(reports) == whole.rows_kept:
        return summary
    for reason, count in unopened.items():
        if count > 0:
            summary.dropped[reason.value] = summary.dropped.get(reason, 0) + count
            summary.examples.setdefault(reason.value, [])
    ends = reports.select(first=pl.min("time"), last=pl.max("time"))
    first, last = (
        ends.select(pl.all().dt.strftime("%Y-%m-%dT%H:%M:%SZ")).row(0) if whole.timed else (None, None)
    )
    return replace(
        summary,
        rows_kept=len(reports),
        ships=reports["mmsi"].n_unique(),
        trajectories=reports["trajectory_id"].unique().count(),
        first=first,
        last=last,
    )


# Data sets of format 1: all reports in one file.

FORMAT_1_FILES = ("summary.json", "reports.parquet", "wild_fixes.parquet")


def read_format_1(folder: Path) -> Traffic:
    try:
        summary = Summary.from_dict(json.loads((folder / FORMAT_1_FILES[0]).read_bytes())["summary"])
        reports, wild_fixes = (
            pl.scan_parquet(folder / name, glob=False).cast({pl.String: pl.Categorical}).collect()
            for name in FORMAT_1_FILES[1:]
        )
    except (ValueError, TypeError, KeyError, PolarsError, PanicException) as error:
        raise Damaged(folder) from error
    return Traffic(reports, summary, wild_fixes)
