"""A data set's folder.

Pieces never change, and the manifest lists those that count. A writer holds a lock, writes new pieces,
replaces the manifest, and only then deletes the pieces that it no longer lists. So a reader, or the program
after a kill, finds the data set as it was before a change or as it is after, and never in between.
"""

import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TypeVar

import polars as pl
from filelock import FileLock

from trajad_core.ais import plausible
from trajad_core.ais.loading import Rows
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.ais.summary import Reason, Summary
from trajad_core.ais.traffic import Frame, Traffic, Uncleaned
from trajad_core.errors import TrajadError
from trajad_core.store import inbox, released, ships
from trajad_core.store.as_read import rows_of_day
from trajad_core.store.change import ROWS_AT_ONCE, Change, read_register, windows_round
from trajad_core.store.checksums import Damaged
from trajad_core.store.manifest import (
    FOLDERS,
    MANIFEST,
    Manifest,
    read_manifest,
    read_manifest_to_change,
)
from trajad_core.store.opening import NO_REPORTS, open_traffic, thinned
from trajad_core.store.period import ALL_TIME, Period, midnight
from trajad_core.store.pieces import in_order, joined, read_pieces

# Settling waits until it would take about a tenth of the time, so that a feed has the rest.
SOONEST_SETTLING_S, SETTLED_ROWS_PER_S = 10, 100_000
DELIVERIES_AT_ONCE = 32
Result = TypeVar("Result")


