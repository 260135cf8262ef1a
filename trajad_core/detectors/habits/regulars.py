"""Ships that sail the same water day after day. Only these may be their own witnesses."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree

from trajad_core import geo
from trajad_core.detectors.habits import keys, tuning
from trajad_core.detectors.habits.atlas import NO_WITNESS, Atlas
from trajad_core.detectors.habits.motion import Motion

CANDIDATES = 32  # nearest probes of a ship's own, among which its other days are sought
HOME_CELL_NM = 4.0
OTHER_DAYS = tuning.HABIT_DAYS - 1


def home_waters(atlas: Atlas) -> np.ndarray:
    """Sorted keys of ship and wide cell, wherever a habit is possible: the search is too slow for all."""
    lat, lon, ship, day = atlas.of_probes("lat", "lon", "ship", "day")
    ships, days = np.unique(ship[keys.times_seen(keys.mixed(ship, day)) == 0], return_counts=True)
    at = np.flatnonzero(keys.find(ships[days >= OTHER_DAYS], ship) >= 0)
    grid = geo.Grid(HOME_CELL_NM * atlas.scale)
    # Each probe also counts next door, so that a route along a cell's edge is not split between two.
    corners = product((-grid.cell_nm / 4, grid.cell_nm / 4), repeat=2)
    homes = np.concatenate(
        [keys.mixed(ship[at], grid.cells(*geo.moved(lat[at], lon[at], *nm))) for nm in corners]
    )
    homes = homes[keys.times_seen(keys.mixed(homes, np.tile(day[at], 4))) == 0]
    return np.sort(homes[keys.times_seen(homes) == OTHER_DAYS - 1])


class Regulars:
    def __init__(self, atlas: Atlas, home_waters: np.ndarray) -> None:
        self.atlas, self.home_waters = atlas, home_waters
        rows = self.at_home(*atlas.of_probes("lat", "lon", "ship"))
        lat, lon, east, north, ship, day = (
            column[rows] for column in atlas.of_probes("lat", "lon", "east", "north", "ship", "day")
        )
        # One probe a day in each place, or a day of twenty crossings would fill the candidates.
        place = geo.Grid(tuning.ROUTINE_CELL_NM * atlas.scale).cells(lat, lon)
        kept = keys.times_seen(keys.mixed(ship, day, place, keys.of_courses(east, north))) == 0
        self._rows = np.append(rows[kept], NO_WITNESS)
        self._tree = KDTree(self._points(lat, lon, east, north, ship)[kept], balanced_tree=False)

    def at_home(self, lat: np.ndarray, lon: np.ndarray, ship: np.ndarray) -> np.ndarray:
        """Which of these probes lie in their ship's home waters."""
        if not len(self.home_waters):
            return np.empty(0, np.intp)
        cells = geo.Grid(HOME_CELL_NM * self.atlas.scale).cells(lat, lon)
        return np.flatnonzero(keys.find(self.home_waters, keys.mixed(ship, cells)) >= 0)

    def other_days(self, motion: Motion, at: np.ndarray) -> np.ndarray:
        """For the probes `at`, the ship's own nearest one, or NO_WITNESS, on other days: a row per day."""
        points = self._points(
            *(each[at] for each in (motion.lat, motion.lon, motion.east, motion.north, motion.ship))
        )
        reach_nm = HOME_CELL_NM * self.atlas.scale
        found = self._rows[self._tree.query(points, CANDIDATES, eps=0.3, distance_upper_bound=reach_nm)[1]]
        days, each = self.atlas.columns["day"][found], np.arange(len(at))
        unused, own = days != motion.day[at, None], []
        for _ in range(OTHER_DAYS):
            pick = unused.argmax(axis=1)
            own.append(np.where(unused[each, pick], found[each, pick], NO_WITNESS))
            unused &= days != days[each, pick, None]
        return np.array(own)

    def _points(
        self, lat: np.ndarray, lon: np.ndarray, east: np.ndarray, north: np.ndarray, ship: np.ndarray
    ) -> np.ndarray:
        """One tree serves all ships, as each lies far from the others along the last axis."""
        course_nm = tuning.COURSE_NM * self.atlas.scale
        return np.column_stack([geo.points_nm(lat, lon), east * course_nm, north * course_nm, ship])
