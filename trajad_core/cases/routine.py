"""The ordinary reasons for odd movement: a ship's work, its status, and the place."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from trajad_core import geo
from trajad_core.ais.speeds import UNDER_WAY_KN
from trajad_core.ais.traffic import Traffic
from trajad_core.events.rules import RULES
from trajad_core.events.rules.status import IN_TROUBLE
from trajad_core.geo import Grid, distance_nm
from trajad_core.motion.settings import Thresholds
from trajad_core.motion.tracks import Tracks
from trajad_core.waters.shore import near_shore

ODD_TRACK = "odd_track"
# The kinds that say only how a ship moved. Ordinary work explains these, but not a collision or a new name.
MOVEMENTS = (ODD_TRACK, *(kind for kind, rule in RULES.items() if rule.is_movement))
FISHING, AT_ANCHOR, WORKS = "fishing", "waiting at anchor", "survey and works"
HARBOUR_CRAFT = "harbour and patrol craft"
TENDERS = ("Tug", "Pilot", "Dredger", "Service")
BY_STATUS = {
    "Fishing": FISHING,
    "At anchor": AT_ANCHOR,
    "Restricted manoeuvrability": WORKS,
    "Moored": "berthing",
}
BY_TYPE = {
    "Fishing": FISHING,
    **dict.fromkeys(("Dredger", "Service"), WORKS),
    **dict.fromkeys(("Tug", "Pilot", "Search and rescue", "Law enforcement"), HARBOUR_CRAFT),
    "Leisure": "leisure craft",
}
BY_PLACE = {"anchorage": AT_ANCHOR, "berth": "berthing"}
CREEK_M = 350  # water this near land is a creek, a basin or a quay
ANCHORAGE_APPROACH_NM = 0.7  # ships leave the lane and turn into the wind this far outside an anchorage
ANOTHER_TIME = timedelta(hours=3)  # than the episode itself, which may begin or end with a stop

PARTICULARS = pl.Schema({"name": pl.String(), "ship_type": pl.String(), "length": pl.Float32()})
WORKING_KN = 5.5  # trawls, dredges and survey gear are towed more slowly
WORKBOAT_KN = 9.5  # and the boats that tow them are no faster than this on their way out
WORKING_SHARE = 0.2  # of its time on the move: a merchant ship is so slow only in and out of port
WORKING_S = 3600  # less is a ship that slows down or gathers way
WORKBOAT_RANGE_NM = 150  # a slow ship that goes farther is on a voyage
LONGEST_STEP_S = 1800  # a longer one is a silence
SPOTS = Grid(0.15)  # a spot and those round it are about the water in which a ship turns off its berth


class Ships(NamedTuple):
    """What the ranking needs to know of each ship."""

    particulars: pl.DataFrame  # mmsi, its latest PARTICULARS, and whether it `moves_like_a_workboat`
    statuses: pl.DataFrame  # mmsi, time, status: each change
    spots: pl.DataFrame  # mmsi, spot, first, last: when each ship first and last lay in each of the SPOTS

    @classmethod
    def of(cls, tracks: Tracks) -> Ships:
        reports = tracks.traffic.reports
        return cls(_particulars(reports), _statuses(reports), _spots(tracks))

    @classmethod
    def among(cls, traffic: Traffic, mmsis: pl.Series, settings: Thresholds) -> Ships:
        theirs = traffic.reports.filter(pl.col("mmsi").is_in(mmsis.to_list()))
        return cls.of(Tracks(replace(traffic, reports=theirs), settings))


def routines(signs: pl.DataFrame, ships: Ships, stays: pl.DataFrame) -> pl.Series:
    """The name of each sign's ordinary reason, or null. Signs come as `as_findings` prepares them."""
    lat, lon = signs["lat"].to_numpy(), signs["lon"].to_numpy()
    signs = signs.with_columns(
        status=_status_midway(signs, ships),
        place=_learnt_place(lat, lon, stays),
        inshore=near_shore(lat, lon, CREEK_M),
        by_anchorage=_learnt_place(lat, lon, stays.filter(kind="anchorage"), ANCHORAGE_APPROACH_NM),
        own_berth=_lay_there_another_time(signs, ships),
    )
    kind, ship_type, status = pl.col("kind"), pl.col("ship_type"), pl.col("status")
    by_work = pl.coalesce(
        ship_type.replace_strict(BY_TYPE, default=None),
        pl.when("moves_like_a_workboat").then(pl.lit("fishing or slow work")),
    )
    by_place = pl.coalesce(
        pl.col("place").replace_strict(BY_PLACE, default=None),
        pl.when("own_berth", "sheltered").then(pl.lit("the ship's own berth")),
        pl.when(kind == ODD_TRACK, pl.col("by_anchorage").is_not_null()).then(
            pl.lit("making for or leaving an anchorage")
        ),
        pl.when(kind == ODD_TRACK, "inshore", cue="route").then(pl.lit("a creek or quay seldom used")),
    )
    # A stop in traffic has been weighed against its place already, and to anchor there is no excuse.
    in_traffic = kind == "stopped"
    by_status = pl.when(~in_traffic | (status != "At anchor")).then(
        status.replace_strict(BY_STATUS, default=None)
    )
    reason = pl.coalesce(by_status, by_work, pl.when(~in_traffic).then(by_place))
    explainable = kind.is_in(MOVEMENTS) & ~status.is_in(IN_TROUBLE).fill_null(False)
    # Tugs and tenders lie beside other ships for a living. A fishing boat may be passing on its catch.
    tending = pl.when(
        kind == "rendezvous", pl.any_horizontal(pl.col("ship_type", "other_type").is_in(TENDERS))
    )
    return signs.select(
        pl.coalesce("routine", pl.when(explainable).then(reason), tending.then(pl.lit(HARBOUR_CRAFT)))
    ).to_series()


