"""Files or tables in, traffic out.

Two stages, which can also be run apart: `read_rows` judges each row alone, and `assemble` judges each
ship's rows together. What does not fit in memory goes through the same steps a file, then a few ships, at
a time: `screen`, `clean_rows` and `completed`.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from trajad_core.ais.cleaning.reports import Cleaned, by_ships, clean
from trajad_core.ais.columns import units, vocabulary
from trajad_core.ais.columns.checks import DateOrderOfFile
from trajad_core.ais.columns.layout import preview_of, recognise, suggest_columns
from trajad_core.ais.columns.names import field_of
from trajad_core.ais.columns.rows import RowReader, hourly_particulars, time_cells
from trajad_core.ais.columns.times import order_shown_by
from trajad_core.ais.formats.files import open_tables
from trajad_core.ais.formats.frames import open_frame
from trajad_core.ais.formats.table import FAULT, Table
from trajad_core.ais.formats.text import SENTENCE
from trajad_core.ais.options import ImportOptions, Question
from trajad_core.ais.summary import WRONG_CLOCK, Summary
from trajad_core.ais.traffic import FileRows, Rows, Traffic, Uncleaned
from trajad_core.ais.trajectories import SHIP_COLUMNS
from trajad_core.computing import in_threads
from trajad_core.errors import TrajadError
from trajad_core.progress import Progress, part, silent
from trajad_core.words import count_text, duration_text

__all__ = ["Rows", "Traffic", "assemble", "load", "read_rows"]

MOST_ROWS_AT_ONCE = 60_000_000  # about 10 GB at the peak
_DEFAULTS = ImportOptions()
LONG_WAIT, SPARSE_SHARE = timedelta(minutes=45), 0.1  # of the steps within trajectories
# A path, a pandas, Polars, GeoPandas or MovingPandas object, or a list of any of these.
Source = Any
# Opens the import's tables anew at each call, each with a callback for the share of it that is read.
Tables = Callable[[Progress, Summary], Iterable[tuple[Table, Progress]]]
# What only all tables of one layout together can show: "times", "types" or "units", then its columns.
# The answer is plain JSON, so that a process which reads one file of many can be handed it.
Siblings = Callable[[tuple[str, ...]], Any]
_MOST_SAMPLES = 2_000_000  # rows in which to look for ships under way


def load(source: Source, options: ImportOptions = _DEFAULTS, progress: Progress = silent) -> Traffic:
    """Read files, folders and tables of any supported kind as one body of traffic."""
    return assemble(read_rows(source, options, part(progress, 0, 0.7)), options, part(progress, 0.7, 1))


def read_rows(source: Source, options: ImportOptions = _DEFAULTS, progress: Progress = silent) -> Rows:
    # Not any iterable: a DataFrame would give the names of its columns.
    sources = list(source) if isinstance(source, list | tuple | set | Iterator) else [source]
    paths = [Path(each) for each in sources if isinstance(each, str | os.PathLike)]
    frames = [open_frame(each) for each in sources if not isinstance(each, str | os.PathLike)]
    if len(sources) > 1:
        frames = [
            replace(frame, name=f"table {number}", among_others=True)
            for number, frame in enumerate(frames, 1)
        ]

    def tables(step: Progress, summary: Summary) -> Iterator[tuple[Table, Progress]]:
        for at, frame in enumerate(frames):
            yield frame, part(step, at / len(sources), (at + 1) / len(sources))
        if paths or not frames:
            yield from open_tables(paths, part(step, len(frames) / max(len(sources), 1), 1), summary)

    return _read(tables, options, progress)


def _read(tables: Tables, options: ImportOptions, progress: Progress) -> Rows:
    kept: list[pl.DataFrame] = []
    count = 0

    def keep(rows: pl.DataFrame) -> None:
        nonlocal count
        if (count := count + rows.height) > MOST_ROWS_AT_ONCE:
            raise TrajadError(
                f"These files hold over {MOST_ROWS_AT_ONCE:,} reports, too many to load at once. Filter by "
                "area, period or ship type, or work through them in parts: trajad import --part-rows 5000000."
            )
        kept.append(rows)

    rows = screen(tables, options, progress, keep, cache(partial(settled_by_all, tables, options)))
    return replace(rows, kept=joined(kept))


def screen(
    tables: Tables,
    options: ImportOptions,
    progress: Progress,
    keep: Callable[[pl.DataFrame], None],
    siblings: Siblings,
) -> Rows:
    """Hand the valid rows to `keep` a batch at a time, and return all else."""
    summary, particulars, preview = Summary(segmentation=options.segmentation.to_dict()), [], None
    timed: dict[bool, str] = {}
    files: list[FileRows] = []
    for opened, step in tables(progress, summary):
        table = _with_sentences_decoded(opened, options)
        count = 0
        try:
            layout = recognise(table, options, table.among_others)
            preview = preview or preview_of(table, layout.columns)
            further = partial(_time_cells_like, table, siblings, options)
            order = DateOrderOfFile(table.name, layout.date_order, further)
            shown = partial(siblings, ("units", *_layout_key(table)))
            first_digits = partial(siblings, ("types", *_layout_key(table)))
            reader = RowReader(table, layout, options, order, summary, shown, first_digits)
            for rows, share in reader.batches():
                step(share, f"Reading {table.name}")
                if rows.height:
                    keep(rows)
                    count += rows.height
                    timed.setdefault("time" in rows.columns, table.name)
        except Question as question:
            question.preview = preview_of(table, suggest_columns(table, options))
            raise
        particulars += reader.particulars
        summary.files.append(table.name)
        name, told = opened.file or opened.name, sum(map(len, reader.particulars))
        earlier = files.pop() if files and files[-1].name == name else FileRows(name, 0, 0)  # of one archive
        files.append(FileRows(name, earlier.kept + count, earlier.particulars + told))
        summary.columns = layout.columns | summary.columns
        for note in (*table.notes, *layout.notes):
            summary.note(note)
    summary.timed = all_timed(timed, options)
    return Rows(pl.DataFrame(), joined(particulars), summary, preview, tuple(files))


def _with_sentences_decoded(table: Table, options: ImportOptions) -> Table:
    """A table with a column of NMEA sentences and no positions, as its messages. Any other as it is."""
    if not (columns := sentence_columns(table, options)):
        return table
    from trajad_core.ais.formats.nmea import open_wrapped

    return replace(open_wrapped(table, *columns), among_others=table.among_others)


def sentence_columns(table: Table, options: ImportOptions) -> tuple[str, str | None] | None:
    """Of a table with NMEA sentences and no positions: their column, and that of their times."""
    if table.standard:
        return None
    for cells in table.head.select(pl.col(pl.String, pl.Categorical).cast(pl.String)):
        # Only a position beside a sentence is a ship's: a receiver also gives its own.
        if (is_wrapped := cells.str.contains(SENTENCE)).any():
            if any(field_of(each.name) == "lat" and each.count() for each in table.head.filter(is_wrapped)):
                return None
            return cells.name, suggest_columns(table, options).get("time")
    return None


def all_timed(timed: dict[bool, str], options: ImportOptions) -> bool:
    """`timed` names a table with times under True and one without under False, if there is one."""
    if len(timed) > 1:
        raise TrajadError(
            f"{timed[True]} has times and {timed[False]} has none, so they cannot be joined. Load them apart."
        )
    if False in timed and any(options.period):
        raise TrajadError(f"{timed[False]} has no times, so it cannot be filtered by period.")
    return False not in timed


def joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    # In one piece: picking rows out of many pieces is several times slower.
    return pl.concat(frames, how="diagonal", rechunk=True) if frames else pl.DataFrame()


def _time_cells(table: Table, options: ImportOptions) -> Iterator[pl.Series]:
    layout = recognise(table, options, table.among_others)
    columns = layout.columns_of("date", "time")
    return (time_cells(raw, layout) for raw, _ in (table.batches(columns, set()) if columns else ()))


def _time_cells_like(table: Table, siblings: Siblings, options: ImportOptions) -> Iterator[pl.Series]:
    """The times of this table, then of the others with its columns: one export in several files."""
    yield from _time_cells(table, options)
    if table.among_others:
        yield pl.Series(siblings(("times", *_layout_key(table))), dtype=pl.String)


def _ship_type_codes(table: Table, options: ImportOptions) -> Iterator[int]:
    if column := suggest_columns(table, options).get("ship_type"):
        for raw, _ in table.batches([column], {column}):
            yield from vocabulary.codes_in(raw[column].unique().cast(pl.String))


def _layout_key(table: Table) -> list[str]:
    return sorted(table.head.drop(FAULT, strict=False).columns)


def settled_by_all(tables: Tables, options: ImportOptions, question: Sequence[str]) -> Any:
    """The answer to a question for `Siblings`."""
    about, *columns = question

    def alike() -> Iterator[Table]:
        opened = (_with_sentences_decoded(table, options) for table, _ in tables(silent, Summary()))
        return (table for table in opened if _layout_key(table) == columns)

    @cache
    def settling_times() -> list[str]:
        """The first times that show the order of day and month."""
        shown = (order_shown_by(cells) for table in alike() for cells in _time_cells(table, options))
        return list(next(filter(None, shown), {}).values())

    if about == "times":
        return settling_times()
    if about == "types":
        return all(code < 10 for table in alike() for code in _ship_type_codes(table, options))
    samples, count, judged = [], 0, 0
    for table in alike():
        layout = recognise(table, options, table.among_others)
        order = DateOrderOfFile(
            table.name, layout.date_order, lambda: iter([pl.Series(settling_times(), dtype=pl.String)])
        )
        judge = partial(units.shown_by_positions, layout=layout, fields=units.in_doubt(layout, options))
        for sample in RowReader(table, layout, options, order, Summary()).samples():
            samples.append(sample)
            count += sample.height
            if count > 2 * judged:  # so that many small files cost no more than one
                judged, shown = count, judge(pl.concat(samples))
                if shown.sure or count > _MOST_SAMPLES:
                    return shown.units
    return judge(pl.concat(samples)).units if samples else {}


def assemble(rows: Rows, options: ImportOptions = _DEFAULTS, progress: Progress = silent) -> Traffic:
    """Clean each ship's rows and cut them into trajectories."""
    if rows.kept.is_empty():
        raise _nothing_left(rows.summary)
    cleaned = clean_rows(rows, options, progress)
    uncleaned = Uncleaned(
        rows.kept,
        rows.particulars,
        rows.summary,
        files=rows.files,
        options=options,
        left_out=cleaned.left_out,
    )
    return Traffic(cleaned.reports, completed(rows.summary, [tally(cleaned)]), cleaned.bad_fixes, uncleaned)


