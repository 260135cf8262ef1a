"""Two weeks in the Gulf of Gdansk, with incidents simulated on the last day, to try the dashboard on.

    python -m benchmarks.two_weeks PASSAGES.parquet FOLDER

PASSAGES holds real passages: `vessel_id, trajectory_id, ship_type, time, lat, lon`. They keep their tracks
and get new dates. FOLDER receives two_weeks.parquet, and a simulated cable to load with the sample's chart.
"""

import argparse
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import polars as pl
import shapely

from trajad_core import geo

START, DAYS = datetime(2025, 3, 1, tzinfo=UTC), 14
CABLE = [(18.83, 54.64), (18.93, 54.585), (19.0, 54.57)]  # from Hel across the western lanes

# A latitude, a longitude, the knots on the way to it and the minutes that the ship lies there.
Waypoint = tuple[float, float, float, float]
FROM_SEA: list[Waypoint] = [(54.79, 18.97, 12, 0), (54.669, 18.940, 12, 0)]
TO_GDYNIA: list[Waypoint] = [
    (54.543, 18.807, 12, 0),
    (54.538, 18.685, 11, 0),
    (54.536, 18.55, 7, 0),
    (54.535, 18.54, 3, 60),
]
TOW: list[Waypoint] = [(54.56, 18.96, 3.2, 0), (54.60, 18.975, 3.2, 0)]
# By name: the type, the length, the hour of the last day, and the way.
INCIDENTS: dict[str, tuple[str, int, float, list[Waypoint]]] = {
    "SIM WRONG WAY": ("Tanker", 180, 2, [(54.79, 18.99, 12, 0), (54.664, 18.960, 12, 0),
                                         (54.585, 18.890, 12, 0), (54.537, 18.818, 12, 0), *TO_GDYNIA[1:]]),
    "SIM STOPS IN LANE": ("Cargo", 140, 5, [*FROM_SEA, (54.59, 18.878, 12, 0), (54.572, 18.851, 10, 0),
                                            (54.567, 18.843, 4, 70), *TO_GDYNIA]),
    "SIM LIES ON CABLE": ("Cargo", 110, 7, [(54.70, 18.99, 10, 0), (54.585, 18.995, 10, 0),
                                            (54.572, 18.99, 4, 200), (54.45, 18.93, 10, 0)]),
    "SIM DRAGS": ("Tanker", 228, 11, [*FROM_SEA, (54.64, 18.917, 12, 0), (54.59, 18.878, 6, 0), *TO_GDYNIA]),
    "SIM TRAWLS": ("Fishing", 24, 13, [(54.68, 18.99, 8, 0), (54.60, 18.975, 8, 0), *TOW * 3]),
    "SIM ENTERS": ("Cargo", 90, 15, [(54.538, 18.76, 10, 0), (54.554, 18.625, 10, 0), (54.537, 18.60, 8, 0),
                                     *TO_GDYNIA[2:]]),
    "SIM WAITS": ("Cargo", 150, 3, [*FROM_SEA, (54.59, 18.878, 12, 0), TO_GDYNIA[0], (54.477, 18.709, 11, 0),
                                    (54.461, 18.665, 4, 400), (54.425, 18.648, 7, 0)]),
    **{f"SIM FLOTILLA {n + 1}": ("Military", 60, 9 + n / 4, [(54.55, 18.66, 14, 0), (54.615, 18.735, 14, 0)])
       for n in range(5)},
}  # fmt: skip


def redated(passages: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Each ship's passages stay in order, and at least some hours apart."""
    starts_s: dict[int, float] = {}
    for (_,), own in passages.sort("time").group_by("vessel_id", maintain_order=True):
        ids = own["trajectory_id"].unique(maintain_order=True)
        slot_s = (DAYS * 86_400 - 4 * 3600) / len(ids)
        slots = np.arange(len(ids)) + rng.uniform(0, 1 - min(8 * 3600 / slot_s, 1) * (len(ids) > 1), len(ids))
        starts_s |= dict(zip(ids, np.rint(slots * slot_s), strict=True))
    since_start = pl.col("time") - pl.min("time").over("trajectory_id")
    start = START + pl.duration(seconds=pl.col("trajectory_id").replace_strict(starts_s))
    reports = passages.select("ship_type", "lat", "lon", mmsi="vessel_id", time=start + since_start)
    return reports.filter(pl.col("time") < START + timedelta(days=DAYS))


def sailed(way: list[Waypoint], hour: float, rng: np.random.Generator) -> pl.DataFrame:
    """A report a minute."""
    lat, lon, knots, minutes = np.array(way).T
    under_way_s = np.append(0, geo.distance_nm(lat[:-1], lon[:-1], lat[1:], lon[1:]) / knots[1:] * 3600)
    known_s = np.cumsum(np.column_stack([under_way_s, 60 * minutes]).ravel())
    time_s = np.arange(0, known_s[-1], 60)
    lat, lon = (
        np.interp(time_s, known_s, x.repeat(2)) + rng.normal(0, 3e-5, len(time_s)) for x in (lat, lon)
    )
    start = START + timedelta(days=DAYS - 1, hours=hour)
    return pl.DataFrame({"time": [start + timedelta(seconds=int(s)) for s in time_s], "lat": lat, "lon": lon})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("passages", type=Path)
    parser.add_argument("folder", type=Path)
    given, rng = parser.parse_args(), np.random.default_rng(14)
    tracks = [redated(pl.read_parquet(given.passages), rng)]
    for number, (name, (ship_type, length, hour, way)) in enumerate(INCIDENTS.items(), 200_900_001):
        about: dict[str, Any] = {
            "mmsi": number,
            "name": pl.lit(name),
            "ship_type": pl.lit(ship_type),
            "length": length,
        }
        tracks.append(sailed(way, hour, rng).with_columns(**about))
    given.folder.mkdir(parents=True, exist_ok=True)
    pl.concat(tracks, how="diagonal_relaxed").write_parquet(given.folder / "two_weeks.parquet")
    cable = geopandas.GeoDataFrame(
        {"name": ["Simulated cable"]}, geometry=[shapely.LineString(CABLE)], crs=4326
    )
    cable.to_file(given.folder / "cable.geojson")


if __name__ == "__main__":
    main()
