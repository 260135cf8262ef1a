"""Small simulated traffic whose answers can be read off."""

import numpy as np
import polars as pl
from simulated import HOME, voyage

from trajad_core.ais.trajectories import Trajectories

LANES = [[(-10, -10), (0, -2), (10, 10)], [(10, 7), (2, -4), (-7, -10)]]  # waypoints in NM east, north
OFF_LANE = [(-10, 9), (-4, 2), (-8, 6), (0, 9), (-2, 4), (-9, 1)]


def lane_traffic(count=60, seed=0, origin=HOME, first_ship=261_000_000):
    """Reports of `count` ships, each sailing one of two lanes once."""
    rng = np.random.default_rng(seed)
    return pl.concat(
        voyage(
            np.array(LANES[i % 2]) + rng.normal(0, 0.15, (3, 2)),
            first_ship + i,
            day=i % 9,
            speed_kn=rng.uniform(10, 14),
            origin=origin,
        )
        for i in range(count)
    )


def tracks(*reports):
    return Trajectories.from_fixes(pl.concat(reports))
