"""The ordinary reasons for odd movement: a ship's work, its status, and the place."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.trajectories import as_times
from trajad_core.events.log import figure
from trajad_core.events.rules import RULES
from trajad_core.events.rules.shared_mmsi import UNSET_IS_ROUTINE
from trajad_core.events.rules.status import IN_TROUBLE
from trajad_core.events.rules.zone import IN_LANE
from trajad_core.geo import distance_nm
from trajad_core.motion.tracks import Tracks
from trajad_core.waters import Waters
from trajad_core.yardsticks import NEARBY_NM

ODD_TRACK = "odd_track"
# The kinds that say only how a ship moved. Ordinary work explains these, but not a collision or a new name.
MOVEMENTS = (ODD_TRACK, *(kind for kind, rule in RULES.items() if rule.is_movement))
OF_ZONES = ("zone", "wrong_way")
FISHING, AT_ANCHOR, WORKS = "fishing", "waiting at anchor", "survey and works"
HARBOUR_CRAFT, IN_PORT = "harbour and patrol craft", "in port"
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


class Ships(NamedTuple):
    """What the ranking needs to know of each ship."""

    particulars: pl.DataFrame  # see `particulars_of`
    statuses: pl.DataFrame  # mmsi, time, status: each change
    waits: pl.DataFrame  # mmsi, since, until, and the last lat, lon: each time that it lay stopped or adrift

    @classmethod
    def of(cls, tracks: Tracks) -> Ships:
        return cls(tracks.particulars, _statuses(tracks.traffic.reports), _waits(tracks))


def routines(signs: pl.DataFrame, ships: Ships, waters: Waters) -> pl.Series:
    """The name of each sign's ordinary reason, or null. Signs come as `as_findings` prepares them."""
    lat, lon = signs["lat"].to_numpy(), signs["lon"].to_numpy()
    signs = signs.with_columns(
        status=_status_midway(signs, ships), place=_learnt_place(lat, lon, waters.stays.outlines)
    )
    kind, ship_type, status = pl.col("kind"), pl.col("ship_type"), pl.col("status")
    by_work = pl.coalesce(
        ship_type.replace_strict(BY_TYPE, default=None),
        pl.when("works_slowly").then(pl.lit("fishing or slow work")),
    )
    by_place = pl.col("place").replace_strict(BY_PLACE, default=None)
    # A stop in traffic has been weighed against its place already, and to anchor there is no excuse.
    in_traffic = kind == "stopped"
    by_status = pl.when(~in_traffic | (status != "At anchor")).then(
        status.replace_strict(BY_STATUS, default=None)
    )
    # A wait is no reason to turn back, or to have been slow for hours.
    of_the_voyage = kind.is_in(("turned_back", "dragging"))
    by_status = pl.when(~of_the_voyage | (status != "At anchor")).then(by_status)
    reason = pl.coalesce(by_status, by_work, pl.when(~in_traffic, ~of_the_voyage).then(by_place))
    explainable = kind.is_in(MOVEMENTS) & ~status.is_in(IN_TROUBLE).fill_null(False)
    # Tugs and tenders lie beside other ships for a living. A fishing boat may be passing on its catch.
    tending = pl.when(
        kind == "rendezvous", pl.any_horizontal(pl.col("ship_type", "other_type").is_in(TENDERS))
    )
    # On an MMSI that many ships send, a silence may lie between one ship and the next.
    unset = pl.when(kind.is_in(("gap", "bad_position"))).then(UNSET_IS_ROUTINE)
    # On the chart, an anchorage excuses a wait whatever traffic passes, and a port all but a blocked channel.
    anchorage, port = (_stays_in(signs, ships, waters, role) for role in ("anchorage", "port"))
    halts = (pl.col("measure") == IN_LANE) | (kind == "sudden_stop")
    blocks = in_traffic & (figure("in_channel") == 1)
    meets = (kind == "rendezvous") & ~(anchorage & (pl.col("measure") == "transfer"))
    by_chart = (
        pl.when(anchorage, explainable & ~of_the_voyage | halts)
        .then(pl.lit(AT_ANCHOR))
        .when(port, explainable & ~blocks.fill_null(False) | halts | meets)
        .then(pl.lit(IN_PORT))
    )
    routine = pl.coalesce(
        "routine", unset, pl.when(explainable).then(reason), tending.then(pl.lit(HARBOUR_CRAFT)), by_chart
    )
    return signs.select(pl.when(~pl.col("is_grave")).then(routine)).to_series()


