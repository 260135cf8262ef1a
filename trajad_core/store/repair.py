"""Mending a data set whose files are damaged or missing.

The rows as read and the clean reports each stand in for the other, and all else is made from them. So
reports are lost only where they were stored once, which is at a data set's first import.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path

import polars as pl

from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Reason, Summary
from trajad_core.ais.trajectories import SHIP_COLUMNS
from trajad_core.saving import Damaged
from trajad_core.store import inbox, sources
from trajad_core.store.change import Change
from trajad_core.store.manifest import (
    MANIFEST,
    MANIFEST_COPY,
    Day,
    DayTable,
    Manifest,
    cleaning_of,
    read_manifest_to_change,
)
from trajad_core.store.pieces import KeyRange, Piece, in_order, is_sound, joined, piece_in, read_range
from trajad_core.words import count_text, days_text

SET_ASIDE = "damaged"  # the folder for damaged files
DAMAGES_KEPT = 20


def repaired(folder: Path, options: ImportOptions) -> Manifest | None:
    """Check every file. Gives the manifest to commit, or None if all is sound.

    `options` serve only if the manifest and its copy are both gone.
    """
    manifest, damaged = _sound_manifest(folder)
    if is_rebuilt := manifest is None:
        manifest = _manifest_from_pieces(folder, options, damaged)
    assert manifest
    change, reports, days = Change(folder, manifest), manifest.reports_per_day, []
    unsound = {path for path in manifest.paths() if not is_sound(folder, path)}
    set_aside(folder, [folder / path for path in unsound])
    for day, its in sorted(manifest.days.items()):
        if is_rebuilt or any(piece.path in unsound for pieces in its.pieces.values() for piece in pieces):
            _rebuild_rows(change, day, unsound)
            days.append(day)
    summary = manifest.summary
    if days or unsound:
        change.clean_anew(days)
        change.finish()
    if is_rebuilt:
        summary.rows_read = summary.rows_kept + sum(summary.dropped.values())
    for delivery in inbox.deliveries(folder):
        if delivery.path.name not in manifest.settled and not inbox.is_sound(delivery):
            damaged.append(f"{inbox.INBOX}/{delivery.path.name}")
            manifest.settled.append(delivery.path.name)
            summary.rows_read += delivery.rows
    if not (damaged := [*damaged, *sorted(unsound)]):
        return None

    lost = max(summary.rows_read - summary.rows_kept - sum(summary.dropped.values()), 0)
    change.count_dropped({Reason.LOST: lost})
    now = manifest.reports_per_day
    thinner = [day for day in days if now.get(day, 0) < reports.get(day, 0)]
    manifest.damage = [*manifest.damage, _account(damaged, lost, thinner, is_rebuilt)][-DAMAGES_KEPT:]
    return manifest


def set_aside(folder: Path, paths: Sequence[Path]) -> None:
    for path in paths:
        with suppress(OSError):  # it may be missing
            (folder / SET_ASIDE).mkdir(exist_ok=True)
            path.replace(folder / SET_ASIDE / f"{path.parent.name}-{path.name}.damaged")


def _account(damaged: Sequence[str], lost: int, days: Sequence[date], is_rebuilt: bool) -> str:
    more = f" and {count_text(len(damaged) - 1, 'more file')}" if len(damaged) > 1 else ""
    found = f'On {datetime.now(UTC):%d %b %Y at %H:%M:%S} UTC "{damaged[0]}"{more} proved damaged or missing.'
    if is_rebuilt:
        return (
            f"{found} The data set was rebuilt from its sound files. Its count of dropped rows begins anew, "
            "and it keeps all days until you set that again."
        )
    when = f" of {days_text(days[0], days[-1])}" if days and days[0].year > 1970 else ""
    return f"{found} " + (f"Lost: {count_text(lost, 'row')}{when}." if lost else "No report was lost.")


def _sound_manifest(folder: Path) -> tuple[Manifest | None, list[str]]:
    """The manifest or else its copy, and the names of those that could not be read."""
    damaged: list[str] = []
    for name in (MANIFEST, MANIFEST_COPY):
        try:
            return read_manifest_to_change(folder, name), damaged
        except (Damaged, FileNotFoundError):
            damaged = [MANIFEST]
    return None, damaged


def _manifest_from_pieces(folder: Path, options: ImportOptions, damaged: list[str]) -> Manifest:
    """Pieces that a killed writer left are taken too: cleaning drops their rows as repeats."""
    # No earlier revision can have had this number, so no kept result is taken for this one's.
    manifest = Manifest(cleaning_of(options), revision=int(time.time()), has_grown=True)
    tables: tuple[DayTable, ...] = ("rows", "particulars", "reports")
    for table in tables:
        for path in sorted(folder.glob(f"{table}/????-??-??-*.parquet")):
            if not is_sound(folder, name := f"{table}/{path.name}"):
                damaged.append(name)
                set_aside(folder, [path])
                continue
            day = manifest.days.setdefault(date.fromisoformat(path.name[:10]), Day())
            day.pieces.setdefault(table, []).append(piece_in(folder, name))
            if table == "reports":
                columns = [*day.read_columns, *pl.read_parquet_schema(path.read_bytes())]
                day.read_columns = [
                    name for name in dict.fromkeys(columns) if name not in sources.OUR_COLUMNS
                ]
    if not manifest.days:
        raise Damaged(folder / MANIFEST)
    timed = date(1970, 1, 1) not in manifest.days or bool(manifest.pieces("rows"))
    manifest.summary = Summary(timed=timed, segmentation=manifest.cleaning["segmentation"])
    return manifest


def _rebuild_rows(change: Change, day: date, unsound: set[str]) -> None:
    """Leave the day with sound pieces only, and with all of its rows that these still hold."""
    folder, manifest = change.folder, change.manifest
    its, before = manifest.days[day], dict(manifest.days[day].sources)
    gone = {table: [each for each in pieces if each.path in unsound] for table, pieces in its.pieces.items()}
    its.pieces = {
        table: [each for each in pieces if each.path not in unsound] for table, pieces in its.pieces.items()
    }
    if not manifest.summary.timed:
        return
    source = next(iter(before)) if len(before) == 1 else sources.REBUILT

    def cleaned(tables: Sequence[DayTable], piece: Piece) -> pl.DataFrame:
        pieces = [each for table in tables for each in its.pieces.get(table, ())]
        rows = read_range(folder, pieces, KeyRange(piece.first, piece.last))
        return sources.with_source(sources.as_if_read(rows, manifest.summary), source)

    rows = sources.rows_of_day(folder, its)
    for piece in gone.get("rows", ()):
        rows = rows.filter(~KeyRange(piece.first, piece.last).holds("mmsi")) if rows.height else rows
        rows = joined([rows, cleaned(("reports", "left_out"), piece)])
    told = [sources.particulars_of_day(folder, its)]
    for reports in (cleaned(["reports"], piece) for piece in gone.get("particulars", ())):
        if names := [name for name in SHIP_COLUMNS if name in reports.columns]:
            changes = reports.unique(["mmsi", *names], keep="first", maintain_order=True)
            told.append(changes.select("mmsi", "time", *names, sources.SOURCE))
    change.replace_rows(day, in_order(rows), in_order(joined(told)))
    short = [source for source, count in before.items() if its.sources.get(source, 0) < count]
    manifest.to_add_again = sorted({*manifest.to_add_again, *filter(sources.is_file, short)})
