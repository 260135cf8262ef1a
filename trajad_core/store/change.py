"""One change to a data set: new pieces are written beside the old, and listed in a manifest in memory.

Rows are kept as they were read, besides the clean reports. Whether a fix is wild, what speed it implies and
where a voyage ends all depend on the reports after it, so the days round new rows are cleaned again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

import polars as pl

from trajad_core.ais import loading
from trajad_core.ais.cleaning.reports import Cleaned
from trajad_core.ais.loading import Rows
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Reason, Summary
from trajad_core.ais.traffic import Traffic, Uncleaned
from trajad_core.ais.trajectories import UTC_TIME
from trajad_core.computing import in_threads
from trajad_core.store import retention, ships, sources
from trajad_core.store.hours import hours_of, stitched, with_ids
from trajad_core.store.manifest import Day, DayTable, Manifest
from trajad_core.store.period import ALL_TIME, DAY, Period, by_day, midnight
from trajad_core.store.pieces import (
    Piece,
    in_order,
    joined,
    key_ranges,
    read_pieces,
    read_range,
    write_pieces,
)
from trajad_core.store.sources import SOURCE

ROWS_AT_ONCE = 2_000_000  # about 0.5 GB while they are cleaned
# How many days on each side of new rows are cleaned with them. Cleaning judges a silence by the ten reports
# round it, so it looks back furthest where reports are few, and there that costs little.
LEAST_CONTEXT_DAYS, MOST_CONTEXT_DAYS, CHEAP_CONTEXT_ROWS = 2, 8, 400_000
MOST_FILES_NAMED, MOST_NOTES = 1000, 50
NO_TYPES = pl.Schema({"mmsi": pl.Categorical(), "time": UTC_TIME, "ship_type": pl.Categorical()})
CLEANED: tuple[DayTable, ...] = ("reports", "left_out", "hours")


@dataclass(frozen=True)
class DaysToClean:
    """The days that are cleaned together, and those among them that are far enough from the edge to keep."""

    cleaned: Period
    rewritten: Period


class Change:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.new_times: list[datetime] = []  # the first and the last new row of each day
        self.arrived = Summary()  # of all that it was given to add

    def fill(self, traffic: Traffic, uncleaned: Uncleaned) -> None:
        """Store traffic in an empty data set, just as it was cleaned."""
        manifest, reports = self.manifest, traffic.reports
        if traffic.timed:
            read = sources.labelled(uncleaned)
            counts = sources.rows_by_day_and_source(read.kept)
            usual = {day: source for day, source, _ in counts}
            changed, days_in_part = sources.changed_by_cleaning(read.kept, reports, usual)
            manifest.days = {day: Day(source=source) for day, source in usual.items()}
            for day in days_in_part:
                manifest.days[day].read_columns = changed.drop(SOURCE).columns
            self._write("rows", ((day, in_order(rows)) for day, rows in _by_time(changed)))
            told = dict(self._particulars_by_day(read.particulars, read.kept))
            self._write("particulars", told.items())
            for day, its in told.items():
                manifest.days[day].sources = dict.fromkeys(sources.rows_by_source(its), 0)
            for day, source, count in counts:
                manifest.days[day].sources[source] = count
        self._write_cleaned(reports, hours_of(reports), uncleaned.left_out)
        self._write_register(
            ships.merged(ships.register_of(reports), ships.register_of_lists(uncleaned.particulars))
        )
        manifest.summary = Summary.from_dict(traffic.summary.to_dict())
        manifest.summary.trajectories = reports["trajectory_id"].unique().count()
        manifest.cleaning_notes = [
            note for note in traffic.summary.notes if note not in uncleaned.summary.notes
        ]

    def add(self, batches: Iterable[Rows]) -> bool:
        """Take in the labelled rows that are not stored yet. Returns whether the reports may have changed."""
        touched = {day for rows in batches for day in self._take_in(rows)}
        for window in windows_round(self.manifest, touched):
            self._clean_again(window)
        return bool(touched)

    def _take_in(self, rows: Rows) -> set[date]:
        """Returns the days that have gained rows, and so must be cleaned again."""
        self.arrived.add(rows.summary)
        manifest, summary, touched, stored = self.manifest, self.manifest.summary, set(), 0
        arrived: dict[DayTable, dict[date, pl.DataFrame]] = {
            "rows": dict(_by_time(rows.kept)),
            "particulars": dict(self._particulars_by_day(rows.particulars, rows.kept)),
        }
        oldest = retention.oldest_day_kept(manifest)
        for table, days in arrived.items():
            for day, its in days.items():
                if day >= oldest and (more := self._merge(table, day, its)) is not None:
                    touched.add(day)
                    stored += more if table == "rows" else 0
        if manifest.to_add_again:
            manifest.to_add_again = sorted(
                set(manifest.to_add_again) - set(sources.rows_by_source(rows.kept))
            )
        too_old = sum(len(its) for day, its in arrived["rows"].items() if day < oldest)
        if touched or too_old:
            summary.add(rows.summary)
            self.count_dropped({Reason.TOO_OLD: too_old, Reason.REPEAT: len(rows.kept) - too_old - stored})
        if not touched:
            return touched

        manifest.has_grown = True
        summary.files = list(dict.fromkeys(summary.files + rows.summary.files))[-MOST_FILES_NAMED:]
        summary.columns = rows.summary.columns | summary.columns
        summary.notes = summary.notes[-MOST_NOTES:]
        if (listed := ships.register_of_lists(rows.particulars)).height:
            self._write_register(ships.merged(read_register(self.folder, self.manifest), listed))
        return touched

    def take_out(self, source: str) -> None:
        """Remove the rows that no other source gave."""
        manifest, summary = self.manifest, self.manifest.summary
        days = list(manifest.sources().get(source, ()))
        for day in days:
            its = manifest.days[day]
            tables = sources.rows_of_day(self.folder, its), sources.particulars_of_day(self.folder, its)
            self.replace_rows(day, *(in_order(sources.without(table, source)) for table in tables))
        self.clean_anew(days)
        manifest.to_add_again = [each for each in manifest.to_add_again if each != source]
        if (name := sources.name_of(source)) not in map(sources.name_of, manifest.sources()):
            summary.files = [file for file in summary.files if name not in file.split("/")]
        summary.rows_read = sum(manifest.reports_per_day.values()) + sum(summary.dropped.values())

    def replace_rows(self, day: date, rows: pl.DataFrame, particulars: pl.DataFrame) -> None:
        """Both in order of ship. The day must then be cleaned anew."""
        its = self.manifest.days[day]
        its.pieces["rows"], its.read_columns = write_pieces(rows, self.folder, f"rows/{day}"), []
        its.pieces["particulars"] = write_pieces(particulars, self.folder, f"particulars/{day}")
        its.sources = dict.fromkeys(sources.rows_by_source(particulars), 0) | sources.rows_by_source(rows)

    def clean_anew(self, days: Sequence[date]) -> None:
        """After these days have lost rows. The register begins anew too, as it only ever gains otherwise."""
        manifest, register = self.manifest, ships.REGISTER.to_frame()
        windows = windows_round(manifest, days) if manifest.summary.timed else []
        if not manifest.summary.timed:  # there are no rows to clean, only reports
            reports, left_out = (read_pieces(self.folder, manifest.pieces(table)) for table in CLEANED[:2])
            manifest.days, reports = {}, in_order(reports)
            self._write_cleaned(reports, hours_of(reports) if reports.height else reports, left_out)
        rewritten = {day for window in windows for day in manifest.days_in(window.rewritten)}
        for day, its in manifest.days.items():
            register = ships.merged(
                register, ships.register_of_lists(sources.particulars_of_day(self.folder, its))
            )
            for piece in () if day in rewritten else its.pieces.get("reports", ()):
                register = ships.merged(register, ships.register_of(read_pieces(self.folder, [piece])))
        self._write_register(register)
        for window in windows:
            self._clean_again(window)
        manifest.days = {day: its for day, its in manifest.days.items() if any(its.pieces.values())}
        manifest.summary.trajectories = self._trajectories_in(ALL_TIME)

    def delete_old_days(self) -> bool:
        """Returns whether there were any."""
        manifest, oldest = self.manifest, retention.oldest_day_kept(self.manifest)
        if not (old := [day for day in manifest.days if day < oldest]):
            return False
        up_to_oldest = Period.of_days(min(old), oldest)
        manifest.summary.trajectories -= self._trajectories_in(up_to_oldest)
        self.count_dropped({Reason.DELETED: sum(manifest.days.pop(day).count("reports") for day in old)})
        manifest.summary.trajectories += self._trajectories_in(up_to_oldest)
        listed = pl.col("first").dt.epoch() == 0
        register = read_register(self.folder, manifest).filter(listed | (pl.col("last") >= midnight(oldest)))
        self._write_register(
            register.with_columns(
                first=pl.when(listed).then("first").otherwise(pl.col("first").clip(midnight(oldest)))
            )
        )
        manifest.days_deleted = True
        return True

    def finish(self) -> None:
        """Count what is there now, as the next revision."""
        manifest = self.manifest
        manifest.revision += 1
        manifest.summary.rows_kept = sum(manifest.reports_per_day.values())
        span = manifest.span(manifest.days) if manifest.summary.timed else None
        manifest.summary.first, manifest.summary.last = (
            [f"{end:%Y-%m-%dT%H:%M:%SZ}" for end in span] if span else (None, None)
        )

    def _particulars_by_day(
        self, particulars: pl.DataFrame, rows: pl.DataFrame
    ) -> Iterator[tuple[date, pl.DataFrame]]:
        """Those without a time, or from outside the rows' period, go with the nearest day of the rows."""
        if particulars.height:
            if rows.height:
                times = particulars["time"].clip(rows["time"].min(), rows["time"].max())  # type: ignore[arg-type]
            else:
                times = particulars["time"].clip(
                    midnight(min(self.manifest.days, default=ALL_TIME.first_day))
                )
            for day, its in by_day(particulars, times):
                yield day, in_order(its)

    def _merge(self, table: DayTable, day: date, arrived: pl.DataFrame) -> int | None:
        """Add to a day's table the rows that it lacks. Returns by how many it grew; None if none is new."""
        its = self.manifest.days.setdefault(day, Day())
        was = replace(its, pieces=dict(its.pieces))
        if table == "rows":
            self._complete_rows(Period.of_days(day, day))
        stored, count = its.pieces.get(table, []), its.count(table)
        pieces, given, is_new = [], Counter[str](), False
        for keys in key_ranges(self.folder, stored, ROWS_AT_ONCE, more=arrived):
            old = sources.with_source(read_range(self.folder, stored, keys), its.source)
            old, new = sources.merged(old, arrived.filter(keys.holds("mmsi")))
            if new.height and table == "rows":
                self.new_times += new.select(pl.col("time").min(), last=pl.col("time").max()).row(0)
            is_new |= bool(new.height)
            given += sources.rows_by_source(both := pl.concat([old, new]))
            pieces += write_pieces(in_order(both), self.folder, f"{table}/{day}")
        its.pieces[table] = pieces
        its.sources = dict.fromkeys([*its.sources, *given], 0) | (given if table == "rows" else its.sources)
        if not its.sources.get(sources.REBUILT):
            its.sources.pop(sources.REBUILT, None)
        if table == "rows" and not is_new and its.sources == was.sources:  # no need to store them twice
            self.manifest.days[day] = was
        return its.count(table) - count if is_new else None

    def _complete_rows(self, period: Period) -> None:
        """Reports that are about to change can no longer stand in for the rows."""
        for day in self.manifest.days_in(period):
            if (its := self.manifest.days[day]).read_columns:
                rows = in_order(sources.rows_of_day(self.folder, its))
                its.pieces["rows"], its.read_columns = write_pieces(rows, self.folder, f"rows/{day}"), []

    def _clean_again(self, window: DaysToClean) -> None:
        self._complete_rows(window.cleaned)
        manifest, summary = self.manifest, self.manifest.summary
        rows, particulars = (manifest.pieces(table, window.cleaned) for table in ("rows", "particulars"))
        stored_hours = read_pieces(self.folder, manifest.pieces("hours", window.cleaned))
        for day in map(manifest.days.__getitem__, manifest.days_in(window.rewritten)):
            self.count_dropped({reason: -count for reason, count in day.left_out.items()})
            day.pieces = {table: pieces for table, pieces in day.pieces.items() if table not in CLEANED}
            day.first, day.last, day.left_out = None, None, {}

        registers = [read_register(self.folder, manifest)]
        known = known_before(registers[0], window.cleaned.start)
        tallies = []
        outdated: dict[str, str] = {}
        for keys in key_ranges(self.folder, rows, ROWS_AT_ONCE):
            told = joined([known, read_range(self.folder, particulars, keys)])
            cleaned = clean_stored(read_range(self.folder, rows, keys).rechunk(), told, manifest.options)
            tallies.append(loading.tally(cleaned))
            reports, hours = cleaned.reports, pl.DataFrame()
            if reports.height:
                reports, hours, its_outdated = stitched(reports, stored_hours, window.rewritten)
                outdated |= its_outdated
            if reports.height:
                registers.append(ships.register_of(reports))
            left_out = cleaned.left_out.filter(window.rewritten.holds())
            self._write_cleaned(reports, hours, left_out)
            self.count_dropped(dict(left_out["reason"].value_counts().iter_rows()))
            for reason in cleaned.summary.examples.keys() & summary.examples.keys():
                summary.examples[reason] = summary.examples[reason] or cleaned.summary.examples[reason]

        self._rename_from(window.rewritten.last_day + DAY, outdated)
        self._write_register(ships.merged(*registers))
        before = stored_hours["trajectory_id"].unique().count() if stored_hours.height else 0
        summary.trajectories += self._trajectories_in(window.cleaned) - before
        self._describe(tallies)

    def _rename_from(self, first_day: date, ids: dict[str, str]) -> None:
        """Give voyages their new ids on this day and, for as long as they go on, on the days after."""
        for day in self.manifest.days_in(Period(midnight(first_day), ALL_TIME.end)) if ids else ():
            pieces = self.manifest.days[day].pieces
            hours = read_pieces(self.folder, pieces.get("hours", []))
            if hours.is_empty() or not hours["trajectory_id"].is_in(list(ids)).any():
                return
            tables: tuple[DayTable, ...] = ("reports", "hours")
            for table in tables:
                renamed = (with_ids(read_pieces(self.folder, [piece]), ids) for piece in pieces.pop(table))
                self._write(table, ((day, rows) for rows in renamed))

    def _describe(self, tallies: Sequence[dict[str, Any]]) -> None:
        """What is said of the reports as a whole, such as that they are sparse, follows most of them."""
        manifest, summary = self.manifest, self.manifest.summary
        cleaned = sum(each["counts"].get("reports", 0) for each in tallies)
        if 2 * cleaned > sum(manifest.reports_per_day.values()):
            whole = loading.completed(Summary(), tallies)
            lasting = [note for note in summary.notes if note not in manifest.cleaning_notes]
            summary.notes, manifest.cleaning_notes = lasting + whole.notes, whole.notes
            summary.derived, summary.sparse = whole.derived, whole.sparse

    def _trajectories_in(self, period: Period) -> int:
        pieces = self.manifest.pieces("hours", period)
        ids = read_pieces(self.folder, pieces, lambda hours: hours.select("trajectory_id").unique())
        return ids["trajectory_id"].unique().count() if pieces else 0

    def count_dropped(self, counts: dict[str, int]) -> None:
        summary = self.manifest.summary
        total = Counter(summary.dropped)
        total.update({str(reason): count for reason, count in counts.items()})
        summary.dropped = dict(+total)
        summary.examples = {reason: summary.examples.get(reason, []) for reason in summary.dropped}

    def _write_cleaned(self, reports: pl.DataFrame, hours: pl.DataFrame, left_out: pl.DataFrame) -> None:
        self._write("reports", _by_time(reports))
        self._write("hours", _by_time(hours, "start"))
        self._write("left_out", _by_time(in_order(left_out)))
        if hours.height:
            ends = hours.group_by(pl.col("start").dt.date().alias("day")).agg(pl.min("start"), pl.max("end"))
            for day, start, end in ends.iter_rows():
                its, first, last = self.manifest.days[day], _text(start), _text(end)
                its.first, its.last = min(its.first or first, first), max(its.last or last, last)
        if left_out.is_empty():
            return
        for day, reason, count in left_out.group_by(pl.col("time").dt.date(), "reason").len().iter_rows():
            counts = self.manifest.days[day].left_out
            counts[reason] = counts.get(reason, 0) + count

    def _write(self, table: DayTable, days: Iterable[tuple[date, pl.DataFrame]]) -> None:
        def write(item: tuple[date, pl.DataFrame]) -> tuple[date, list[Piece]]:
            return item[0], write_pieces(item[1], self.folder, f"{table}/{item[0]}")

        for day, pieces in in_threads(write, days):
            self.manifest.days.setdefault(day, Day()).pieces.setdefault(table, []).extend(pieces)

    def _write_register(self, register: pl.DataFrame) -> None:
        self.manifest.ships = write_pieces(register, self.folder, "ships/ships")
        self.manifest.summary.ships = len(register.filter(field="mmsi"))


