"""Traffic for a search: as parts of some whole ships each, or the latest hours of a feed."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from trajad_core.ais import loading
from trajad_core.ais.loading import Rows
from trajad_core.ais.steps import changes, runs
from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import Trajectories
from trajad_core.saving import Damaged
from trajad_core.store import inbox
from trajad_core.store.change import clean_stored, known_before
from trajad_core.store.manifest import Manifest
from trajad_core.store.opening import NO_REPORTS
from trajad_core.store.period import ALL_TIME, Period
from trajad_core.store.pieces import joined, read_pieces
from trajad_core.store.store import Store
from trajad_core.store.work import ARCHIVE_ROWS, PART_ROWS
from trajad_core.words import count_text


class Part(Protocol):
    """Some ships, with all their reports of the period that is searched. It may have none."""

    def traffic(self) -> Traffic: ...


@dataclass(frozen=True, eq=False)
class InMemory:
    held: Traffic

    def traffic(self) -> Traffic:
        return self.held


@dataclass(frozen=True)
class _Stored:
    folder: Path
    period: Period | None
    mmsis: list[str] | None
    revision: int  # so that work on an earlier one is not resumed

    def traffic(self) -> Traffic:
        return Store(self.folder).open(self.period, self.mmsis)


def parts_of(traffic: Traffic, part_rows: int | None = None) -> list[Part]:
    """In order of ship. Without `part_rows`, one part unless the traffic is large."""
    reports, bad = traffic.reports, traffic.bad_fixes
    if len(reports) <= (part_rows or ARCHIVE_ROWS):
        return [InMemory(traffic)]
    ships = runs(changes(reports["mmsi"].to_physical().to_numpy()))
    cuts = ships[_groups(np.diff(ships), part_rows)].tolist()
    return [
        InMemory(
            Traffic(its, traffic.summary, bad.filter(pl.col("mmsi").is_in(its["mmsi"].unique().implode())))
        )
        for its in (reports[start:end].rechunk() for start, end in pairwise(cuts))
    ]


def parts_in(store: Store, period: Period | None, part_rows: int | None = None) -> list[Part]:
    """As `parts_of`, for a period of a data set. Nothing is thinned, and no report is read yet."""
    within = period or ALL_TIME

    def reports_of_ships(manifest: Manifest) -> pl.DataFrame:
        def counted(hours: pl.LazyFrame) -> pl.LazyFrame:
            hours = hours.filter(pl.col("end") >= within.start, pl.col("start") < within.end)
            return hours.group_by("mmsi").agg(pl.col("reports").cast(pl.Int64).sum())

        return read_pieces(store.folder, manifest.pieces("hours", within), counted)

    ships, revision = store.read(reports_of_ships), store.manifest.revision
    if ships.is_empty() or ships["reports"].sum() <= (part_rows or ARCHIVE_ROWS):
        return [_Stored(store.folder, period, None, revision)]
    ships = ships.group_by(pl.col("mmsi").cast(pl.String)).sum().sort("mmsi")
    cuts = _groups(ships["reports"].to_numpy(), part_rows).tolist()
    return [
        _Stored(store.folder, period, ships["mmsi"][start:end].to_list(), revision)
        for start, end in pairwise(cuts)
    ]


def _groups(reports: np.ndarray, part_rows: int | None) -> np.ndarray:
    """From each ship's number of reports, the offsets of groups with about equally many."""
    count = np.ceil(reports.sum() / (part_rows or PART_ROWS))
    return runs(changes((np.cumsum(reports) - reports) * count // reports.sum()))


def sample(parts: Sequence[Part], most_reports: int, seed: int = 0) -> Trajectories:
    """Whole trajectories at random, and all of them if they fit. The draw does not depend on the parts."""
    held, drawn, false_ids = list[pl.DataFrame](), pl.DataFrame(), []
    for each in parts:
        traffic = each.traffic()
        if len(parts) == 1 and traffic.reports["trajectory_id"].count() <= most_reports:
            return traffic.trajectories
        false_ids += traffic.false_trajectories()
        counts = traffic.reports["trajectory_id"].drop_nulls().value_counts()
        draws = pl.Series("draw", [_draw(seed, name) for name in counts["trajectory_id"]], pl.Float64)
        drawn = joined([drawn, counts.with_columns(draws)]).sort("draw")
        fits = pl.col("count").cast(pl.Int64).cum_sum() <= most_reports
        is_drawn = pl.col("trajectory_id").is_in(drawn.filter(fits)["trajectory_id"].implode())
        held.append(traffic.reports.filter(is_drawn))
        if each is parts[-1] or sum(map(len, held)) > 2 * most_reports:  # later ones push earlier ones out
            held = [reports.filter(is_drawn) for reports in held]
    return Trajectories.from_reports(joined(held).rechunk(), traffic.summary).with_false(false_ids)


def _draw(seed: int, trajectory_id: str) -> float:
    return float(int.from_bytes(hashlib.blake2b(f"{seed} {trajectory_id}".encode(), digest_size=6).digest()))


# Copies of one voyage under several ids are one witness, so a search sees only one of them.

MOSTLY = 0.8  # of an id's hours under way. Ships that a spoofer puts on one track share only some


@dataclass(frozen=True)
class _WithoutCopies:
    whole: Part
    copies: list[str]

    def traffic(self) -> Traffic:
        traffic, is_kept = self.whole.traffic(), ~pl.col("mmsi").is_in(self.copies)
        return replace(traffic, reports=traffic.reports.filter(is_kept), uncleaned=None)


def without_copies(parts: Sequence[Part]) -> tuple[Sequence[Part], list[str]]:
    """The parts, and a note if any id was left out of them."""
    if not parts:
        return parts, []
    if len(parts) == 1:  # which is then read only once
        parts = [InMemory(parts[0].traffic())]
    hours = pl.concat(_hours_under_way(each.traffic()) for each in parts)
    hours = hours.with_columns(own=pl.len().over("mmsi")).sort("own", "mmsi", descending=[True, False])
    repeats = hours.filter(~pl.col("digest").is_first_distinct())
    copies = sorted(set(repeats.filter(pl.len().over("mmsi") >= MOSTLY * pl.col("own"))["mmsi"]))
    if not copies:
        return parts, []
    note = (
        f"{count_text(len(copies), 'id')} only repeated the times and positions of another, so each such "
        f"voyage was judged once. The first that was left out is {copies[0]}."
    )
    return [_WithoutCopies(each, copies) for each in parts], [note]


def _hours_under_way(traffic: Traffic) -> pl.DataFrame:
    """A `digest` of the times and positions of each `mmsi` in each hour in which it sailed."""
    reports = traffic.reports if traffic.timed else traffic.reports.clear()
    hour = reports["time"].dt.epoch("s").to_numpy() // 3600
    ship = reports["mmsi"].to_physical().to_numpy()
    first = np.flatnonzero(np.diff(hour, prepend=-1) | (np.diff(ship, prepend=ship[:1]) != 0))
    last = np.append(first[1:], len(ship))[: len(first)] - 1
    ends = [reports.select("time", "lat", "lon")[at] for at in (first, (first + last) // 2, last)]
    digest = pl.DataFrame(
        {f"{name}{n}": end[name] for n, end in enumerate(ends) for name in end.columns}
    ).hash_rows()
    has_sailed = (ends[0]["lat"] - ends[2]["lat"]).abs() + (ends[0]["lon"] - ends[2]["lon"]).abs() > 0.02
    hours = pl.DataFrame({"mmsi": reports["mmsi"].gather(first).cast(pl.String), "digest": digest})
    return hours.filter(has_sailed & pl.Series(last - first >= 2))


# The latest hours of a data set that a feed is filling, cleaned without rewriting their day.


class RecentRows:
    """Holds the rows as they were read. Until the data set changes, it reads only what is newly received."""

    def __init__(self, store: Store, span: timedelta) -> None:
        self._store, self._span, self._lock = store, span, threading.Lock()
        self._revision, self._since = -1, ALL_TIME.end
        self._held: list[Rows] = []
        self._taken: set[inbox.InboxFile] = set()

    def traffic(self, period: Period, mmsis: list[str] | None = None) -> Traffic:
        """Of these ships, or all. `period` is at most the span that is held. Any thread may ask."""
        with self._lock:
            self._renew(period.end - self._span)
            held = list(self._held)
        wanted = period.holds() if mmsis is None else period.holds() & pl.col("mmsi").is_in(mmsis)
        kept = joined(each.kept.filter(wanted) for each in held if each.kept.height)
        return cleaned(self._store, kept, joined(each.particulars for each in held), period.start)

    def _renew(self, since: datetime) -> None:
        # Listed first: a delivery that comes during the reading is read again, and cleaning drops repeats.
        waiting, revision = inbox.deliveries(self._store.folder), self._store.manifest.revision
        if revision != self._revision or since < self._since:
            self._held.clear()
            self._revision = -1  # in case the reading fails
            self._since = since - self._span / 12  # one that asks for an earlier moment need not read again
            self._held.append(self._store.rows(Period(self._since, ALL_TIME.end)))
            self._revision, self._taken = revision, set(waiting)
        for delivery in waiting:
            if delivery not in self._taken:
                # One that is settled meanwhile comes with the next revision, and settling tells of damage.
                with suppress(FileNotFoundError, Damaged):
                    self._held.append(inbox.read_delivery(delivery))
                self._taken.add(delivery)


def cleaned(store: Store, kept: pl.DataFrame, particulars: pl.DataFrame, start: datetime) -> Traffic:
    """Some of a data set's rows as traffic, with the names and types that ships had given before `start`."""
    manifest = store.manifest
    summary = Summary(segmentation=manifest.summary.segmentation, sparse=manifest.summary.sparse)
    if kept.is_empty():
        return Traffic(NO_REPORTS, summary)
    result = clean_stored(
        kept, joined([known_before(store.register(), start), particulars]), manifest.options
    )
    if result.reports.is_empty():
        return Traffic(NO_REPORTS, summary)
    return Traffic(result.reports, loading.completed(summary, [loading.tally(result)]), result.bad_fixes)