def clean_rows(rows: Rows, options: ImportOptions, progress: Progress = silent) -> Cleaned:
    """All the rows of one ship or more."""
    summary = Summary()
    particulars = rows.particulars
    if told := [name for name in SHIP_COLUMNS if name in particulars.columns]:
        particulars = hourly_particulars(particulars, told)
    if options.ship_types and "ship_type" not in (*rows.kept.columns, *told):
        raise TrajadError("These files give no ship types, so they cannot be filtered by type.")

    progress(0, "Sorting by ship")
    reports, left_out, clocks, derived, done = [], [], [], Counter[str](), 0
    for cleaned in in_threads(partial(clean, particulars=particulars, options=options), by_ships(rows.kept)):
        summary.add(cleaned.summary)
        derived.update(cleaned.derived)
        left_out.append(cleaned.left_out)
        clocks.append(cleaned.clocks)
        if cleaned.reports.height:
            reports.append(cleaned.reports)
        done += cleaned.reports.height + sum(cleaned.summary.dropped.values())
        progress(done / rows.kept.height, "Cleaning and splitting into trajectories")
    return Cleaned(
        pl.concat(reports or [pl.DataFrame()]), pl.concat(left_out), summary, derived, joined(clocks)
    )


def _nothing_left(summary: Summary) -> TrajadError:
    if not summary.files:
        return TrajadError("All of these files are empty. Download or export them again.")
    if not summary.rows_read:
        return TrajadError(f"{', '.join(summary.files[:3])} has a header but no rows. Export it again.")
    counts = "; ".join(f"{reason}: {count:,}" for reason, count in summary.dropped.items())
    return TrajadError(
        f"None of the {summary.rows_read:,} rows read is left ({counts}). Check the columns and the filters."
    )


