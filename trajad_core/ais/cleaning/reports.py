"""From rows that are valid one by one to reports that make sense together.

`by_ships` sorts the rows and hands them out in parts that hold whole ships. `clean` takes one such part
and looks at nothing else, so parts can be cleaned in any order, or anywhere.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from trajad_core import ragged
from trajad_core.ais import senders
from trajad_core.ais.cleaning import clocks, segments
from trajad_core.ais.cleaning.tracks import LATE_COPY, WILD, assign_tracks, impossible
from trajad_core.ais.motion import as_if_reported
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.ais.senders import BEACON, matching
from trajad_core.ais.steps import Steps, changes, codes, runs, ship_and_time, spread
from trajad_core.ais.summary import BAD_FIXES, Reason, Summary
from trajad_core.ais.trajectories import DERIVED_COLUMNS, SHIP_COLUMNS, UTC_TIME

PART_ROWS = 200_000  # small enough for the working arrays to stay near the processor
PLACEHOLDER_SPEED_KN = 10.0
_MOST_PASSES = 5
FIX_COLUMNS = ("mmsi", "time", "lat", "lon")
_CONTENT = ("sog", "cog", "trajectory_id", "track", "heading", "status", *SHIP_COLUMNS)
REPORT_COLUMNS = (*FIX_COLUMNS, *_CONTENT, *DERIVED_COLUMNS.values())
_REPORTS_AROUND = 10  # on each side of a report: they show whether its ship gives speeds


@dataclass(frozen=True, eq=False)
class Cleaned:
    reports: pl.DataFrame
    left_out: pl.DataFrame  # FIX_COLUMNS and the `reason` of each row that was dropped here
    summary: Summary  # only what was dropped here
    derived: dict[str, int]  # how many speeds and courses came from positions
    # By ship: its `reports` with a wrong time, how many were `late`, their `shift_s`, `first` and `last`
    clocks: pl.DataFrame = field(default_factory=pl.DataFrame)

    @property
    def bad_fixes(self) -> pl.DataFrame:
        return self.left_out.filter(pl.col("reason").is_in(BAD_FIXES)).drop("reason")


class _LeftOut:
    """Counts and keeps the rows that cleaning drops."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.summary, self.clocks = Summary(), pl.DataFrame()
        self._frames = [rows.select(FIX_COLUMNS).clear().with_columns(reason=pl.lit(""))]

    def add(self, rows: pl.DataFrame, reason: Reason) -> None:
        fixes = rows.select(FIX_COLUMNS)
        self.summary.drop(reason, fixes)
        self._frames.append(fixes.with_columns(reason=pl.lit(reason.value)))

    def without(self, rows: pl.DataFrame, dropped: pl.Series, reason: Reason) -> pl.DataFrame:
        if not dropped.any():
            return rows
        self.add(rows.filter(dropped), reason)
        return rows.filter(~dropped)

    def beside(self, reports: pl.DataFrame, derived: dict[str, int]) -> Cleaned:
        return Cleaned(reports, pl.concat(self._frames), self.summary, derived, self.clocks)