@dataclass(frozen=True)
class Added:
    new_reports: int
    reports: int  # in the data set now
    revision: int
    start: datetime | None = None  # the first and the last new row
    end: datetime | None = None
    days: tuple[date, ...] = ()  # whose reports or trajectories are not as they were


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self, options: ImportOptions, traffic: Traffic | None = None) -> None:
        """Begin a data set in an existing folder. Later rows are cleaned and split with the same options."""
        uncleaned = traffic and _uncleaned(traffic, options)
        given = (uncleaned.options if uncleaned else options).to_dict()
        change = Change(self.folder, Manifest({name: given[name] for name in ("segmentation", "ship_types")}))
        with self._saying_why():
            if traffic and uncleaned and traffic.reports.height:
                change.fill(traffic, uncleaned)
                change.finish()
            change.manifest.summary.segmentation = given["segmentation"]
            self._commit(change.manifest)

    def migrate(self, options: ImportOptions) -> None:
        """Rewrite a data set of format 1, which was imported with these options. Others are left alone."""
        if (self.folder / released.FILES[0]).exists():
            with self._lock():
                if not (self.folder / MANIFEST).exists():
                    self.create(options, released.read_format_1(self.folder))
                for name in reversed(released.FILES):
                    (self.folder / name).unlink(missing_ok=True)

    @property
    def manifest(self) -> Manifest:
        return read_manifest(self.folder)

    def read(self, reading: Callable[[Manifest], Result]) -> Result:
        """Run a function that reads pieces on one revision, whatever is appended meanwhile."""
        try:
            return reading(self.manifest)
        except FileNotFoundError:  # a writer has deleted a piece that it replaced
            with self._lock():
                return reading(self.manifest)

    def open(
        self,
        period: Period | None = None,
        mmsis: Collection[str] | None = None,
        most_reports: int | None = None,
        every_s: int | None = None,
    ) -> Traffic:
        """The reports of a period, of these ships or all. Voyages are cut at its ends, and keep their ids.

        Each ship's reports are thinned to one `every_s`, and further to stay within `most_reports`, down to
        one in ten minutes.
        """
        return self.read(
            lambda manifest: open_traffic(self.folder, manifest, period, mmsis, most_reports, every_s)
        )

    def register(self) -> pl.DataFrame:
        """See `ships.REGISTER`."""
        return self.read(lambda manifest: read_register(self.folder, manifest))

    def files(self, period: Period | None = None) -> list[Path]:
        """The Parquet files with these days' reports, for Polars or DuckDB. An append may replace some."""
        return [self.folder / piece.path for piece in self.manifest.pieces("reports", period or ALL_TIME)]

    def append(self, new: Traffic | Rows) -> Added:
        """Add what is not stored yet. When this returns, it is on disk and in the next `open`."""
        if isinstance(new, Traffic):
            uncleaned = _uncleaned(new, self.manifest.options)
            new = Rows(uncleaned.kept, uncleaned.particulars, uncleaned.summary)
        self._check_times(new)
        with self._changing():
            return self._add(new)

    def receive(self, rows: Rows) -> None:
        """Put rows safely on disk at once, to be added by `settle`. Never waits for another writer."""
        self._check_times(rows)
        if rows.summary.rows_read or rows.kept.height or rows.particulars.height:
            with self._saying_why():
                inbox.deliver(self.folder, rows)

    def settle(self) -> Added:
        """Add all that has been received so far."""
        manifest = self.manifest
        added = Added(0, manifest.summary.rows_kept, manifest.revision)
        waiting = inbox.deliveries(self.folder)
        while waiting:
            count, rows = 0, 0
            while count < len(waiting) and rows < ROWS_AT_ONCE:
                count, rows = count + 1, rows + waiting[count].rows
            with self._changing():
                added = _together(added, self._settle(waiting[:count]))
            waiting = waiting[count:]
        return added

    def settle_due(self) -> bool:
        if not (waiting := inbox.deliveries(self.folder)):
            return False
        manifest = self.manifest
        windows = windows_round(manifest, [datetime.fromtimestamp(waiting[-1].last_s, UTC).date()])
        rows = sum(manifest.days[day].rows_read for day in manifest.days_in(windows[0].cleaned))
        return time.time() - waiting[0].received_s > max(SOONEST_SETTLING_S, rows / SETTLED_ROWS_PER_S)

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
            return Rows(rows.rechunk(), particulars.rechunk(), Summary(rows_read=len(rows)))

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
                    received.append(last_of_each(waiting.kept))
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
        """From now on keep only the latest so many days that have reports; with None, keep all."""
        if days is not None and days < 1:
            raise TrajadError(f"Reports must be kept for at least one day, not {days}.")
        if days and not self.manifest.summary.timed:
            raise TrajadError("This data has no times, so it has no old reports to delete.")
        with self._changing():
            change = Change(self.folder, replace(read_manifest_to_change(self.folder), keep_days=days))
            if change.delete_old_days():
                change.finish()
            self._commit(change.manifest)

    def _read_with_inbox(self, reading: Callable[[Manifest], Result]) -> Result:
        """Rows that were settled meanwhile may have been missed in both places."""
        revision, result = self.read(lambda manifest: (manifest.revision, reading(manifest)))
        if revision == self.manifest.revision:
            return result
        with self._lock():
            return reading(self.manifest)

    def _waiting(self, manifest: Manifest, since: datetime) -> list[inbox.InboxFile]:
        since_s, settled = int(since.timestamp()), set(manifest.settled)
        return [
            each
            for each in inbox.deliveries(self.folder)
            if each.last_s >= since_s and each.path.name not in settled
        ]

    def _settle(self, deliveries: Sequence[inbox.InboxFile]) -> Added:
        summary, received, damaged = Summary(), [], []
        settled = set(self.manifest.settled)
        for delivery in deliveries:
            try:
                if delivery.path.name not in settled:
                    received.append(inbox.read_delivery(delivery))
            except FileNotFoundError:  # another program has settled it
                continue
            except Damaged:
                damaged.append(delivery.path)
        for rows in received:
            summary.add(rows.summary)
            summary.files += rows.summary.files
            summary.columns |= rows.summary.columns
        for path in damaged:  # out of the way, so that the rows after it are not held up for ever
            path.rename(path.with_suffix(".damaged"))
        kept, particulars = (
            joined(rows.kept for rows in received),
            joined(rows.particulars for rows in received),
        )
        added = self._add(Rows(kept, particulars, summary), [each.path.name for each in deliveries])
        for delivery in deliveries:
            delivery.path.unlink(missing_ok=True)
        if damaged:
            raise Damaged(damaged[0].with_suffix(".damaged"))
        return added

    def _add(self, rows: Rows, settled: Sequence[str] = ()) -> Added:
        before, change = self.manifest, Change(self.folder, read_manifest_to_change(self.folder))
        after = change.manifest
        if not change.add(rows):
            return Added(0, before.summary.rows_kept, before.revision)
        new_reports = max(sum(after.reports_per_day.values()) - before.summary.rows_kept, 0)
        change.delete_old_days()
        change.finish()
        after.settled = list(settled) or after.settled
        self._commit(after)
        days = [
            day
            for day, its in sorted(after.days.items())
            if its.pieces.get("reports")
            != (before.days[day].pieces.get("reports") if day in before.days else None)
        ]
        start, end = min(change.new_times, default=None), max(change.new_times, default=None)
        return Added(new_reports, after.summary.rows_kept, after.revision, start, end, tuple(days))

    def _commit(self, manifest: Manifest) -> None:
        for name in FOLDERS:
            _sync_names(self.folder / name)
        manifest.write(self.folder)
        _sync_names(self.folder)

    def _delete_unlisted(self) -> None:
        """Pieces that were replaced, or that a failed or killed writer left."""
        listed = self.manifest.paths()
        for name in FOLDERS:
            with suppress(FileNotFoundError), os.scandir(self.folder / name) as files:
                for file in files:
                    if f"{name}/{file.name}" not in listed:
                        with suppress(OSError):  # Windows will not while it is read; the next change does
                            Path(file).unlink()

    def _check_times(self, rows: Rows) -> None:
        if not self.manifest.summary.timed:
            raise TrajadError("This data set has no times, so nothing can be added to it.")
        if not rows.summary.timed:
            raise TrajadError("These reports have no times, so they cannot be added to a data set.")

    def _lock(self) -> FileLock:
        self.folder.stat()  # the lock would make the folder of a deleted data set again
        return FileLock(self.folder / "lock")

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock(), self._saying_why():
            try:
                yield
            finally:
                self._delete_unlisted()

    @contextmanager
    def _saying_why(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:  # a missing piece is no fault of the disk
            raise
        except OSError as error:
            raise TrajadError(
                f'Saving in "{self.folder}" failed: {error}. '
                "Check that its disk has room and may be written to."
            ) from error


def _uncleaned(traffic: Traffic, options: ImportOptions) -> Uncleaned:
    """Where the rows as read are not known, the reports and wild fixes stand in for them."""
    known = traffic.uncleaned
    if known and len(known.kept) == len(traffic.reports) + len(known.left_out):  # not filtered since
        return known
    summary = traffic.summary
    own = ["track", *summary.derived, *([] if "trajectory_id" in summary.columns else ["trajectory_id"])]
    kept = joined([traffic.reports.drop(own, strict=False), traffic.wild_fixes])
    read = Summary(rows_read=len(kept), timed=summary.timed, files=summary.files, columns=summary.columns)
    if summary.segmentation:
        options = replace(options, segmentation=Segmentation.from_dict(summary.segmentation))
    left_out = traffic.wild_fixes.with_columns(reason=pl.lit(str(Reason.WILD)))
    return Uncleaned(kept, pl.DataFrame(), read, options, left_out)


def _together(earlier: Added, later: Added) -> Added:
    times = [time for each in (earlier, later) for time in (each.start, each.end) if time]
    return replace(
        later,
        new_reports=earlier.new_reports + later.new_reports,
        start=min(times, default=None),
        end=max(times, default=None),
        days=tuple(sorted({*earlier.days, *later.days})),
    )


def _sync_names(folder: Path) -> None:
    """Make new files' names outlast a power cut. Windows does so by itself, and opens no folders."""
    with suppress(FileNotFoundError, PermissionError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
