"""The ordinary reasons for odd movement."""

from datetime import timedelta
from itertools import product

import numpy as np
import polars as pl
import shapely

from trajad_core import geo
from trajad_core.ais.traffic import Traffic
from trajad_core.cases.ships import SPOTS, Ships
from trajad_core.events.finding import EventLog
from trajad_core.events.places.shore import near_shore

ODD_TRACK = "odd_track"
# The kinds that say only how a ship moved. Ordinary work explains these, but not a collision or a new name.
MOVEMENTS = (ODD_TRACK, "interrupted", "stopped", "loitering", "drift")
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
IN_TROUBLE = ("Not under command", "Aground")
CREEK_M = 350  # water this near land is a creek, a basin or a quay
ANCHORAGE_APPROACH_NM = 0.7  # ships leave the lane and turn into the wind this far outside an anchorage
ANOTHER_TIME = timedelta(hours=3)  # than the episode itself, which may begin or end with a stop


def routines(signs: pl.DataFrame, traffic: Traffic, events: EventLog) -> pl.Series:
    """The name of each sign's ordinary reason, or null. Signs come as `findings_of` prepares them."""
    lat, lon = signs["lat"].to_numpy(), signs["lon"].to_numpy()
    signs = signs.with_columns(
        status=_status_midway(signs, Ships.of(traffic)),
        place=_learnt_place(lat, lon, events.stays),
        inshore=near_shore(lat, lon, CREEK_M),
        by_anchorage=_learnt_place(lat, lon, events.stays.filter(kind="anchorage"), ANCHORAGE_APPROACH_NM),
        own_berth=_lay_there_another_time(signs, Ships.of(traffic)),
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
    return asked.join_asof(ships.statuses, on="time", by="mmsi", check_sortedness=False).sort("row")["status"]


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
