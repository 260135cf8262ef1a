"""What the ranking needs to know of each ship. It takes a pass over all reports, so it is kept."""

from __future__ import annotations

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from trajad_core.ais.speeds import STOPPED_KN, UNDER_WAY_KN
from trajad_core.ais.steps import changes
from trajad_core.ais.traffic import Traffic
from trajad_core.geo import Grid, distance_nm

PARTICULARS = pl.Schema({"name": pl.String(), "ship_type": pl.String(), "length": pl.Float32()})
WORKING_KN = 5.5  # trawls, dredges and survey gear are towed more slowly
WORKBOAT_KN = 9.5  # and the boats that tow them are no faster than this on their way out
WORKING_SHARE = 0.2  # of its time on the move: a merchant ship is so slow only in and out of port
WORKING_S = 3600  # less is a ship that slows down or gathers way
WORKBOAT_RANGE_NM = 150  # a slow ship that goes farther is on a voyage
LONGEST_STEP_S = 1800  # a longer one is a silence
SPOTS = Grid(0.15)  # a spot and those round it are about the water in which a ship turns off its berth
SPOT_EVERY_S = 300

_known: WeakKeyDictionary[Traffic, Ships] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Ships:
    # One row for each MMSI: its latest PARTICULARS, and whether it `moves_like_a_workboat`.
    table: pl.DataFrame
    statuses: pl.DataFrame  # mmsi, time, status: each change, in order of time
    spots: pl.DataFrame  # mmsi, spot, first, last: when each ship first and last lay in each of the SPOTS

    @classmethod
    def of(cls, traffic: Traffic) -> Ships:
        if traffic not in _known:
            _known[traffic] = cls(
                _table(traffic.reports), _statuses(traffic.reports), _spots(traffic.reports)
            )
        return _known[traffic]


def _table(reports: pl.DataFrame) -> pl.DataFrame:
    ship = reports["mmsi"].to_physical().rle_id().to_numpy()
    last = np.flatnonzero(np.diff(ship, append=-1))
    given = [name for name in PARTICULARS if name in reports.columns]
    latest = reports.select("mmsi", *given)[last].cast({pl.Categorical: pl.String})

    knots = reports["sog"].to_numpy()
    step_s = np.diff(reports["time"].dt.epoch("s").to_numpy(), append=0)
    step_s[last] = 0
    moving = np.flatnonzero((knots > UNDER_WAY_KN) & (step_s <= LONGEST_STEP_S))
    moving_s, working_s, fast_s = (
        np.bincount(ship[at], step_s[at], len(last))
        for at in (moving, moving[knots[moving] < WORKING_KN], moving[knots[moving] > WORKBOAT_KN])
    )
    works = (working_s >= np.maximum(WORKING_S, WORKING_SHARE * moving_s)) & (fast_s < working_s / 10)
    first = np.append(0, last[:-1] + 1)
    corners = (
        pick.reduceat(reports[axis].to_numpy(), first)
        for pick in (np.minimum, np.maximum)
        for axis in ("lat", "lon")
    )
    works &= distance_nm(*corners) < WORKBOAT_RANGE_NM
    return pl.concat([PARTICULARS.to_frame(), latest], how="diagonal_relaxed").with_columns(
        moves_like_a_workboat=(pl.col("ship_type").fill_null("Other") == "Other") & pl.Series(works)
    )


def _statuses(reports: pl.DataFrame) -> pl.DataFrame:
    if "status" not in reports.columns:
        reports = reports.clear().with_columns(status=pl.lit(None, pl.Categorical))
    mmsi, status = pl.col("mmsi").to_physical(), pl.col("status").to_physical()
    changed = mmsi.ne_missing(mmsi.shift()) | status.ne_missing(status.shift())
    return (
        reports.select("mmsi", "time", "status")
        .filter(changed)
        .cast({pl.Categorical: pl.String})
        .sort("time")
    )


def _spots(reports: pl.DataFrame) -> pl.DataFrame:
    sampled = changes(reports["time"].dt.epoch("s").to_numpy() // SPOT_EVERY_S)
    lying = reports.select("mmsi", "time", "lat", "lon").filter(
        sampled & (reports["sog"].to_numpy() < STOPPED_KN)
    )
    return (
        lying.group_by("mmsi", spot=pl.Series(SPOTS.cells(lying["lat"].to_numpy(), lying["lon"].to_numpy())))
        .agg(first=pl.min("time"), last=pl.max("time"))
        .cast({"mmsi": pl.String})
    )
