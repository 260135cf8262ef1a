"""Real traffic as poorer receivers would give it: is an incident still listed, and a quiet water quiet?

python -m benchmarks.coarser incident FILE    the track of one ship that had a casualty
python -m benchmarks.coarser quiet FILE...    ordinary waters
"""

import sys
from collections.abc import Callable

import numpy as np
import polars as pl

from trajad_core import find_cases
from trajad_core.ais.loading import load

MOTION = ("sog", "cog", "heading")
# The ship's type, its length, and whether it gives speeds, courses and a status.
SHIPS = (
    *(("Cargo", length_m, True) for length_m in (334, 200, 135, 90, 60, None)),
    *(("Cargo", length_m, False) for length_m in (334, 135)),
    ("Passenger", 180, True),
    (None, None, False),
)
RATES = ((1, 0), *((every_s, every_s * third // 3) for every_s in (120, 180, 300) for third in range(3)))


def thinned(reports: pl.DataFrame, every_s: int, from_s: int = 0) -> pl.DataFrame:
    slot = (pl.col("time").dt.epoch("s") + from_s) // every_s
    return reports.filter(pl.struct("mmsi", slot).is_first_distinct())


def late(reports: pl.DataFrame) -> pl.DataFrame:
    late_ms = pl.Series(np.random.default_rng(0).integers(0, 60_000, len(reports)))
    return reports.with_columns(pl.col("time") + late_ms.cast(pl.Duration("ms")))


def patchy(reports: pl.DataFrame) -> pl.DataFrame:
    """Four in ten spells of 20 minutes are lost."""
    spell = reports.select(pl.struct("mmsi", pl.col("time").dt.epoch("s") // 1200).rle_id()).to_series()
    return reports.filter(np.random.default_rng(0).random(len(reports))[spell] < 0.6)


POORER: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
    "as it is": lambda reports: reports,
    "positions only": lambda reports: reports.select("mmsi", "time", "lat", "lon"),
    "no speeds": lambda reports: reports.drop(MOTION, strict=False),
    "no types": lambda reports: reports.drop("status", "ship_type", strict=False),
    "every 3 min": lambda reports: thinned(reports, 180),
    "every 15 min": lambda reports: thinned(reports, 900),
    "rounded to 0.01°": lambda reports: reports.with_columns(pl.col("lat", "lon").round(2)),
    "up to 60 s late": late,
    "patchy": patchy,
}


def reports_in(path: str) -> pl.DataFrame:
    return load(path).as_table().drop("trajectory_id")


def incident(path: str) -> None:
    reports, listed = reports_in(path), 0
    for ship_type, length_m, says_more in SHIPS:
        ship = reports if says_more else reports.drop(*MOTION, "status", strict=False)
        ship = ship.with_columns(ship_type=pl.lit(ship_type, pl.String), length=pl.lit(length_m, pl.Float64))
        found = sum(len(find_cases(thinned(ship, *rate))) > 0 for rate in RATES)
        print(f"{ship_type}, {length_m} m{'' if says_more else ', positions only'}: {found} of {len(RATES)}")
        listed += found
    print(f"Listed in {listed} of {len(SHIPS) * len(RATES)}")


def quiet(*paths: str) -> None:
    for path in paths:
        reports = reports_in(path)
        for name, poorer in POORER.items():
            cases = find_cases(poorer(reports))
            grave = cases["sentence"].str.contains("listed however often|Suspected GNSS").sum()
            print(f"{path}, {name}: {len(cases)} listed, {grave} of them grave or interference", flush=True)


if __name__ == "__main__":
    measure, *paths = sys.argv[1:]
    incident(*paths) if measure == "incident" else quiet(*paths)
