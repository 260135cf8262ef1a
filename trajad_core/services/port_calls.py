"""Where a ship last called, from its voyages and stays in every data set and under any MMSI."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import shapely

from trajad_core.services.findings import event_log, event_settings
from trajad_core.services.history import ShipHistory, ship_track
from trajad_core.services.zones import zones_of
from trajad_core.store.period import Period
from trajad_core.towns import port_name
from trajad_core.waters import Waters
from trajad_core.waters.shore import near_shore

HARBOUR_KN = 7.0  # a ship that is first or last heard by the shore at more than this was passing
JUST_BEFORE = timedelta(minutes=10)  # a voyage that ends on a beach has not called there
MOST_ENDS_READ = 4


@dataclass(frozen=True)
class PortCall:
    port: str
    time: datetime
    has_left: bool  # at that time; or else it arrived then

    def __str__(self) -> str:
        return f"{self.port}, {'left' if self.has_left else 'arrived'} {self.time:%d %b %H:%M}"


def last_port_call(history: ShipHistory, dataset_id: str, before: datetime) -> PortCall | None:
    """A stay, or an end of a voyage: many recordings leave out ships at their berths."""

    def moments(table: pl.DataFrame, time: str, prefix: str, what: str) -> pl.DataFrame:
        return table.select(
            "dataset_id", "mmsi", time=time, lat=f"{prefix}lat", lon=f"{prefix}lon", what=pl.lit(what)
        )

    ends = [moments(history.voyages, end, f"{end}_", end) for end in ("start", "end")]
    places = pl.concat([moments(history.stays, "start", "", "stay"), *ends])
    places = places.filter(pl.col("time") < before - JUST_BEFORE).sort("time", descending=True)
    lat, lon, settings = places["lat"].to_numpy(), places["lon"].to_numpy(), event_settings(dataset_id)
    waters, learnt = Waters(settings, zones_of(dataset_id)), event_log(dataset_id).stays

    def in_learnt(kind: str) -> np.ndarray:
        outlines = [shapely.Polygon(each) for each in learnt.filter(kind=kind)["outline"].to_list()]
        return np.isin(
            np.arange(len(lat)), shapely.STRtree(outlines).query(shapely.points(lon, lat), "within")[0]
        )

    at_anchor = in_learnt("anchorage") | waters.zones_at(lat, lon, "anchorage").is_not_null().to_numpy()
    ashore = in_learnt("berth") | near_shore(lat, lon, settings.shore_m, still=True) & ~at_anchor
    places = places.with_columns(port=waters.zones_at(lat, lon, "port"))
    for place in (
        places.filter(pl.col("port").is_not_null() | pl.Series(ashore)).head(MOST_ENDS_READ).to_dicts()
    ):
        if place["port"] or place["what"] == "stay" or _was_slow(place):
            port = place["port"] or port_name(place["lat"], place["lon"])
            return PortCall(port, place["time"], has_left=place["what"] == "start")
    return None


def _was_slow(end: dict) -> bool:
    then = Period(end["time"] - JUST_BEFORE, end["time"] + JUST_BEFORE)
    return bool((ship_track(end["dataset_id"], end["mmsi"], then).reports["sog"] < HARBOUR_KN).any())