def _status_midway(signs: pl.DataFrame, ships: Ships) -> pl.Series:
    midway = pl.col("start") + (pl.col("end") - pl.col("start")) / 2
    asked = signs.select("mmsi", time=midway).with_row_index("row").sort("time")
    return asked.join_asof(
        ships.statuses.sort("time", maintain_order=True), on="time", by="mmsi", check_sortedness=False
    ).sort("row")["status"]


def _lay_there_another_time(signs: pl.DataFrame, ships: Ships) -> np.ndarray:
    spot = SPOTS.cells(signs["lat"].to_numpy(), signs["lon"].to_numpy())
    asked = signs.select("mmsi", "start", "end").with_row_index("row")
    around = pl.concat(
        asked.with_columns(spot=SPOTS.beside(spot, *step)) for step in product((-1, 0, 1), repeat=2)
    )
    lay = around.join(ships.spots, ["mmsi", "spot"]).filter(
        (pl.col("first") < pl.col("start") - ANOTHER_TIME) | (pl.col("last") > pl.col("end") + ANOTHER_TIME)
    )
    return np.isin(np.arange(len(signs)), lay["row"])


def _learnt_place(lat: np.ndarray, lon: np.ndarray, stays: pl.DataFrame, within_nm: float = 0) -> pl.Series:
    """The kind of learnt place at or near each position, or null."""
    areas = shapely.STRtree([shapely.Polygon(outline) for outline in stays["outline"].to_list()])
    sign, place = areas.query(shapely.points(lon, lat), "dwithin", within_nm / geo.NM_PER_DEGREE)
    first = np.full(len(lat), len(stays))
    np.minimum.at(first, sign, place)
    return stays["kind"].extend_constant(None, 1).gather(first)


def _particulars(reports: pl.DataFrame) -> pl.DataFrame:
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
    return reports.select("mmsi", "time", "status").filter(changed).cast({pl.Categorical: pl.String})


def _spots(tracks: Tracks) -> pl.DataFrame:
    lying = tracks.fixes.reports["mmsi", "time", "lat", "lon"][tracks.fixes.thinned.row[tracks.stopped]]
    return (
        lying.group_by("mmsi", spot=pl.Series(SPOTS.cells(lying["lat"].to_numpy(), lying["lon"].to_numpy())))
        .agg(first=pl.min("time"), last=pl.max("time"))
        .cast({"mmsi": pl.String})
    )
