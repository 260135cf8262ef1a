"""What the ranking needs to know of each ship. It takes a pass over all reports, so it is kept."""

from __future__ import annotations

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from trajad_core.ais.stops import STEERAGE_KN
from trajad_core.ais.traffic import Traffic

PARTICULARS = pl.Schema({"name": pl.String(), "ship_type": pl.String(), "length": pl.Float32()})
WORKING_KN = 5.5  # trawls, dredges and survey gear are towed more slowly
WORKBOAT_KN = 10.5  # and the boats that tow them are no faster than this on their way out
WORKING_SHARE = 0.3  # of its time on the move: a merchant ship is so slow only in and out of port
WORKING_S = 3600
LONGEST_STEP_S = 1800  # a longer one is a silence

_known: WeakKeyDictionary[Traffic, Ships] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Ships:
    # One row for each MMSI: its latest PARTICULARS, and whether it `moves_like_a_workboat`.
    table: pl.DataFrame
    statuses: pl.DataFrame  # mmsi, time, status: each change, in order of time

    @classmethod
    def of(cls, traffic: Traffic) -> Ships:
        if traffic not in _known:
            _known[traffic] = cls(_table(traffic.reports), _statuses(traffic.reports))
        return _known[traffic]


def _table(reports: pl.DataFrame) -> pl.DataFrame:
    ship = reports["mmsi"].to_physical().rle_id().to_numpy()
    last = np.flatnonzero(np.diff(ship, append=-1))
    given = [name for name in PARTICULARS if name in reports.columns]
    latest = reports.select("mmsi", *given)[last].cast({pl.Categorical: pl.String})

    knots = reports["sog"].to_numpy()
    step_s = np.diff(reports["time"].dt.epoch("s").to_numpy(), append=0)
    step_s[last] = 0
    moving = np.flatnonzero((knots > STEERAGE_KN) & (step_s <= LONGEST_STEP_S))
    moving_s, working_s, fast_s = (
        np.bincount(ship[at], step_s[at], len(last))
        for at in (moving, moving[knots[moving] < WORKING_KN], moving[knots[moving] > WORKBOAT_KN])
    )
    works = (working_s >= np.maximum(WORKING_S, WORKING_SHARE * moving_s)) & (fast_s < working_s / 10)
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
