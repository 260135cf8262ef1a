"""One ship's voyages and stays in a data set, from the index of hours alone."""

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.ais.motion import find_stops
from trajad_core.ais.steps import changes
from trajad_core.store.hours import codes
from trajad_core.store.pieces import read_ships
from trajad_core.store.store import Store
from trajad_core.store.who import LONGEST_SILENCE

STAY_WITHIN_NM = 0.5  # across the circle in which a large ship swings at anchor
SHORTEST_STAY_S = 3600


def hours_of_ships(store: Store, mmsis: list[str]) -> pl.DataFrame:
    """See `hours_of`. In order of track and time."""
    hours = store.read(lambda manifest: read_ships(store.folder, manifest.pieces("hours"), mmsis))
    return hours.sort("track", "start") if hours.height else hours


def voyages_in(hours: pl.DataFrame) -> pl.DataFrame:
    """`trajectory_id, start, end, start_lat, start_lon, end_lat, end_lon, nm, reports`"""
    goes_on = ~changes(codes(hours["trajectory_id"]))
    return (
        hours.with_columns(nm=pl.col("nm") + _from_previous_nm(hours) * goes_on)
        .drop_nulls("trajectory_id")
        .group_by(pl.col("trajectory_id").cast(pl.String), maintain_order=True)
        .agg(
            pl.first("start"),
            pl.last("end"),
            pl.first("start_lat", "start_lon"),
            pl.last("end_lat", "end_lon"),
            pl.sum("nm", "reports"),
        )
    )


def stays_in(hours: pl.DataFrame) -> pl.DataFrame:
    """`start, end, lat, lon` of each time that the ship lay in one place outside its voyages."""
    across_nm = geo.distance_nm(*(hours[name].to_numpy() for name in ("south", "west", "north", "east")))
    still = hours["trajectory_id"].is_null().to_numpy() & (across_nm <= STAY_WITHIN_NM)
    away = (hours["start"] - hours["end"].shift() > LONGEST_SILENCE).fill_null(True).to_numpy()
    begins = away | changes(codes(hours["track"])) | (_from_previous_nm(hours) > STAY_WITHIN_NM)
    # Each hour stands for two fixes: its first and its last.
    time_s = hours.select(pl.col("start", "end").dt.epoch("s")).to_numpy().ravel()
    begins = np.column_stack([begins, np.zeros_like(begins)]).ravel()
    stops = find_stops(np.repeat(still, 2), time_s, begins, SHORTEST_STAY_S)
    first, last = stops.first // 2, stops.last // 2
    middle = hours[(first + last) // 2].select(lat="end_lat", lon="end_lon")
    return pl.DataFrame([hours["start"].gather(first), hours["end"].gather(last), *middle])


def _from_previous_nm(hours: pl.DataFrame) -> np.ndarray:
    lat, lon, to_lat, to_lon = (
        hours[name].to_numpy() for name in ("end_lat", "end_lon", "start_lat", "start_lon")
    )
    return np.append(0, geo.distance_nm(lat[:-1], lon[:-1], to_lat[1:], to_lon[1:]))