def tally(cleaned: Cleaned) -> dict[str, Any]:
    """What the summary needs to know of these ships, as plain JSON."""
    reports, counts = cleaned.reports, dict(cleaned.derived)
    span: tuple[str, ...] = ()
    if reports.height:
        ship, voyage = pl.col("mmsi").to_physical(), pl.col("trajectory_id").to_physical()
        within = voyage == voyage.shift()
        counts |= reports.select(
            reports=pl.len(),
            ships=ship.ne_missing(ship.shift()).sum(),
            trajectories=voyage.filter(voyage.ne_missing(voyage.shift())).unique().count(),
            shared=ship.filter(pl.col("track") > 0).n_unique(),
            steps=within.sum(),
            long_waits=(within & (pl.col("time").diff() > LONG_WAIT)).sum(),
        ).row(0, named=True)
        ends = reports.select(first=pl.col("time").min(), last=pl.col("time").max())
        span = ends.select(pl.all().dt.strftime("%Y-%m-%dT%H:%M:%SZ")).row(0)
    clocks = cleaned.clocks.drop("mmsi", strict=False).with_columns(cs.datetime().dt.strftime("%F %H:%M"))
    return {"summary": cleaned.summary.to_dict(), "counts": counts, "span": span, "clocks": clocks.to_dicts()}


