"""What ships were seen doing where, and who the witnesses are at any place.

Ships are dealt into groups, and each group gives its nearest probe. So the witnesses are always different
ships, however often one of them passed, and a ship is left out by skipping its group. Only a ship that sails
the same water day after day is a witness to itself.
"""

from __future__ import annotations

from itertools import product

import numpy as np
from scipy.spatial import KDTree

from trajad_core import geo
from trajad_core.detectors.habits.motion import NEAR_NM, STEPS_PER_PROBE, Motion
from trajad_core.detectors.habits.runs import find, mixed, times_seen
from trajad_core.units import MINUTE_S

WITNESSES = 10  # enough for a usual speed and its spread; each one costs a search
OTHER_DAYS = 4  # a ship's own route is normal once it has sailed it on so many other days
SAME_TRACK_NM = 0.03  # nearer than this, two tracks are the same
COURSE_NM = 0.4  # a course that differs by a radian counts like this distance
HOME_NM = 4.0  # a ship's own other days are sought within this distance
FAR_NM = 60.0  # no witness is sought farther off

# These bound the work and the memory.
MOST_PROBES = 300_000  # about 25 MB
PROBES_FOR_WIDER_CELLS = 50_000
MOST_REMEMBERED_CELLS = 400_000
OWN_CANDIDATES = 32  # nearest probes of a ship's own, among which its other days are sought
SEARCH_SLACK = 0.3  # a witness may be this share farther off than the very nearest

TRAITS = ("ship", "day", "lat", "lon", "east", "north", "speed_kn", "cruise_kn", "conduct")
NO_WITNESS = -1  # the index of a placeholder row, used where no other ship passed


