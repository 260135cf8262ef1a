"""Named events on the New York week: how many it raises, how many planted ones are found, and how fast.

python -m benchmarks.events [detection] [zones] [speed]
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from benchmarks.measuring import print_table, trajad
from trajad_core.ais.loading import Traffic, load
from trajad_core.engine import Waters, find_events, parts_of, record_of, search
from trajad_core.events.settings import EventSettings
from trajad_core.geo import course_deg, distance_nm, moved, offset_nm
from trajad_core.samples import SAMPLES
from trajad_core.waters.shore import near_shore
from trajad_core.waters.zone_files import read_zones

ROUNDS = 20
SHIPS_A_ROUND = 5
COPIES = 58  # of the week make 10 million rows
TIME, LAT = pl.col("time"), pl.col("lat")

# Takes a real ship's reports up to a moment and after it, and gives its altered reports.
Planting = Callable[[pl.DataFrame, pl.DataFrame], list[pl.DataFrame]]


def along_its_way(after: pl.DataFrame, miles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions on the ship's own track, which unlike a circle stay afloat in a channel."""
    lat, lon = after["lat"].to_numpy(), after["lon"].to_numpy()
    return np.interp(miles, sailed_nm(after), lat), np.interp(miles, sailed_nm(after), lon)


def sailed_nm(reports: pl.DataFrame) -> np.ndarray:
    lat, lon = reports["lat"].to_numpy(), reports["lon"].to_numpy()
    return np.append(0, np.cumsum(distance_nm(lat[:-1], lon[:-1], lat[1:], lon[1:])))


def paused(before: pl.DataFrame, after: pl.DataFrame, minutes: int, knots: float) -> list[pl.DataFrame]:
    """The ship creeps ahead and back again, or lies still, and then goes on."""
    seconds = np.arange(70, minutes * 60, 70)
    miles = np.minimum(seconds, minutes * 60 - seconds) * knots / 3600
    lat, lon = along_its_way(pl.concat([before.tail(1), after]), miles)
    pause = before[[-1] * len(seconds)].with_columns(
        TIME + pl.Series(seconds * 1000).cast(pl.Duration("ms")), lat=lat, lon=lon
    )
    return [before, pause, after.with_columns(TIME + timedelta(minutes=minutes))]


def within(after: pl.DataFrame, minutes: int) -> pl.Expr:
    return TIME.lt(after["time"][0] + timedelta(minutes=minutes))


def met(before: pl.DataFrame, after: pl.DataFrame) -> list[pl.DataFrame]:
    parts = paused(before, after, 60, 0.4)
    return [*parts, parts[1].with_columns(pl.col("mmsi") + 400_000_000, LAT + 0.0007)]


def drifted(before: pl.DataFrame, after: pl.DataFrame) -> list[pl.DataFrame]:
    """The next stretch of its own way, at 2 kn and beam on."""
    along_nm = sailed_nm(after)
    last = min(int(np.searchsorted(along_nm, 1)), len(after) - 1)
    seconds = np.arange(0, along_nm[last] * 1800, 70).astype(int)
    lat, lon = along_its_way(after, seconds / 1800)
    course = course_deg(*offset_nm(lat[:-1], lon[:-1], lat[1:], lon[1:]))
    slow = after[[0] * len(course)].with_columns(
        TIME + pl.Series(seconds[:-1] * 1000).cast(pl.Duration("ms")),
        lat=lat[:-1],
        lon=lon[:-1],
        heading=(course + 90) % 360 // 1,
    )
    delay = timedelta(seconds=int(seconds[-1])) - (after["time"][last] - after["time"][0])
    return [before, slow, after.slice(last).with_columns(TIME + delay)]


def crossed(before: pl.DataFrame, after: pl.DataFrame) -> list[pl.DataFrame]:
    """Another ship runs into its side at 10 kn, and both lie stopped for ten minutes."""
    lat, lon = before["lat"][-1], before["lon"][-1]
    abeam = np.radians(course_deg(*offset_nm(lat, lon, after["lat"][0], after["lon"][0])) + 90)
    seconds = np.arange(-630, 600, 70)
    miles = np.minimum(seconds, 0) * 10 / 3600
    lat, lon = moved(lat, lon, miles * np.sin(abeam), miles * np.cos(abeam))
    other = before[[-1] * len(seconds)].with_columns(
        pl.col("mmsi") + 400_000_000,
        TIME + pl.Series(seconds * 1000).cast(pl.Duration("ms")),
        lat=lat,
        lon=lon,
    )
    return [*paused(before, after, 10, 0), other]


PLANTINGS: dict[str, tuple[str, Planting]] = {
    "gap": (
        "40 minutes of reports removed",
        lambda before, after: [before, after.filter(~within(after, 40))],
    ),
    "jump": (
        "Moved 6 nm for 20 minutes",
        lambda before, after: [before, after.with_columns(LAT - 0.1 * within(after, 20))],
    ),
    "shared_mmsi": (
        "A twin 12 nm away for an hour",
        lambda before, after: [
            before,
            after,
            after.filter(within(after, 60)).with_columns(LAT - 0.2, TIME + timedelta(seconds=20)),
        ],
    ),
    "loitering": ("150 minutes at 0.5 kn", lambda before, after: paused(before, after, 150, 0.5)),
    "drift": ("A mile at 2 kn, beam on", drifted),
    "sudden_stop": ("A dead stop for 10 minutes", lambda before, after: paused(before, after, 10, 0)),
    "rendezvous": ("An hour 80 m from another ship", met),
    "close_encounter": ("Rammed from abeam, and both stop", crossed),
}