def _clock_note(ships: list[dict[str, Any]]) -> str:
    """From the rows of `Cleaned.clocks`."""
    wrong, late = (sum(ship[count] for ship in ships) for count in ("reports", "late"))
    shifts_s = sorted(ship["shift_s"] for ship in ships if ship["shift_s"])
    by = f", typically by {duration_text(shifts_s[len(shifts_s) // 2])}" if shifts_s else ""
    done = [f"the times of {wrong - late:,} were mended"] * (wrong > late)
    done += [f"{late:,} were dropped as late copies"] * (late > 0)
    return (
        f"{WRONG_CLOCK}{by}. From {min(ship['first'] for ship in ships)} to "
        f"{max(ship['last'] for ship in ships)} UTC, {count_text(wrong, 'report')} of "
        f"{count_text(len(ships), 'ship')} lay on the ship's own track at another time: "
        f"{', and '.join(done)}."
    )


def completed(read: Summary, tallies: Sequence[dict[str, Any]]) -> Summary:
    """The summary of the reading, with the tallies of all ships added."""
    summary, counts = Summary.from_dict(read.to_dict()), Counter[str]()
    for each in tallies:
        summary.add(Summary.from_dict(each["summary"]))
        counts.update(each["counts"])
    if not counts["reports"]:
        raise _nothing_left(summary)
    summary.rows_kept = counts["reports"]
    summary.ships, summary.trajectories = counts["ships"], counts["trajectories"]
    summary.derived = [name for name in ("sog", "cog") if counts[name] * 2 > summary.rows_kept]
    if summary.timed:
        ends = [end for each in tallies for end in each["span"]]
        summary.first, summary.last = min(ends), max(ends)
        summary.sparse = counts["long_waits"] > SPARSE_SHARE * counts["steps"]
        if summary.sparse:
            summary.note(
                "Reports are far apart, as from satellites, so events default to the open-sea preset."
            )
    else:
        summary.note(
            "There are no times, so positions were taken in file order. Routes can be judged; "
            "speeds, stops, gaps and events cannot."
        )
    if clocks := [ship for each in tallies for ship in each["clocks"]]:
        summary.note(_clock_note(clocks))
    if shared := counts["shared"]:
        summary.note(f"MMSIs used by more than one ship at once, each ship with its own track: {shared:,}.")
    if not summary.trajectories:
        summary.note("No ship was followed under way for long enough to make a trajectory.")
    return summary
