"""From files, which hold all ships for a while, to parts, which hold a few ships for all the time.

Cleaning and splitting look at one ship only, so a part is exactly its slice of what `load` would give,
and no voyage is cut at midnight. Rows pass from step to step as the store's pieces.
"""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from trajad_core.ais import loading
from trajad_core.ais.formats.archives import File
from trajad_core.ais.formats.files import list_files, tables_of
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import FIX_SCHEMA, Traffic, exported
from trajad_core.progress import Progress, part, silent
from trajad_core.store.parts import InMemory, Part, parts_of
from trajad_core.store.pieces import KeyRange, Piece, joined, read_pieces
from trajad_core.store.work import (
    ANYWHERE,
    Batching,
    Done,
    Shared,
    Work,
    gather,
    holding,
    merged_pieces,
    ranges,
    runs_of,
    stage,
    temporary_work,
    working,
    write_run,
)
from trajad_core.tables import check_output, write_parts


class Source(NamedTuple):
    path: Path
    name: str
    among_others: bool
    stamp: list[tuple[int, ...]]  # changes with the file


class CleanedPart(NamedTuple):
    folder: Path
    summary: Summary  # what holds for the whole archive: `timed`, `derived` and `segmentation`

    def traffic(self) -> Traffic:
        reports, bad_fixes = (read_pieces(ANYWHERE, self._pieces(name)) for name in ("reports", "bad_fixes"))
        return Traffic(reports, self.summary, joined([FIX_SCHEMA.to_frame(), bad_fixes]))

    def reports(self) -> pl.LazyFrame:
        paths = [piece.path for piece in self._pieces("reports")]
        reports = pl.scan_parquet(paths, glob=False, hive_partitioning=False)
        return reports.cast({pl.Categorical: pl.String})

    def _pieces(self, name: str) -> list[Piece]:
        return [piece for run in runs_of(self.folder, name) for piece in run]


class Opened(NamedTuple):
    parts: list[Part]  # in order of ship
    summary: Summary
    work: Work | None = None  # None if all is in memory

    def write(self, tables: Sequence[pl.DataFrame | pl.LazyFrame], output: Path) -> None:
        with self.work.writing(output) if self.work else nullcontext(output) as path:
            write_parts([table.lazy() for table in tables], path)


@contextmanager
def opened(
    paths: Sequence[Path],
    output: Path | None,
    options: ImportOptions,
    batching: Batching,
    progress: Progress = silent,
    searched: bool = False,
) -> Iterator[Opened]:
    """With an `output`, the work lies beside it until the block has succeeded, and can be resumed."""
    if not batching.needed(paths, output, searched):
        # Without the rows as read, which only a data set in the workspace needs.
        traffic = replace(loading.load(paths, options, progress), uncleaned=None)
        read = Opened(parts_of(traffic) if searched else [InMemory(traffic)], traffic.summary)
        del traffic  # its parts may be copies
        yield read
        return
    with working(output, batching, progress) if output else temporary_work() as work:
        yield _in_parts(paths, options, work, progress)


def import_archive(
    paths: Sequence[Path],
    output: Path,
    options: ImportOptions,
    batching: Batching,
    progress: Progress = silent,
) -> Summary:
    """Write every kept report."""
    with opened(paths, check_output(output, paths), options, batching, part(progress, 0, 0.85)) as read:
        progress(0.85, f"Writing {output.name}")
        tables = (
            each.reports() if isinstance(each, CleanedPart) else each.traffic().reports.lazy()
            for each in read.parts
        )
        read.write([exported(reports, read.summary) for reports in tables], output)
    return read.summary


def _in_parts(paths: Sequence[Path], options: ImportOptions, work: Work, progress: Progress) -> Opened:
    summary = Summary(segmentation=options.segmentation.to_dict())
    files = list_files(paths, summary)
    sources = [Source(path.resolve(), name, len(files) > 1, _stamp(path)) for path, name in files]
    read = _read_all(sources, options, work, stage(progress, 0, 0.5, "Reading files"))
    timed: dict[bool, str] = {}
    for done in read:
        its = Summary.from_dict(done.result["summary"])
        summary.add(its)
        summary.files += its.files
        summary.columns = its.columns | summary.columns
        if done.result["has_rows"]:
            timed.setdefault(its.timed, its.files[0])
    summary.timed = loading.all_timed(timed, options)

    sorting = stage(progress, 0.5, 0.6, "Sorting by ship")
    rows, particulars = (merged_pieces(read, name, "mmsi", work, sorting) for name in ("rows", "particulars"))
    groups = [
        (ships, holding(rows, ships), holding(particulars, ships))
        for ships in ranges(rows, "mmsi", work.part_rows)
    ]
    shared = ([work.share_table(_columns_of(read, name)) for name in ("rows", "particulars")], options)
    cleaned = work.map(clean, groups, *shared, progress=stage(progress, 0.6, 1, "Cleaning groups of ships"))
    work.forget(clean, but=cleaned)
    summary = loading.completed(summary, [done.result for done in cleaned])
    common = Summary(timed=summary.timed, derived=summary.derived, segmentation=summary.segmentation)
    parts = (CleanedPart(done.folder, common) for done in cleaned if done.result["counts"].get("ships"))
    return Opened(list(parts), summary, work)