class Atlas:
    """`learnt` has a row per probe for each of TRAITS, and then the placeholder; and what `fit` adds."""

    def __init__(self, learnt: dict[str, np.ndarray], step_s: float) -> None:
        self.learnt, self.step_s, self.scale = learnt, step_s, step_s / MINUTE_S
        self._grid = geo.Grid(float(learnt["cell_nm"][0]) * self.scale)
        lat, lon, east, north, ship, day = (
            learnt[name][:NO_WITNESS] for name in ("lat", "lon", "east", "north", "ship", "day")
        )
        places, group = geo.points_nm(lat, lon), learnt["ship_group"][find(learnt["ships"], ship)]
        members = [np.flatnonzero(group == each) for each in range(group.max() + 1)]
        self._trees = [
            (np.append(rows, NO_WITNESS), KDTree(places[rows], balanced_tree=False)) for rows in members
        ]
        # Sorted cells and their witnesses. Only ever replaced whole, so threads need no lock.
        self._remembered = np.empty(0, np.int64), np.empty((0, WITNESSES), np.int32)

        # Of a regular's own probes, one a day in each place, or twenty crossings would fill the candidates.
        own = self._at_home(lat, lon, ship)
        place = _places(lat[own], lon[own], east[own], north[own], self.scale)
        own = own[times_seen(mixed(ship[own], day[own], place)) == 0]
        self._own_rows = np.append(own, NO_WITNESS)
        self._own_tree = KDTree(
            self._own_points(*(each[own] for each in (lat, lon, east, north, ship))), balanced_tree=False
        )

    @classmethod
    def fit(cls, motion: Motion, probes: np.ndarray, step_s: float, seed: int) -> Atlas:
        # Probes in one cell share their search. Cells widen with the traffic, to keep their number in hand.
        cell_nm = SAME_TRACK_NM * max(min(len(probes), MOST_PROBES) / PROBES_FOR_WIDER_CELLS, 1)
        if len(probes) > MOST_PROBES:
            probes = _thinned(motion, probes, step_s / MINUTE_S, seed)
        traits = {name: getattr(motion, name).take(probes, axis=0) for name in TRAITS}
        ships, sizes = np.unique(traits["ship"], return_counts=True)
        learnt = {name: np.concatenate([each, np.zeros_like(each[:1])]) for name, each in traits.items()}
        learnt |= {
            "ships": ships,
            # Dealt by size, so that sister ferries, which are alike in size, can vouch for each other.
            "ship_group": (np.argsort(np.argsort(sizes, kind="stable")) % WITNESSES).astype(np.int8),
            "cell_nm": np.array([cell_nm]),
            "home_waters": _home_waters(traits, step_s / MINUTE_S),
        }
        return cls(learnt, step_s)

    def witnesses(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """Their rows in the atlas, and how far off they passed: a row per witness and a column per probe."""
        lat, lon = motion.lat, motion.lon
        rows = self._nearest_of_each_group(lat, lon)
        ship_row = find(self.learnt["ships"], motion.ship)
        own_group, known = self.learnt["ship_group"][ship_row], np.flatnonzero(ship_row >= 0)
        rows[own_group[known], known] = NO_WITNESS
        away_nm = self._away_nm(rows, lat, lon)
        if len(at := self._at_home(lat, lon, motion.ship)):
            own = self._other_days(motion, at)
            own_nm = self._away_nm(own, lat[at], lon[at]).max(axis=0)  # a habit is as near as its last day
            for turn, own_rows in enumerate(own):
                slot = (own_group[at] + turn) % WITNESSES
                nearer = own_nm < away_nm[slot, at]
                rows[slot[nearer], at[nearer]] = own_rows[nearer]
                away_nm[slot[nearer], at[nearer]] = own_nm[nearer]
        return rows, away_nm

    def _away_nm(self, rows: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """From places to the piece of track that each of these probes stands for, over `scale`."""
        learnt, nm_per_deg = self.learnt, geo.NM_PER_DEGREE / self.scale
        east = geo.wrap_deg(lon - learnt["lon"].take(rows)) * (np.cos(np.radians(lat)) * nm_per_deg)
        north = (lat - learnt["lat"].take(rows)) * nm_per_deg
        along = np.abs(east * learnt["east"].take(rows) + north * learnt["north"].take(rows))
        covered = np.minimum(along, learnt["speed_kn"].take(rows) * (STEPS_PER_PROBE / 2 / 60))
        away_nm = np.sqrt(np.maximum(east**2 + north**2 - covered * (2 * along - covered), 0))
        away_nm[rows == NO_WITNESS] = FAR_NM
        return away_nm

    def _nearest_of_each_group(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        cells, cell_of = np.unique(self._grid.cells(lat, lon), return_inverse=True)
        old_cells, old_rows = self._remembered
        at = find(old_cells, cells)
        new = np.flatnonzero(at < 0)
        rows = np.full((len(cells), WITNESSES), NO_WITNESS, np.int32)
        rows[at >= 0] = old_rows[at[at >= 0]]
        centres = geo.points_nm(*self._grid.centres(cells[new]))
        for group, (members, tree) in enumerate(self._trees):
            found = tree.query(centres, eps=SEARCH_SLACK, distance_upper_bound=FAR_NM * self.scale)[1]
            rows[new, group] = members[found]
        # Copying the memory is only worth it for a fair number of new cells.
        if len(old_cells) < min(MOST_REMEMBERED_CELLS, 100 * len(new)):
            before = np.searchsorted(old_cells, cells[new])
            self._remembered = (
                np.insert(old_cells, before, cells[new]),
                np.insert(old_rows, before, rows[new], 0),
            )
        return rows[cell_of].T.astype(np.intp, order="C")

    def _at_home(self, lat: np.ndarray, lon: np.ndarray, ship: np.ndarray) -> np.ndarray:
        """Which of these probes lie in their ship's home waters."""
        if not len(self.learnt["home_waters"]):
            return np.empty(0, np.intp)
        cells = geo.Grid(HOME_NM * self.scale).cells(lat, lon)
        return np.flatnonzero(find(self.learnt["home_waters"], mixed(ship, cells)) >= 0)

    def _other_days(self, motion: Motion, at: np.ndarray) -> np.ndarray:
        """For the probes `at`, the ship's own nearest one, or NO_WITNESS, on other days: a row per day."""
        points = self._own_points(
            *(each[at] for each in (motion.lat, motion.lon, motion.east, motion.north, motion.ship))
        )
        _, nearest = self._own_tree.query(
            points, OWN_CANDIDATES, eps=SEARCH_SLACK, distance_upper_bound=HOME_NM * self.scale
        )
        found = self._own_rows[nearest]
        days, each = self.learnt["day"][found], np.arange(len(at))
        unused, own = days != motion.day[at, None], []
        for _ in range(OTHER_DAYS):
            pick = unused.argmax(axis=1)
            own.append(np.where(unused[each, pick], found[each, pick], NO_WITNESS))
            unused &= days != days[each, pick, None]
        return np.array(own)

    def _own_points(
        self, lat: np.ndarray, lon: np.ndarray, east: np.ndarray, north: np.ndarray, ship: np.ndarray
    ) -> np.ndarray:
        """One tree serves all ships, as each lies far from the others along the last axis."""
        course_nm = COURSE_NM * self.scale
        return np.column_stack([geo.points_nm(lat, lon), east * course_nm, north * course_nm, ship])


def _home_waters(traits: dict[str, np.ndarray], scale: float) -> np.ndarray:
    """Sorted keys of ship and wide cell, wherever a habit is possible: the search is too slow for all."""
    lat, lon, ship, day = (traits[name] for name in ("lat", "lon", "ship", "day"))
    ships, days = np.unique(ship[times_seen(mixed(ship, day)) == 0], return_counts=True)
    at = np.flatnonzero(find(ships[days >= OTHER_DAYS], ship) >= 0)
    grid = geo.Grid(HOME_NM * scale)
    # Each probe also counts next door, so that a route along a cell's edge is not split between two.
    corners = list(product((-scale, scale), repeat=2))
    homes = np.concatenate([mixed(ship[at], grid.cells(*geo.moved(lat[at], lon[at], *nm))) for nm in corners])
    homes = homes[times_seen(mixed(homes, np.tile(day[at], len(corners)))) == 0]
    return np.sort(homes[times_seen(homes) == OTHER_DAYS - 1])


def _thinned(motion: Motion, probes: np.ndarray, scale: float, seed: int) -> np.ndarray:
    """Keeps all of the quiet places, and of busy ones as many different ships as fit."""
    lat, lon, east, north = (each[probes] for each in (motion.lat, motion.lon, motion.east, motion.north))
    place = _places(lat, lon, east, north, scale)
    order = np.random.default_rng(seed).permutation(len(probes))
    for key in (mixed(place, motion.ship[probes]), place):
        seen = np.minimum(times_seen(key[order]), np.iinfo(np.uint16).max).astype(np.uint16)
        order = order[np.argsort(seen, kind="stable")]
    return probes[np.sort(order[:MOST_PROBES])]


def _places(
    lat: np.ndarray, lon: np.ndarray, east: np.ndarray, north: np.ndarray, scale: float
) -> np.ndarray:
    """A key that probes share if they lie near each other and head for the same point of the compass."""
    points = 8
    course = np.rint(np.arctan2(north, east) * (points / 2 / np.pi)).astype(np.int64) % points
    return mixed(geo.Grid(2 * NEAR_NM * scale).cells(lat, lon), course)
