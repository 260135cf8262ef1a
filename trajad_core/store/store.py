"""A data set's folder.

Pieces never change, and the manifest lists those that count. A writer holds a lock, writes new pieces,
replaces the manifest, and only then deletes the pieces that it no longer lists. So a reader, or the program
after a kill, finds the data set as it was before a change or as it is after, and never in between.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from itertools import accumulate, groupby
from pathlib import Path
from typing import TypeVar

import polars as pl
from filelock import FileLock

from trajad_core.ais import plausible
from trajad_core.ais.formats.archives import some_of
from trajad_core.ais.loading import Rows
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Reason, Summary
from trajad_core.ais.traffic import Frame, Traffic
from trajad_core.errors import TrajadError
from trajad_core.saving import Damaged, cannot_use, read_checked, write_checked
from trajad_core.store import inbox, opening, repair, retention, ships, sources
from trajad_core.store.change import ROWS_AT_ONCE, Change, read_register, windows_round
from trajad_core.store.hours import refuse_other_waters
from trajad_core.store.manifest import (
    FOLDERS,
    MANIFEST,
    MANIFEST_COPY,
    Manifest,
    cleaning_of,
    read_manifest,
    read_manifest_to_change,
)
from trajad_core.store.opening import NO_REPORTS, open_traffic, thinned
from trajad_core.store.period import ALL_TIME, Period, midnight
from trajad_core.store.pieces import in_order, joined, read_pieces, read_ships
from trajad_core.store.sources import rows_of_day, uncleaned_of
from trajad_core.words import days_text

# Settling waits until it would take about a tenth of the time, so that a feed has the rest.
SOONEST_SETTLING_S, SETTLED_ROWS_PER_S = 10, 100_000
DELIVERIES_AT_ONCE = 32
Result = TypeVar("Result")


@dataclass(frozen=True)
class Added:
    new_reports: int  # whatever was deleted to make room for them
    reports: int  # in the data set now
    revision: int
    start: datetime | None = None  # the first and the last new row
    end: datetime | None = None
    days: tuple[date, ...] = ()  # whose reports or trajectories are not as they were
    question: str | None = None  # see `retention.question`


def account_of(read: Summary, before: Summary, after: Summary) -> Summary:
    """What became of the rows that were `read`, from a data set's summaries before and after it took them.

    `rows_kept` are the new reports. Rows that it had already count as repeats.
    """
    more = Counter(after.dropped)
    more.subtract(before.dropped)
    account = Summary.from_dict(read.to_dict())
    account.rows_kept = max(after.rows_kept - before.rows_kept + more[Reason.DELETED] + more[Reason.LOST], 0)
    dropped = Counter(read.dropped)
    by_cleaning = (Reason.WILD, Reason.LATE_COPY, Reason.NO_POSITION, Reason.NOT_A_SHIP, Reason.OTHER_TYPE)
    for reason in (*by_cleaning, Reason.TOO_OLD):
        dropped[reason.value] = max(more[reason], dropped[reason])
    dropped[Reason.REPEAT.value] += read.rows_read - account.rows_kept - dropped.total()
    account.dropped = dict(+dropped)
    return account


class Store:
    def __init__(self, folder: Path, options: ImportOptions | None = None) -> None:
        """`options` are those it was made with, for the case that its manifest must be rebuilt."""
        self.folder, self._options = folder, options or ImportOptions()

    def create(self, options: ImportOptions, traffic: Traffic | None = None) -> None:
        """Begin a data set in an existing folder. Later rows are cleaned and split with the same options."""
        uncleaned = traffic and uncleaned_of(traffic, options)
        change = Change(self.folder, Manifest(cleaning_of(uncleaned.options if uncleaned else options)))
        with self._saying_why():
            if traffic and uncleaned and traffic.reports.height:
                change.fill(traffic, uncleaned)
                change.finish()
            change.manifest.summary.segmentation = change.manifest.cleaning["segmentation"]
            self._commit(change.manifest)
        self._tidy()

    def migrate(self, options: ImportOptions) -> None:
        """Rewrite a data set of format 1, which was imported with these options. Others are left alone."""
        if (self.folder / opening.FORMAT_1_FILES[0]).exists():
            with self._lock():
                if not (self.folder / MANIFEST).exists():
                    self.create(options, opening.read_format_1(self.folder))
                for name in reversed(opening.FORMAT_1_FILES):
                    (self.folder / name).unlink(missing_ok=True)

    @property
    def manifest(self) -> Manifest:
        try:
            return read_manifest(self.folder)
        except (Damaged, FileNotFoundError):
            return self._alone(lambda: read_manifest(self.folder))

    def read(self, reading: Callable[[Manifest], Result]) -> Result:
        """Run a function that reads pieces on one revision, whatever is appended or damaged meanwhile."""
        try:
            return reading(self.manifest)
        except (Damaged, FileNotFoundError):  # usually a writer has deleted a piece that it replaced
            return self._alone(lambda: reading(self.manifest))

    def open(
        self,
        period: Period | None = None,
        mmsis: Collection[str] | None = None,
        most_reports: int | None = None,
    ) -> Traffic:
        """The reports of a period, of these ships or all. Voyages are cut at its ends, and keep their ids.

        Each ship's reports are thinned to stay within `most_reports`, down to one in ten minutes.
        """
        return self.read(lambda manifest: open_traffic(self.folder, manifest, period, mmsis, most_reports))

    def register(self) -> pl.DataFrame:
        """See `ships.REGISTER`."""
        return self.read(lambda manifest: read_register(self.folder, manifest))

    def files(self, period: Period | None = None) -> list[Path]:
        """The Parquet files with these days' reports, for Polars or DuckDB. An append may replace some."""
        return [self.folder / piece.path for piece in self.manifest.pieces("reports", period or ALL_TIME)]

    def append(self, new: Traffic | Rows, other_waters: bool = True) -> Added:
        """Add what is not stored yet. When this returns, it is on disk and in the next `open`.

        Without `other_waters`, a file from another sea is refused with a `Question`.
        """
        read = uncleaned_of(new, self.manifest.options) if isinstance(new, Traffic) else new
        rows = self._admitted(read, other_waters)
        return self._alone(lambda: self._add([rows]))

    def receive(self, rows: Rows, other_waters: bool = True) -> None:
        """Put rows safely on disk at once, to be added by `settle`. Never waits for another writer."""
        rows = self._admitted(rows, other_waters)
        if rows.summary.rows_read or rows.kept.height or rows.particulars.height:
            with self._saying_why():
                inbox.deliver(self.folder, rows)

    def settle(self) -> Added:
        """Add all that has been received so far."""
        manifest = self.manifest
        if self._waiting(manifest, ALL_TIME.start):
            return self._alone(self._settle)
        return Added(0, manifest.summary.rows_kept, manifest.revision)

    def settle_due(self) -> bool:
        manifest = self.manifest
        if not (waiting := self._waiting(manifest, ALL_TIME.start)):
            return False
        windows = windows_round(manifest, [datetime.fromtimestamp(waiting[-1].last_s, UTC).date()])
        rows = sum(manifest.days[day].rows_read for day in manifest.days_in(windows[0].cleaned))
        # A recording that is poured in does not wait for that, or its backlog would grow without end.
        is_much = sum(each.rows for each in waiting) > max(ROWS_AT_ONCE, rows / 4)
        waited_s = abs(time.time() - waiting[0].received_s)
        return is_much or waited_s > max(SOONEST_SETTLING_S, rows / SETTLED_ROWS_PER_S)

    def last_received_s(self) -> float | None:
        """When the newest rows that wait to be settled came, if there are any."""
        return max((delivery.received_s for delivery in inbox.deliveries(self.folder)), default=None)

    def rows(self, period: Period, every_s: int = 0) -> Rows:
        """The rows of a period as they were read, with those that wait to be settled. See `thinned`."""

        def wanted(rows: Frame) -> Frame:
            return thinned(rows.filter(period.holds()), every_s)

        def reading(manifest: Manifest) -> Rows:
            kept = [rows_of_day(self.folder, manifest.days[day], wanted) for day in manifest.days_in(period)]
            told = []
            for waiting in map(inbox.read_delivery, self._waiting(manifest, period.start)):
                told.append(waiting.particulars)
                if waiting.kept.height:
                    kept.append(wanted(waiting.kept))
                if len(kept) > DELIVERIES_AT_ONCE:  # a step of the clock spans several deliveries
                    kept = [wanted(joined(kept))]
            rows = joined(kept)
            rows = wanted(rows) if rows.height and len(kept) > 1 else rows
            particulars = joined([read_pieces(self.folder, manifest.pieces("particulars", period)), *told])
            rows, particulars = (
                each.drop(sources.SOURCE, strict=False).rechunk() for each in (rows, particulars)
            )
            return Rows(rows, particulars, Summary(rows_read=len(rows)))

        return self._read_with_inbox(reading)

    def latest_positions(self, within: timedelta) -> pl.DataFrame:
        """The last report of each ship heard this long before the latest moment, settled or not."""

        def last_of_each(reports: pl.DataFrame) -> pl.DataFrame:
            return reports.filter(pl.col("time") == pl.col("time").max().over("mmsi")).unique("mmsi")

        def reading(manifest: Manifest) -> pl.DataFrame:
            day = manifest.latest_day
            hours = manifest.pieces("hours", Period(midnight(day), ALL_TIME.end)) if day else []
            spans = [read_pieces(self.folder, hours, lambda rows: rows.select("start", "end", "reports"))]
            received = []
            for waiting in map(inbox.read_delivery, self._waiting(manifest, ALL_TIME.start)):
                if waiting.kept.height:
                    spans.append(plausible.spans_of(waiting.kept["time"]))
                    placed = waiting.kept.drop(sources.SOURCE, strict=False).drop_nulls("lat")
                    received.append(last_of_each(placed))
            if not (hours or received):
                return NO_REPORTS.drop("trajectory_id", "track")
            now = plausible.latest_moment(joined(spans))
            recent = Period(now - within, now + timedelta(seconds=1))
            last = pl.col("mmsi").ne_missing(pl.col("mmsi").shift(-1))
            latest = read_pieces(
                self.folder,
                manifest.pieces("reports", recent),
                lambda rows: rows.filter(recent.holds()).filter(last),
            )
            latest = joined([NO_REPORTS, latest, *received])
            latest = in_order(last_of_each(latest.filter(recent.holds())).drop("trajectory_id", "track"))
            return ships.with_blanks_filled(
                latest, ships.particulars_at(read_register(self.folder, manifest), now)
            )

        return self._read_with_inbox(reading)

    def keep_days(self, days: int | None) -> None:
        """From now on keep only the latest so many days of traffic; with None, keep all."""
        if days is not None and days < 1:
            raise TrajadError(f"Reports must be kept for at least one day, not {days}.")
        if days and not self.manifest.summary.timed:
            raise TrajadError("This data has no times, so it has no old reports to delete.")

        def keep() -> None:
            change = Change(self.folder, replace(read_manifest_to_change(self.folder), keep_days=days))
            retention.count_from_latest_day(change.manifest)
            if change.delete_old_days():
                change.finish()
            self._commit(change.manifest)

        self._alone(keep)

    def take_out(self, file: str) -> str:
        """Remove the rows that only this file, or this day of a feed, gave. Returns which source it is."""

        def take() -> str:
            change = Change(self.folder, read_manifest_to_change(self.folder))
            change.take_out(source := _source_called(file, change.manifest))
            retention.move_on(change.manifest)
            change.finish()
            self._commit(change.manifest)
            return source

        self.settle()
        return self._alone(take)

    def repair(self) -> str | None:
        """Check every file, and mend what is damaged. Returns what was found, if anything was."""
        return self._alone(self._repair)

    def _repair(self) -> str | None:
        if not (manifest := repair.repaired(self.folder, self._options)):
            return None
        self._commit(manifest)
        unsound = [each.path for each in inbox.deliveries(self.folder) if not inbox.is_sound(each)]
        repair.set_aside(self.folder, unsound)
        return manifest.damage[-1]

    def _read_with_inbox(self, reading: Callable[[Manifest], Result]) -> Result:
        """Rows that were settled meanwhile may have been missed in both places."""
        revision, result = self.read(lambda manifest: (manifest.revision, reading(manifest)))
        if revision == self.manifest.revision:
            return result
        return self._alone(lambda: reading(self.manifest))

    def _waiting(self, manifest: Manifest, since: datetime) -> list[inbox.InboxFile]:
        since_s, settled = int(since.timestamp()), set(manifest.settled)
        return [
            each
            for each in inbox.deliveries(self.folder)
            if each.last_s >= since_s and each.path.name not in settled
        ]

    def _settle(self) -> Added:
        waiting = self._waiting(self.manifest, ALL_TIME.start)
        return self._add(_in_batches(waiting), [each.path.name for each in waiting])

    def _add(self, batches: Iterable[Rows], settled: Sequence[str] = ()) -> Added:
        before, change = self.manifest, Change(self.folder, read_manifest_to_change(self.folder))
        after = change.manifest
        if not after.counted_to:
            retention.count_from_latest_day(after)
        if change.add(batches):
            retention.move_on(after)
            change.delete_old_days()
            change.finish()
        if settled:
            left = [name for name in after.settled if (self.folder / inbox.INBOX / name).exists()]
            after.settled = [*left, *settled]
        if after != before:
            self._commit(after)
        days = [
            day
            for day, its in sorted(after.days.items())
            if its.pieces.get("reports")
            != (before.days[day].pieces.get("reports") if day in before.days else None)
        ]
        start, end = min(change.new_times, default=None), max(change.new_times, default=None)
        new_reports = account_of(change.arrived, before.summary, after.summary).rows_kept
        question = retention.question(after)
        return Added(new_reports, after.summary.rows_kept, after.revision, start, end, tuple(days), question)

    def _commit(self, manifest: Manifest) -> None:
        for name in FOLDERS:
            _sync_names(self.folder / name)
        manifest.write(self.folder)
        _sync_names(self.folder)

    def _tidy(self) -> None:
        """Renew the manifest's copy. Then delete what was replaced, or left by a failed or killed writer.

        Windows deletes nothing that is being read; the next change does.
        """
        with suppress(OSError, TrajadError):
            manifest, content = read_manifest(self.folder), read_checked(self.folder / MANIFEST)
            copy = self.folder / MANIFEST_COPY
            if not (copy.exists() and copy.read_bytes() == (self.folder / MANIFEST).read_bytes()):
                copy.unlink(missing_ok=True)  # rather none, on a full disk, than one of an earlier revision
                with suppress(TrajadError):
                    write_checked(copy, content)
            unwanted = {f"{name}/{path.name}" for name in FOLDERS for path in (self.folder / name).glob("*")}
            unwanted -= manifest.paths()
            for path in (*unwanted, *(f"{inbox.INBOX}/{name}" for name in manifest.settled)):
                with suppress(OSError):
                    (self.folder / path).unlink()

    def _admitted(self, rows: Rows, other_waters: bool) -> Rows:
        if not self.manifest.summary.timed:
            raise TrajadError("This data set has no times, so nothing can be added to it.")
        if not rows.summary.timed:
            raise TrajadError("These reports have no times, so they cannot be added to a data set.")
        rows = sources.labelled(rows)
        if not other_waters:
            self.read(lambda manifest: refuse_other_waters(self.folder, manifest, rows.kept))
        return rows

    def _lock(self) -> FileLock:
        """A thread may take it again while it holds it."""
        self.folder.stat()  # the lock would make the folder of a deleted data set again
        return FileLock(self.folder / "lock", is_singleton=True)

    def _alone(self, work: Callable[[], Result]) -> Result:
        """While no other writer is at work. If it meets damage, that is mended and the work done again."""
        with self._saying_why(), self._lock():
            try:
                with suppress(Damaged, FileNotFoundError):
                    return work()
                self._repair()
                return work()
            finally:
                self._tidy()

    @contextmanager
    def _saying_why(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:  # a missing piece is no fault of the disk
            raise
        except OSError as error:
            raise cannot_use(self.folder, error) from error


def hours_of_ships(store: Store, mmsis: list[str]) -> pl.DataFrame:
    """See `hours_of`. In order of track and time."""
    hours = store.read(lambda manifest: read_ships(store.folder, manifest.pieces("hours"), mmsis))
    return hours.sort("track", "start") if hours.height else hours


def _source_called(file: str, manifest: Manifest) -> str:
    if not manifest.summary.timed:
        raise TrajadError(
            "This data set has no times, so it cannot change. Import it again without that file."
        )
    given = manifest.sources()
    found = sources.called(file, list(dict.fromkeys([*given, *manifest.to_add_again])))
    if len(found) == 1:
        return found[0]
    if found:
        choices = [
            f'"{each}" ({days_text(min(given[each]), max(given[each]))})' for each in found if each in given
        ]
        raise TrajadError(f"{len(found)} files of that name were added. Name one of: {some_of(choices)}.")
    names = some_of(list(sources.labels_of(given).values())) or "no file"
    raise TrajadError(
        f'This data set has no rows that are known to be from "{file}". It has rows from: {names}.'
    )


def _in_batches(deliveries: Sequence[inbox.InboxFile]) -> Iterator[Rows]:
    """Few enough rows at a time to hold in memory."""
    rows_before = accumulate((each.rows for each in deliveries), initial=0)
    for _, batch in groupby(deliveries, lambda _: next(rows_before) // ROWS_AT_ONCE):
        summary, received = Summary(), []
        for rows in map(inbox.read_delivery, batch):
            received.append(sources.labelled(rows))  # trajad 0.2 may have left it
            summary.add(rows.summary)
            summary.files += rows.summary.files
            summary.columns |= rows.summary.columns
        kept = joined(rows.kept for rows in received)
        yield Rows(kept, joined(rows.particulars for rows in received), summary)


def _sync_names(folder: Path) -> None:
    """Make new files' names outlast a power cut. Windows does so by itself, and opens no folders."""
    with suppress(FileNotFoundError, PermissionError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