def _columns_of(read: Sequence[Done], name: str) -> pl.DataFrame:
    """An empty table with the columns of all files, so that every part has them all."""
    layouts = {run[0].layout: run[0] for done in read for run in runs_of(done.folder, name)}
    return read_pieces(ANYWHERE, list(layouts.values()), lambda rows: rows.head(0)).cast(
        {pl.Categorical: pl.String}
    )


def _stamp(path: Path) -> list[tuple[int, ...]]:
    """The time of the last change shows even an edit that put the old date back."""
    shapefile = path.suffix.lower() == ".shp"
    files = sorted(path.parent.glob(f"{glob.escape(path.stem)}.*")) if shapefile else [path]
    return [(facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns) for facts in map(Path.stat, files)]


def _read_all(sources: list[Source], options: ImportOptions, work: Work, progress: Progress) -> list[Done]:
    """A file that cannot show its own order of day and month asks, and is read again with the answer."""
    options = replace(options, segmentation=Segmentation())  # reading does not depend on it
    answers: list[list[tuple[list[str], list[str]]]] = [[] for _ in sources]
    every: list[Done] = []
    while True:
        done = work.map(
            read, list(zip(sources, answers, strict=True)), options, work.part_rows, progress=progress
        )
        every += done
        asked = sorted({tuple(each.result["asks"]) for each in done if "asks" in each.result})
        if not asked:
            work.forget(read, but=every)
            return done
        settled = dict(zip(asked, work.map(settle, asked, sources, options), strict=True))
        for each, known in zip(done, answers, strict=True):
            if columns := each.result.get("asks"):
                known.append((columns, settled[tuple(columns)].result))


class _Asks(Exception):
    """With the columns of the table whose dates only other files can settle."""


def _tables(sources: Sequence[Source], folder: Path) -> loading.Tables:
    # Unpacked within the work, so that a kill leaves no gigabytes anywhere else.
    files = [File(each.path, each.name, silent, each.among_others, scratch=folder) for each in sources]
    return lambda _, summary: tables_of(files, summary)


def settle(folder: Path, columns: Sequence[str], sources: list[Source], options: ImportOptions) -> list[str]:
    return loading.settled_by_all(_tables(sources, folder), options, columns)


def read(folder: Path, item: tuple[Source, Any], options: ImportOptions, run_rows: int) -> dict[str, Any]:
    """Write one file's valid rows as runs of pieces, each sorted by ship."""
    source, answers = item
    held: list[pl.DataFrame] = []

    def write_held() -> None:
        rows = pl.concat(held, how="diagonal", rechunk=True)
        held.clear()
        write_run(rows, "mmsi", folder, "rows")

    def keep(rows: pl.DataFrame) -> None:
        held.append(rows)
        if sum(map(len, held)) >= run_rows:
            write_held()

    def siblings(columns: tuple[str, ...]) -> list[str]:
        for asked, times in answers:
            if tuple(asked) == columns:
                return times
        raise _Asks(columns)

    try:
        rest = loading.screen(_tables([source], folder), options, silent, keep, siblings)
    except _Asks as asks:
        return {"asks": asks.args[0]}
    if held:
        write_held()
    write_run(rest.particulars, "mmsi", folder, "particulars")
    return {"summary": rest.summary.to_dict(), "has_rows": bool(runs_of(folder, "rows"))}


def clean(
    folder: Path,
    group: tuple[KeyRange, list[Piece], list[Piece]],
    columns: list[Shared[pl.DataFrame]],
    options: ImportOptions,
) -> dict[str, Any]:
    """Gather some ships' rows and particulars, clean them, and store their reports."""
    ships, *tables = group
    kept, particulars = (
        joined([empty.value.cast({pl.String: pl.Categorical}), gather(pieces, "mmsi", ships)]).rechunk()
        for empty, pieces in zip(columns, tables, strict=True)
    )
    cleaned = loading.clean_rows(loading.Rows(kept, particulars, Summary()), options)
    write_run(cleaned.reports, "mmsi", folder, "reports")
    write_run(cleaned.bad_fixes, "mmsi", folder, "bad_fixes")
    return loading.tally(cleaned)