def by_ships(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Parts of about PART_ROWS rows, in order of ship; within a ship, in the order read."""
    ships = rows["mmsi"].unique().sort().to_physical().to_numpy()
    rank = np.zeros(ships.max() + 1, dtype=np.min_scalar_type(len(ships)))
    rank[ships] = np.arange(len(ships))
    ship = rank[rows["mmsi"].to_physical().to_numpy()]
    order = np.argsort(ship, kind="stable").astype(np.uint32)
    ends = np.cumsum(np.bincount(ship))
    cuts = np.unique(ends[np.searchsorted(ends, np.arange(PART_ROWS, len(ship), PART_ROWS))])
    return (rows[at] for at in np.split(order, cuts) if len(at))


def clean(rows: pl.DataFrame, particulars: pl.DataFrame, options: ImportOptions) -> Cleaned:
    """One part from `by_ships`. Rows without a `time` column are taken in the order read."""
    timed = "time" in rows.columns
    rows = _in_time_order(rows) if timed else _with_placeholder_times(rows)
    rows = _with_particulars(rows, particulars)
    left_out = _LeftOut(rows)
    rows = left_out.without(rows, senders.net_buoys(rows) | senders.beacon_tests(rows), Reason.NOT_A_SHIP)
    if options.ship_types:
        wanted = rows["ship_type"].is_in(options.ship_types) | rows["mmsi"].is_in(
            matching(rows["mmsi"], BEACON)
        )
        rows = left_out.without(rows, ~wanted.fill_null(False), Reason.OTHER_TYPE)
    rows = left_out.without(rows, rows["lat"].is_null(), Reason.NO_POSITION)
    rows = rows.with_columns(track=pl.lit(0, pl.UInt8))
    if rows.is_empty():
        return left_out.beside(rows, {})

    steps = _steps(rows)
    if timed:
        rows, steps = _with_tracks(*_with_times_mended(rows, steps, left_out), left_out)
    rows, derived = _with_trajectories(rows, steps, timed, options.segmentation)
    if rows["track"].max():
        rows = rows.sort(pl.col("mmsi").rle_id(), "time", "lat", "lon")
    reports = rows.select(name for name in REPORT_COLUMNS if name in rows.columns)
    return left_out.beside(reports, derived)


def _with_times_mended(rows: pl.DataFrame, steps: Steps, left_out: _LeftOut) -> tuple[pl.DataFrame, Steps]:
    shift_ms, is_late = clocks.mended(steps)
    if not (wrong := (shift_ms != 0) | is_late).any():
        return rows, steps
    shifts = rows.select("mmsi", "time", shift_s=shift_ms / 1000, is_late=is_late).filter(wrong)
    left_out.clocks = shifts.group_by("mmsi").agg(
        pl.col("shift_s").filter(pl.col("shift_s") != 0).abs().quantile(0.5, "lower"),
        late=pl.sum("is_late"),
        reports=pl.len(),
        first=pl.min("time"),
        last=pl.max("time"),
    )
    rows = rows.with_columns(pl.col("time") + pl.Series(shift_ms * ~is_late).cast(pl.Duration("ms")))
    rows = _in_time_order(left_out.without(rows, pl.Series(is_late), Reason.LATE_COPY))
    return rows, _steps(rows)


def _with_tracks(rows: pl.DataFrame, steps: Steps, left_out: _LeftOut) -> tuple[pl.DataFrame, Steps]:
    """The rows that are no repeats and not wild, in order of ship, track and time."""
    fixes, sog_kn = rows.select(FIX_COLUMNS), rows["sog"].to_numpy() if "sog" in rows.columns else None
    kept, tracks = np.ones(rows.height, bool), np.zeros(rows.height, np.uint8)
    every, at = steps, np.arange(rows.height)  # `steps` and `at` narrow to the fixes still in question

    def drop(dropped: np.ndarray, reason: Reason) -> None:
        left_out.add(fixes[at[dropped]], reason)
        kept[at[dropped]] = False

    rules: list[tuple[Reason, Callable[[Steps], np.ndarray]]] = [
        (Reason.REPEAT, clocks.echoes),
        (Reason.REPEAT, clocks.later_in_the_minute),
        (Reason.LATE_COPY, lambda steps: clocks.held(steps, None if sog_kn is None else sog_kn[at])),
    ]
    # One wild fix can hide another, so look again at each ship that has lost one.
    for _ in range(_MOST_PASSES):
        for reason, rule in rules:
            if (dropped := rule(steps)).any():
                drop(dropped, reason)
                steps, at = steps.where(~dropped), at[~dropped]
        tracks[at] = track = assign_tracks(steps)
        # Not sooner, because of two positions at one time, one may be wild or another ship's.
        moment, repeat = np.cumsum(steps.first | (steps.seconds > 0)), np.zeros(len(track), dtype=bool)
        if moment[-1] < len(moment):
            repeat = ~pl.Series(moment * 256 + track).is_first_distinct().to_numpy() & (track >= 0)
        if not (lost := (track < 0) | repeat).any():
            break
        drop(track == WILD, Reason.WILD)
        drop(track == LATE_COPY, Reason.LATE_COPY)
        drop(repeat, Reason.REPEAT)
        ships = runs(steps.first)
        again = spread(np.logical_or.reduceat(lost, ships[:-1]), ships) & ~lost
        steps, at = steps.where(again), at[again]
        if not len(at):
            break
    if tracks[kept].any():
        rows = rows.with_columns(track=tracks).filter(kept)
        rows = rows.sort(pl.col("mmsi").rle_id(), "track", maintain_order=True)
        return rows, _steps(rows)
    return (
        (rows, every)
        if kept.all()
        else (rows.filter(kept), steps if len(at) == kept.sum() else every.where(kept))
    )


def _steps(rows: pl.DataFrame) -> Steps:
    first = changes(codes(rows["mmsi"]))
    if "track" in rows.columns:
        first |= changes(rows["track"].to_numpy())
    return Steps(first, codes(rows["time"]), rows["lat"].to_numpy(), rows["lon"].to_numpy())


def _new_passage(rows: pl.DataFrame) -> np.ndarray:
    if "trajectory_id" not in rows.columns:
        return np.zeros(rows.height, dtype=bool)
    return changes(codes(rows["trajectory_id"]))


def _in_time_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows of one ship and time are ordered by content, fullest first, so file order never matters."""
    first, time_ms = changes(codes(rows["mmsi"])), codes(rows["time"])
    if np.any((np.diff(time_ms) < 0) & ~first[1:]):
        order = np.lexsort((time_ms, np.cumsum(first)))
        rows, time_ms = rows[order], time_ms[order]
    again = np.flatnonzero(~(first | changes(time_ms)))
    if not len(again):
        return rows
    # Most are exact copies, whose order does not matter.
    content = [name for name in _CONTENT if name in rows.columns]
    cells = rows.select(pl.col("lat", "lon", *content).to_physical())
    differs = reduce(or_, (column[1:].ne_missing(column[:-1]) for column in cells)).to_numpy()
    moment = np.cumsum(first | changes(time_ms))
    in_doubt = np.zeros(moment[-1] + 1, bool)
    in_doubt[moment[again[differs[again - 1]]]] = True
    tied, order = np.flatnonzero(in_doubt[moment]), np.arange(rows.height, dtype=np.uint32)
    if not len(tied):
        return rows
    blanks = pl.sum_horizontal(pl.col("lat", *content).is_null())
    by_content = pl.arg_sort_by(pl.Series("moment", moment[tied]), "lat", "lon", blanks, *content)
    order[tied] = tied[rows[tied].select(by_content).to_series().to_numpy()]
    return rows[order]


def _with_placeholder_times(rows: pl.DataFrame) -> pl.DataFrame:
    """Times from 1970 at a steady speed, so that what works on trajectories sees each line's shape."""
    if "trajectory_id" in rows.columns:
        begins = pl.col("row").min().over("mmsi", "trajectory_id")
        rows = rows.with_row_index("row").sort(pl.col("mmsi").rle_id(), begins, "row").drop("row")
    steps = _steps(rows.with_columns(time=0))
    clock_ms = np.cumsum(np.maximum(np.rint(steps.nm / PLACEHOLDER_SPEED_KN * 3.6e6), 1000).astype(np.int64))
    ships = runs(steps.first)
    return rows.with_columns(time=pl.Series(clock_ms - spread(clock_ms[ships[:-1]], ships)).cast(UTC_TIME))


def _with_particulars(rows: pl.DataFrame, particulars: pl.DataFrame) -> pl.DataFrame:
    """Name, type and the like come in other messages than positions: give each report the latest known."""
    ships = runs(changes(codes(rows["mmsi"])))
    rows = rows.with_columns(
        _filled(rows.select(name for name in SHIP_COLUMNS if name in rows.columns), ships)
    )
    lacking = [
        name
        for name in SHIP_COLUMNS
        if name in particulars.columns and (name not in rows.columns or rows[name].has_nulls())
    ]
    if not lacking:
        return rows
    numbers = rows.select("mmsi")[ships[:-1]].with_row_index("ship")
    told = particulars.join(numbers, on="mmsi").sort("ship", "time", *lacking)
    told_ship = codes(told["ship"])
    known = told.select(lacking)
    known = known.with_columns(_filled(known, runs(changes(told_ship))))
    # The last message before each report.
    heard = ship_and_time(ragged.owners(ships), rows["time"])
    at = np.searchsorted(ship_and_time(told_ship, told["time"]), heard, "right") - 1
    own = np.searchsorted(told_ship, np.arange(len(ships)))
    at = np.where(spread(np.diff(own) > 0, ships), np.maximum(at, spread(own[:-1], ships)), told.height)
    latest = pl.concat([known, known.clear(1)], rechunk=True)[at]
    return rows.with_columns(
        rows[cells.name].fill_null(cells) if cells.name in rows else cells for cells in latest
    )


def _filled(columns: pl.DataFrame, ships: np.ndarray) -> Iterator[pl.Series]:
    """The columns with blanks. Each blank takes its ship's value before it, or else the first after it."""
    given = at = pl.Series(dtype=pl.Boolean)
    for cells in columns:
        if not 0 < cells.null_count() < len(cells):
            continue
        if not cells.is_not_null().equals(given):  # most are blank in the same rows
            given = cells.is_not_null()
            before = np.append(np.int32(0), np.cumsum(given.to_numpy(), dtype=np.int32))
            own = before[ships]  # where each ship's values begin among all that are given
            places = np.maximum(before[1:] - 1, spread(own[:-1], ships))
            places[spread(np.diff(own) == 0, ships)] = own[-1]
            at = pl.Series(places.astype(np.uint32))
        yield cells.drop_nulls().extend_constant(None, 1).rechunk().gather(at)


def _with_trajectories(
    rows: pl.DataFrame, steps: Steps, timed: bool, settings: Segmentation
) -> tuple[pl.DataFrame, dict[str, int]]:
    """Fill in missing speeds and courses, and replace the file's trajectory ids with ours."""
    broken, new_passage = steps.first, _new_passage(rows)
    if timed:
        gap = steps.seconds > segments.gap_limit_s(steps.seconds, steps.first, settings)
        broken = broken | gap | impossible(steps.sure_nm, steps.seconds)
    legs = runs(broken | new_passage)
    motion, missing = _motion(rows, steps, legs)

    if timed:
        offsets, chosen = segments.split(steps, motion["sog"], broken, new_passage, settings)
    else:
        moves = np.logical_or.reduceat(motion["sog"] > settings.min_speed_kn, legs[:-1])
        offsets, chosen = legs, moves & (steps.extent_nm(legs) > 0)

    start = pl.col("time").dt.strftime("%Y%m%dT%H%M%S") if timed else pl.col("time").cum_count().over("mmsi")
    name = pl.format("{}-{}", "mmsi", start)
    starts = rows.select("mmsi", "time")[offsets[:-1][chosen]].select(name=name)
    twin = pl.col("name").cum_count().over("name")  # two ships on one MMSI can set out in the same second
    names = starts.select(pl.when(twin > 1).then(pl.format("{}-{}", "name", twin)).otherwise("name"))
    number = pl.Series(np.cumsum(chosen) - 1).set(pl.Series(~chosen), None)
    ids = (
        names.to_series().cast(pl.Categorical).gather(number).gather(spread(np.arange(len(chosen)), offsets))
    )
    filled = (pl.Series(name, values, nan_to_null=True) for name, values in motion.items())
    derived = {DERIVED_COLUMNS[name]: _mostly(blank, steps.first) for name, blank in missing.items()}
    counts = {name: int(blank.sum()) for name, blank in missing.items()}
    return rows.with_columns(*filled, trajectory_id=ids, **derived), counts


def _mostly(marked: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Whether most of its track's reports around each are marked.

    Not most of the whole track: another day's file must not change what is said of this day.
    """
    if marked.all() or not marked.any():
        return marked
    tracks, at = runs(first), np.arange(len(marked))
    start = np.maximum(at - _REPORTS_AROUND, spread(tracks[:-1], tracks))
    end = np.minimum(at + _REPORTS_AROUND + 1, spread(tracks[1:], tracks))
    marked_before = np.append(0, np.cumsum(marked))
    return 2 * (marked_before[end] - marked_before[start]) > end - start


def _motion(
    rows: pl.DataFrame, steps: Steps, legs: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Speeds and courses, and which of them had to be derived from positions."""
    motion = {
        name: rows[name].to_numpy(writable=True)
        if name in rows.columns
        else np.full(rows.height, np.nan, "f4")
        for name in ("sog", "cog")
    }
    # Some exports write 0 for "not known": a ship that covers miles without ever showing speed.
    stuck = np.fmax.reduceat(motion["sog"], legs[:-1]) == 0
    if stuck.any():
        moves = np.add.reduceat(steps.nm > 0, legs[:-1], dtype=np.int64)
        stuck &= (steps.extent_nm(legs) > 2) & (moves >= np.maximum(np.diff(legs) / 2, 5))
        motion["sog"][spread(stuck, legs)] = np.nan
        motion["cog"][spread(stuck & (np.fmax.reduceat(motion["cog"], legs[:-1]) == 0), legs)] = np.nan

    missing = {name: np.isnan(values) for name, values in motion.items()}
    if any(blank.any() for blank in missing.values()):
        for name, values in zip(motion, as_if_reported(steps, legs), strict=True):
            motion[name][missing[name]] = values[missing[name]]
    return motion, missing
