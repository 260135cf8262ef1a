"""Which file, or which day of a feed, each stored row came from.

A source is a file's name, `#`, and a digest of its first row. So a log that grows stays one source, and each
day's `export.csv` is a source of its own. A row's `source` cell has a line for each source that gave it.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.reports import FIX_COLUMNS
from trajad_core.ais.loading import Rows
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.ais.summary import Reason, Summary
from trajad_core.ais.traffic import FileRows, Traffic, Uncleaned
from trajad_core.ais.trajectories import DERIVED_COLUMNS
from trajad_core.store.manifest import Day
from trajad_core.store.pieces import Query, joined, read_pieces

SOURCE = "source"
FEED = "feed "  # and the day
REBUILT = "rows rebuilt after damage"


def name_of(source: str) -> str:
    return source.rpartition("#")[0] or source


def is_file(source: str) -> bool:
    return "#" in source


def labelled(rows: Rows) -> Rows:
    """With the `source` column. Rows that name no file are a feed's."""
    tables = (rows.kept, rows.particulars)
    if any(SOURCE in table.columns for table in tables):
        return rows
    if not rows.summary.files:
        day = (FEED + pl.col("time").dt.date().cast(pl.String)).cast(pl.Categorical).alias(SOURCE)
        kept, particulars = (table.with_columns(day) if table.height else table for table in tables)
        return replace(rows, kept=kept, particulars=particulars)
    files = rows.files
    if sum(file.kept for file in files) != len(rows.kept) or not files:  # filtered since they were read
        files = (FileRows(rows.summary.files[0], len(rows.kept), len(rows.particulars)),)
    counts = np.array([(file.kept, file.particulars) for file in files])
    starts = np.cumsum(counts, axis=0) - counts
    sources = pl.Series(
        SOURCE,
        [
            _source(file.name, rows.kept.slice(at, 1) if file.kept else rows.particulars.slice(told_at, 1))
            for file, (at, told_at) in zip(files, starts.tolist(), strict=True)
        ],
        pl.Categorical,
    )
    kept, particulars = (
        table.with_columns(
            sources.gather(np.repeat(np.arange(len(files), dtype=np.uint32), its)[: len(table)])
        )
        if table.height
        else table
        for table, its in zip(tables, counts.T, strict=True)
    )
    return replace(rows, kept=kept, particulars=particulars)


def _source(file: str, first_row: pl.DataFrame) -> str:
    cells = first_row.select(name for name in FIX_COLUMNS if name in first_row.columns).cast(pl.String).rows()
    name = " ".join(PurePosixPath(file).name.encode(errors="replace").decode().splitlines())
    return f"{name}#{hashlib.sha256(repr(cells).encode()).hexdigest()[:8]}"


def with_source(rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """For those rows that name none."""
    if not rows.width:
        return rows
    given = pl.lit(source, pl.Categorical)
    return rows.with_columns((pl.col(SOURCE).fill_null(given) if SOURCE in rows else given).alias(SOURCE))


def rows_by_source(rows: pl.DataFrame) -> Counter[str]:
    counts = Counter[str]()
    for cell, count in rows[SOURCE].value_counts().iter_rows() if rows.height else ():
        counts.update(dict.fromkeys(cell.split("\n"), count))
    return counts


def without(rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """The rows that another source gave too, without the columns that only this one had."""
    if rows.is_empty():
        return rows
    others = {
        cell: "\n".join(each for each in cell.split("\n") if each != source) or None
        for cell in rows[SOURCE].unique()
    }
    remaining = pl.col(SOURCE).cast(pl.String).replace_strict(others, return_dtype=pl.String)
    rows = rows.with_columns(remaining.cast(pl.Categorical)).drop_nulls(SOURCE)
    return rows.select(cells.name for cells in rows if cells.count())


def merged(stored: pl.DataFrame, arrived: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The stored rows, with any further source that has now given them, and the arrived rows that are new."""
    both = joined([stored, arrived])
    stored, arrived = both[: len(stored)], both[len(stored) :]
    if stored.is_empty() or arrived.is_empty():
        return stored, arrived
    if (is_rebuilt := stored[SOURCE] == REBUILT).any():  # they give way to the rows as they were read
        fix = pl.struct(name for name in FIX_COLUMNS if name in both.columns)
        stored = stored.filter(~(fix.is_in(arrived.select(fix).to_series().implode()) & is_rebuilt))

    content = [name for name in both.columns if name != SOURCE]
    new = arrived.join(
        _at_times_of(arrived, stored), on=content, how="anti", nulls_equal=True, maintain_order="left"
    )
    for (source,), its in arrived.group_by(SOURCE, maintain_order=True) if len(new) < len(arrived) else ():
        others = _at_times_of(its, stored.with_row_index("at"))
        with_it = {
            cell: f"{cell}\n{source}" for cell in others[SOURCE].unique() if source not in cell.split("\n")
        }
        if with_it:
            again = others.join(its, on=content, how="semi", nulls_equal=True)
            cells = again[SOURCE].cast(pl.String).replace(with_it).cast(pl.Categorical)
            stored = stored.with_columns(stored[SOURCE].clone().scatter(again["at"], cells))
    return stored, new


def _at_times_of(some: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("time").is_between(some["time"].min(), some["time"].max()))


def labels_of(sources: Iterable[str]) -> dict[str, str]:
    """What the analyst calls each: its name, with the digest where two files have one name."""
    names = {source: name_of(source) for source in sources}
    uses = Counter(names.values())
    return {source: name if uses[name] == 1 else source for source, name in names.items()}


def called(file: str, sources: Sequence[str]) -> list[str]:
    """The sources that a label, a name or a path may mean."""
    name = PurePosixPath(file.replace("\\", "/")).name
    return [source for source in sources if {file, name} & {source, name_of(source)}]


# The rows as they were read, without storing twice what cleaning has left as it was.
#
# When a data set is made, a day's `rows` hold only the ships for which cleaning dropped or filled in
# something that day. For the other ships the reports are the rows, in the columns `Day.read_columns`,
# and their source is `Day.source`.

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
    return Uncleaned(kept, pl.DataFrame(), read, options=options, left_out=left_out)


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


def rows_by_day_and_source(rows: pl.DataFrame) -> list[tuple[date, str, int]]:
    """The source that gave most of a day's rows comes last."""
    counts = rows.lazy().group_by(pl.col("time").dt.date(), SOURCE).len().sort("len", SOURCE)
    return counts.collect(engine="streaming").rows()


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