def _stays_in(signs: pl.DataFrame, ships: Ships, waters: Waters, role: str) -> pl.Expr:
    """Whether each sign begins in a zone of this role, and its ship did not then drift out of it."""
    if not waters.zones_of(role):
        return pl.lit(False)
    waits = ships.waits.select("mmsi", "lat", "lon", waits_until="until").unique(["mmsi", "waits_until"])
    ends = signs.join(waits, ["mmsi", "waits_until"], "left", suffix="_after", maintain_order="left")
    start = ends["lat"].to_numpy(), ends["lon"].to_numpy()
    end = [ends[f"{axis}_after"].fill_null(ends[axis]).to_numpy() for axis in ("lat", "lon")]
    begins, stays = (waters.zones_at(lat, lon, role).is_not_null().to_numpy() for lat, lon in (start, end))
    return pl.lit(pl.Series(begins & (stays | (distance_nm(*start, *end) <= NEARBY_NM))))


def waits_until(signs: pl.DataFrame, ships: Ships) -> pl.Series:
    """For signs of how a ship moved or lay, the end of the last wait that each overlaps."""
    asked = signs.select("mmsi", "kind", "start", "end").with_row_index("row").sort("end")
    latest = asked.join_asof(
        ships.waits.sort("since"), left_on="end", right_on="since", by="mmsi", check_sortedness=False
    ).sort("row")
    is_about_it = pl.col("kind").is_in((*MOVEMENTS, "status", "sudden_stop"))
    return latest.select(pl.when(is_about_it, pl.col("until") >= pl.col("start")).then("until")).to_series()


def _status_midway(signs: pl.DataFrame, ships: Ships) -> pl.Series:
    midway = pl.col("start") + (pl.col("end") - pl.col("start")) / 2
    asked = signs.select("mmsi", time=midway).with_row_index("row").sort("time")
    return asked.join_asof(
        ships.statuses.sort("time", maintain_order=True), on="time", by="mmsi", check_sortedness=False
    ).sort("row")["status"]


def _learnt_place(lat: np.ndarray, lon: np.ndarray, stays: pl.DataFrame) -> pl.Series:
    """The kind of learnt place at each position, or null."""
    areas = shapely.STRtree([shapely.Polygon(outline) for outline in stays["outline"].to_list()])
    sign, place = areas.query(shapely.points(lon, lat), "intersects")
    first = np.full(len(lat), len(stays))
    np.minimum.at(first, sign, place)
    return stays["kind"].extend_constant(None, 1).gather(first)


def _statuses(reports: pl.DataFrame) -> pl.DataFrame:
    if "status" not in reports.columns:
        reports = reports.clear().with_columns(status=pl.lit(None, pl.Categorical))
    mmsi, status = pl.col("mmsi").to_physical(), pl.col("status").to_physical()
    changed = mmsi.ne_missing(mmsi.shift()) | status.ne_missing(status.shift())
    return reports.select("mmsi", "time", "status").filter(changed).cast({pl.Categorical: pl.String})


def _waits(tracks: Tracks) -> pl.DataFrame:
    fixes, waits = tracks.fixes.thinned, tracks.waits
    since, until = (as_times(fixes.time_s[end]) for end in waits)
    last_at = {"lat": fixes.lat[waits.last], "lon": fixes.lon[waits.last]}
    return pl.DataFrame({"mmsi": fixes.mmsi(waits.first), "since": since, "until": until, **last_at})