def read_register(folder: Path, manifest: Manifest) -> pl.DataFrame:
    return joined(
        [ships.REGISTER.to_frame(), read_pieces(folder, manifest.ships).cast({pl.Categorical: pl.String})]
    )


def windows_round(manifest: Manifest, touched: Iterable[date]) -> list[DaysToClean]:
    """One for each run of days that lie close together, oldest first."""
    runs: list[list[date]] = []
    for day in sorted(touched):
        if runs and (day - runs[-1][-1]).days <= 2 * MOST_CONTEXT_DAYS:
            runs[-1].append(day)
        else:
            runs.append([day])
    return [_window(manifest, run[0], run[-1]) for run in runs]


def _window(manifest: Manifest, first: date, last: date) -> DaysToClean:
    rows = defaultdict(int, {day: its.rows_read for day, its in manifest.days.items()})
    earliest, latest = min([first, *rows]), max([last, *rows])
    days = MOST_CONTEXT_DAYS
    while (
        days > LEAST_CONTEXT_DAYS
        and sum(rows[first - away * DAY] + rows[last + away * DAY] for away in range(1, days + 1))
        > CHEAP_CONTEXT_ROWS
    ):
        days -= 1
    start, end = first - days * DAY, last + days * DAY
    # Where the context reaches the end of the data, nothing is missing from it, so all of it is kept.
    keep_from = start if start <= earliest else first - days // 2 * DAY
    keep_to = end if end >= latest else last + days // 2 * DAY
    if manifest.days_deleted and earliest < first:  # the oldest day has lost the day before it
        keep_from = max(keep_from, earliest + DAY)
    return DaysToClean(Period.of_days(start, end), Period.of_days(keep_from, keep_to))


def clean_stored(rows: pl.DataFrame, particulars: pl.DataFrame, options: ImportOptions) -> Cleaned:
    if options.ship_types:  # a feed's ships wait for their types, which cleaning would refuse
        particulars = joined([particulars, NO_TYPES.to_frame()])
    rows, particulars = (each.drop(SOURCE, strict=False).rechunk() for each in (rows, particulars))
    return loading.clean_rows(Rows(rows, particulars, Summary()), options)


def known_before(register: pl.DataFrame, moment: datetime) -> pl.DataFrame:
    """What ships had said of themselves before this moment, as if they had all just said it again."""
    known = ships.particulars_at(register.filter(pl.col("first") < moment), moment)
    if known.is_empty():
        return pl.DataFrame()
    return known.with_columns(time=pl.lit(moment, UTC_TIME)).cast({pl.String: pl.Categorical})


def _by_time(rows: pl.DataFrame, column: str = "time") -> Iterator[tuple[date, pl.DataFrame]]:
    return by_day(rows, rows[column]) if rows.height else iter(())


def _text(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")
