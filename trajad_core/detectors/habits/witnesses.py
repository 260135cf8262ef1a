"""Who the witnesses are at any place: the nearest other ships, and a regular's own other days.

Ships are dealt into groups, and each group gives its nearest probe. So the witnesses are always different
ships, however often one of them passed, and a ship is left out by skipping its group.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from trajad_core import geo
from trajad_core.detectors.habits import keys
from trajad_core.detectors.habits.atlas import FAR_NM, NO_WITNESS, Atlas
from trajad_core.detectors.habits.motion import Motion
from trajad_core.detectors.habits.regulars import Regulars, home_waters
from trajad_core.detectors.habits.tuning import SAME_TRACK_NM, WITNESSES

# Probes in one cell share their search. Cells widen with the traffic, which keeps their number in hand.
WIDEST_CELL_NM, PROBES_FOR_WIDER_CELLS = 0.15, 50_000
MOST_REMEMBERED_CELLS = 400_000


class Search:
    def __init__(self, atlas: Atlas, learnt: dict[str, np.ndarray]) -> None:
        self.atlas, self.learnt = atlas, learnt
        self._regulars = Regulars(atlas, learnt["home_waters"])
        self._grid = geo.Grid(float(learnt["cell_nm"][0]) * atlas.scale)
        lat, lon, ship = atlas.of_probes("lat", "lon", "ship")
        places, group = geo.points_nm(lat, lon), learnt["ship_group"][keys.find(learnt["ships"], ship)]
        members = [np.flatnonzero(group == each) for each in range(group.max() + 1)]
        self._trees = [
            (np.append(rows, NO_WITNESS), KDTree(places[rows], balanced_tree=False)) for rows in members
        ]
        # Sorted cells and their witnesses. Only ever replaced whole, so threads need no lock.
        self._remembered = np.empty(0, np.int64), np.empty((0, WITNESSES), np.int32)

    @classmethod
    def fit(cls, motion: Motion, probes: np.ndarray, step_s: float, seed: int) -> Search:
        atlas = Atlas.of(motion, probes, step_s, seed)
        ships, sizes = np.unique(atlas.of_probes("ship")[0], return_counts=True)
        # Dealt by size, so that sister ferries, which are alike in size, can vouch for each other.
        group = (np.argsort(np.argsort(sizes, kind="stable")) % WITNESSES).astype(np.int8)
        cell_nm = min(SAME_TRACK_NM * max(len(probes) / PROBES_FOR_WIDER_CELLS, 1), WIDEST_CELL_NM)
        learnt = {"ships": ships, "ship_group": group, "cell_nm": np.array([cell_nm])}
        return cls(atlas, learnt | {"home_waters": home_waters(atlas)})

    def witnesses(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """Their rows in the atlas, and how far off they passed: a row per witness and a column per probe."""
        atlas, lat, lon = self.atlas, motion.lat, motion.lon
        rows = self._nearest_of_each_group(lat, lon)
        ship_row = keys.find(self.learnt["ships"], motion.ship)
        own_group, known = self.learnt["ship_group"][ship_row], np.flatnonzero(ship_row >= 0)
        rows[own_group[known], known] = NO_WITNESS
        away_nm = atlas.away_nm(rows, lat, lon)
        if len(at := self._regulars.at_home(lat, lon, motion.ship)):
            own = self._regulars.other_days(motion, at)
            own_nm = atlas.away_nm(own, lat[at], lon[at]).max(axis=0)  # a habit is as near as its last day
            for turn, own_rows in enumerate(own):
                slot = (own_group[at] + turn) % WITNESSES
                nearer = own_nm < away_nm[slot, at]
                rows[slot[nearer], at[nearer]] = own_rows[nearer]
                away_nm[slot[nearer], at[nearer]] = own_nm[nearer]
        return rows, away_nm

    def _nearest_of_each_group(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        cells, cell_of = np.unique(self._grid.cells(lat, lon), return_inverse=True)
        old_cells, old_rows = self._remembered
        at = keys.find(old_cells, cells)
        new = np.flatnonzero(at < 0)
        rows = np.full((len(cells), WITNESSES), NO_WITNESS, np.int32)
        rows[at >= 0] = old_rows[at[at >= 0]]
        centres = geo.points_nm(*self._grid.centres(cells[new]))
        for group, (members, tree) in enumerate(self._trees):
            found = tree.query(centres, eps=0.3, distance_upper_bound=FAR_NM * self.atlas.scale)[1]
            rows[new, group] = members[found]
        # Copying the memory is only worth it for a fair number of new cells.
        if len(old_cells) < min(MOST_REMEMBERED_CELLS, 100 * len(new)):
            before = np.searchsorted(old_cells, cells[new])
            self._remembered = (
                np.insert(old_cells, before, cells[new]),
                np.insert(old_rows, before, rows[new], 0),
            )
        return rows[cell_of].T.astype(np.intp, order="C")