def moments_under_way(traffic: Traffic) -> list[pl.DataFrame]:
    """Those in open water, 700 m or more from the shore and outside the learnt anchorages; and all."""
    goes_on = (TIME.shift(-30) - TIME).is_between(timedelta(0), timedelta(hours=1))
    anywhere = traffic.reports.filter(pl.col("sog") > 8, goes_on)
    usual = Waters(EventSettings(), (), record_of(traffic)).stays
    lat, lon = anywhere["lat"].to_numpy(), anywhere["lon"].to_numpy()
    open_water = anywhere.filter(~near_shore(lat, lon, 700, still=True) & ~usual.hold(lat, lon))
    return [open_water, anywhere]


def planted(week: pl.DataFrame, moments: pl.DataFrame, kind: str, seed: int) -> pl.DataFrame:
    """The moments of a few ships at which an event was planted, and whether each was `found`."""
    chosen = (
        moments.sample(fraction=1, shuffle=True, seed=seed)
        .unique("mmsi", keep="first", maintain_order=True)
        .sample(SHIPS_A_ROUND, seed=seed)
        .select(pl.col("mmsi").cast(pl.String).cast(pl.Int32), "time", "lat", "lon")
    )
    parts = [week.join(chosen, on="mmsi", how="anti")]
    for mmsi, moment, *_ in chosen.rows():
        own = week.filter(mmsi=mmsi)
        parts += PLANTINGS[kind][1](own.filter(TIME.le(moment)), own.filter(TIME.gt(moment)))
    altered = parts_of(load(pl.concat(parts, how="diagonal")))
    events = search(altered, Waters(EventSettings()), None, kinds=[kind]).findings
    found = [
        not events.filter(
            pl.any_horizontal(pl.col("mmsi", "other_mmsi") == str(mmsi)),
            pl.col("start") < moment + timedelta(minutes=30),
            pl.col("end") >= moment - timedelta(minutes=1),  # a closest point may come just before it
        ).is_empty()
        for mmsi, moment, *_ in chosen.rows()
    ]
    return chosen.with_columns(found=pl.Series(found))


def detection(week: pl.DataFrame) -> Iterator[list[object]]:
    traffic = load(week)
    # The sample as users load it, with the types and lengths that excuse some stops.
    real, places = find_events(load(SAMPLES["new_york"].path)).counts(), moments_under_way(traffic)
    for kind, (what, _) in PLANTINGS.items():
        cases = [
            pl.concat(planted(week, moments, kind, seed) for seed in range(ROUNDS)) for moments in places
        ]
        yield [
            kind,
            real.get(kind, "off"),
            what,
            *(f"{each['found'].sum()} of {len(each)}" for each in cases),
        ]


def speed(week: pl.DataFrame, folder: Path) -> Iterator[list[object]]:
    """Harbour traffic is the hard case: half of it lies still, side by side."""
    for what, days, shift_deg in (
        ("A year of one harbour", 7, 0),
        ("58 times as crowded, in one week", 0, 0.0005),
    ):
        copies = (
            week.with_columns(
                pl.col("mmsi").cast(int) + n * 1_000_003, TIME + timedelta(days=days * n), LAT + shift_deg * n
            )
            for n in range(COPIES)
        )
        pl.concat(copies).sort("time").write_csv(folder / "in.csv")
        costs = [
            trajad(command, folder / "in.csv", "--output", folder / "out.parquet")
            for command in ("import", "events")
        ]
        yield [what, *costs, f"{costs[1].seconds / costs[0].seconds:.1f}"]


def zones(week: pl.DataFrame) -> Iterator[list[object]]:
    """10,000 zones of about 330 m, strewn over the harbour."""
    from geopandas import GeoSeries

    traffic, rng = load(week), np.random.default_rng(0)
    lat, lon = (rng.uniform(axis.min(), axis.max(), 10_000) for axis in week["lat", "lon"].to_numpy().T)
    find_events(traffic)  # unpacks the coastline
    for what, shapes in (
        ("None", None),
        ("10,000 boxes", shapely.box(lon, lat, lon + 0.004, lat + 0.003)),
        ("10,000 lines", shapely.linestrings(np.c_[lon, lon + 0.004], np.c_[lat, lat + 0.003])),
    ):
        began = time.process_time()
        log = find_events(traffic, zones=() if shapes is None else read_zones(GeoSeries(shapes)))
        yield [what, f"{len(log.table):,}", f"{time.process_time() - began:.1f}"]


def main() -> None:
    week = pl.read_parquet(SAMPLES["new_york"].path, columns=["mmsi", "time", "lat", "lon"])
    wanted = sys.argv[1:] or ["detection", "zones", "speed"]
    if "detection" in wanted:
        print_table(
            ["Kind", "In the real week", "Planted", "Found in open water", "Found anywhere"], detection(week)
        )
    if "zones" in wanted:
        print_table(["Zones", "Events", "CPU seconds, reading the zones included"], zones(week))
    if "speed" in wanted:
        with tempfile.TemporaryDirectory() as folder:
            print_table(
                ["10 million rows", "trajad import", "trajad events", "Ratio"], speed(week, Path(folder))
            )


if __name__ == "__main__":
    main()
