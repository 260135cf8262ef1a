"""Small simulated seas whose answers can be read off: a two-way lane that runs north, and side trips."""

import numpy as np
import polars as pl
from simulated import reports

from trajad_core.ais.trajectories import Trajectories, as_times
from trajad_core.detectors.habits import Habits
from trajad_core.features.views import Features

START_S = 1_700_006_400.0  # a midnight


def voyage(ship, waypoints, kn=12.0, day=0, ship_type=None, hour=1.0):
    """Waypoints in miles east and north; `kn` is one speed, or one for each leg."""
    points = np.array(waypoints, float)
    hours = np.r_[0, np.cumsum(np.hypot(*np.diff(points, axis=0).T) / np.asarray(kn))]
    return str(ship), ship_type, START_S + (day * 24 + hour + hours) * 3600, points


def lane(count=60, seed=0, first_ship=1000, ship_type=None):
    """Northbound ships keep to x = 1 and southbound ones to x = -1, at 11 to 14 kn, over 24 miles."""
    rng = np.random.default_rng(seed)
    voyages = []
    for i in range(count):
        side = 1 if i % 2 else -1
        east = side + rng.normal(0, 0.15) + rng.normal(0, 0.05, 5)
        waypoints = np.column_stack([east, np.linspace(0, 24, 5)])[::side]
        kn = rng.uniform(11, 14) * rng.normal(1, 0.02, 4)
        voyages.append(voyage(first_ship + i, waypoints, kn, day=i % 20, ship_type=ship_type))
    return voyages


def at_sea(voyages, lat=55.0, lon=15.0, every_s=60.0, stretch=1.0, timed=True):
    """The voyages as reported at some place on Earth; `stretch` enlarges the sea and its hours alike."""
    frames, every_s = [], np.broadcast_to(every_s, len(voyages))
    for i, (ship, ship_type, passed_s, points) in enumerate(voyages):
        passed_s = passed_s[0] + (passed_s - passed_s[0]) * stretch
        time_s = np.linspace(passed_s[0], passed_s[-1], max(round(np.ptp(passed_s) / every_s[i]), 1) + 1)
        noise_nm = np.random.default_rng([int(ship), int(passed_s[0])]).normal(0, 0.002, (2, len(time_s)))
        east, north = [np.interp(time_s, passed_s, axis * stretch) for axis in points.T] + noise_nm
        track = reports(ship, as_times(time_s), east, north, (lat, lon), sog=0.0, cog=0.0)
        frames.append(
            track.with_columns(trajectory_id=pl.lit(f"{ship}-{i}"), ship_type=pl.lit(ship_type, pl.String))
        )
    return Trajectories.from_fixes(pl.concat(frames), timed).with_derived_motion()


def fitted(trajectories):
    habits = Habits()
    habits.fit(Features(trajectories))
    return habits


def judged(voyages, **where):
    """The findings on some voyages, by a detector fitted on them."""
    traffic = at_sea(voyages, **where)
    return fitted(traffic).explain(Features(traffic))
