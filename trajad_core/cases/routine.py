"""The ordinary reasons for odd movement, and an analyst's own word that something is normal."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import polars as pl
import shapely

from trajad_core import geo
from trajad_core.ais.traffic import Traffic
from trajad_core.cases.ships import Ships
from trajad_core.cases.signs import MOVEMENTS, ODD_TRACK
from trajad_core.events.finding import EventLog
from trajad_core.events.places.shore import near_shore

FISHING, AT_ANCHOR, WORKS = "fishing", "waiting at anchor", "survey and works"
BY_STATUS = {
    "Fishing": FISHING,
    "At anchor": AT_ANCHOR,
    "Restricted manoeuvrability": WORKS,
    "Moored": "berthing",
}
BY_TYPE = {
    "Fishing": FISHING,
    **dict.fromkeys(("Dredger", "Service"), WORKS),
    **dict.fromkeys(("Tug", "Pilot", "Search and rescue", "Law enforcement"), "harbour and patrol craft"),
    "Leisure": "leisure craft",
}
BY_PLACE = {"anchorage": AT_ANCHOR, "berth": "berthing"}
IN_TROUBLE = ("Not under command", "Aground")
CREEK_M = 350


class Normal(Protocol):
    """An analyst's word that this ship, doing this, here, is normal."""

    @property
    def mmsi(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def lat(self) -> float: ...
    @property
    def lon(self) -> float: ...
    @property
    def radius_nm(self) -> float: ...


def routines(signs: pl.DataFrame, traffic: Traffic, events: EventLog) -> pl.Series:
    """The name of each sign's ordinary reason, or null. The signs have the columns of `Ships.table`."""
    lat, lon = signs["lat"].to_numpy(), signs["lon"].to_numpy()
    signs = signs.with_columns(
        status=_status_midway(signs, Ships.of(traffic)),
        place=_learnt_place(lat, lon, events.stays),
        inshore=near_shore(lat, lon, CREEK_M),
    )
    kind, ship_type, status = pl.col("kind"), pl.col("ship_type"), pl.col("status")
    by_work = pl.coalesce(
        ship_type.replace_strict(BY_TYPE, default=None),
        pl.when("moves_like_a_workboat").then(pl.lit("fishing or slow work")),
    )
    by_place = pl.coalesce(
        pl.col("place").replace_strict(BY_PLACE, default=None),
        pl.when(kind == ODD_TRACK, "inshore", cue="route").then(pl.lit("a creek or quay seldom used")),
    )
    # A stop in traffic has been weighed against its place already, and to anchor there is no excuse.
    in_traffic = kind == "stopped"
    by_status = pl.when(~in_traffic | (status != "At anchor")).then(
        status.replace_strict(BY_STATUS, default=None)
    )
    reason = pl.coalesce(by_status, by_work, pl.when(~in_traffic).then(by_place))
    explainable = kind.is_in(MOVEMENTS) & ~status.is_in(IN_TROUBLE).fill_null(False)
    return signs.select(pl.coalesce("routine", pl.when(explainable).then(reason))).to_series()


def called_normal(signs: pl.DataFrame, rules: Sequence[Normal]) -> np.ndarray:
    """Whether one of the rules covers each sign."""
    table = pl.DataFrame(
        [(str(rule.mmsi), rule.kind, rule.lat, rule.lon, rule.radius_nm) for rule in rules],
        {
            "mmsi": pl.String,
            "kind": pl.String,
            **dict.fromkeys(("at_lat", "at_lon", "radius_nm"), pl.Float64),
        },
        orient="row",
    )
    pairs = signs.select("mmsi", "kind", "lat", "lon").with_row_index("row").join(table, ["mmsi", "kind"])
    apart_nm = geo.distance_nm(*(pairs[name].to_numpy() for name in ("lat", "lon", "at_lat", "at_lon")))
    return np.isin(np.arange(len(signs)), pairs["row"].filter(apart_nm <= pairs["radius_nm"].to_numpy()))


def _status_midway(signs: pl.DataFrame, ships: Ships) -> pl.Series:
    midway = pl.col("start") + (pl.col("end") - pl.col("start")) / 2
    asked = signs.select("mmsi", time=midway).with_row_index("row").sort("time")
    return asked.join_asof(ships.statuses, on="time", by="mmsi", check_sortedness=False).sort("row")["status"]


def _learnt_place(lat: np.ndarray, lon: np.ndarray, stays: pl.DataFrame) -> pl.Series:
    """The kind of learnt place that holds each position, or null."""
    areas = shapely.STRtree([shapely.Polygon(outline) for outline in stays["outline"].to_list()])
    sign, place = areas.query(shapely.points(lon, lat), predicate="intersects")
    first = np.full(len(lat), len(stays))
    np.minimum.at(first, sign, place)
    return stays["kind"].extend_constant(None, 1).gather(first)
