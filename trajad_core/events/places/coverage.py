"""Where the receivers hear, judged by where other passages were lost and where they went on."""

from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree

from trajad_core.ais.speeds import UNDER_WAY_KN
from trajad_core.events.fixes import Fixes
from trajad_core.geo import NM_PER_DEGREE, mean_lon, moved, offset_nm, wrap_deg

PEER_NM = 1.5
PEER_FIXES = 96
FADES_WITHIN_S = 15 * 60
AHEAD_NM = 1.5
GRAZING_NM = 0.2


class Coverage:
    def __init__(self, thinned: Fixes, silences: np.ndarray) -> None:
        """`silences` are the fixes after which a ship went unheard for unusually long."""
        self.fixes = fixes = thinned
        broken = np.isinf(fixes.step_s)
        broken[silences] = True
        self.contact = np.cumsum(broken) - broken  # numbers the spells in which a ship was heard
        last = np.flatnonzero(broken)
        first = np.append(0, last[:-1] + 1)

        # A contact was lost or gained only if the ship was moving then, and the recording running.
        def moving(steps: np.ndarray) -> np.ndarray:
            return (fixes.step_kn[steps] > UNDER_WAY_KN) & (last > first)

        lost = moving(last - 1) & (fixes.time_s[last] < fixes.time_s.max() - FADES_WITHIN_S)
        gained = moving(first) & (fixes.time_s[first] > fixes.time_s.min() + FADES_WITHIN_S)
        self.moving = at = fixes.uncrowded(np.flatnonzero(~broken & (fixes.step_kn > UNDER_WAY_KN)))
        contact = self.contact[at]
        self.fading = lost[contact] & (fixes.time_s[last[contact]] - fixes.time_s[at] < FADES_WITHIN_S)
        self.emerging = gained[contact] & (fixes.time_s[at] - fixes.time_s[first[contact]] < FADES_WITHIN_S)

    def surrounds(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether a ship silent after each fix should have been heard: not leaving, nor in a hole.

        And whether that is unsure, as few have passed there.
        """
        fixes = self.fixes
        earlier, later = self._in_contact(at, -2), self._in_contact(at + 1, 2)
        lost, went_on = self._peers(at, fixes.points_nm(at) - fixes.points_nm(earlier))
        ahead_nm = self._beyond_heard_area_nm(earlier, at)
        astern_nm = self._beyond_heard_area_nm(later, at + 1)
        # A ship that leaves at a shallow angle gives itself away by also coming back from outside.
        left = (ahead_nm > AHEAD_NM / 2) | (np.minimum(ahead_nm, astern_nm) > GRAZING_NM)
        return ~left & ((lost == 0) | (lost < went_on)), went_on < 3

    def _in_contact(self, at: np.ndarray, steps: int) -> np.ndarray:
        """The fixes this many steps on, or the same ones where the ship is not heard for so long."""
        other = np.clip(at + steps, 0, len(self.fixes) - 1)
        return np.where(self.contact[other] == self.contact[at], other, at)

    def _peers(self, at: np.ndarray, onward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many other passages on the same line were lost just beyond each fix, and how many not."""
        fixes = self.fixes
        if not len(self.moving):
            return np.zeros(len(at)), np.zeros(len(at))
        tree = KDTree(fixes.points_nm(self.moving), balanced_tree=False)
        apart_nm, neighbour = tree.query(fixes.points_nm(at), PEER_FIXES, distance_upper_bound=PEER_NM)
        asker, rank = np.nonzero(np.isfinite(apart_nm))
        peer = neighbour[asker, rank]
        fix = self.moving[peer]
        along = fixes.points_nm(fix + 1) - fixes.points_nm(fix)
        lengths = np.linalg.norm(along, axis=1) * np.linalg.norm(onward, axis=1)[asker]
        agreement = np.vecdot(along, onward[asker]) / np.maximum(lengths, 1e-12)
        beside_own = np.isin(self.contact[fix] - self.contact[at][asker], (0, 1)) & (
            fixes.ship[fix] == fixes.ship[at][asker]
        )
        # A ship coming the other way tells of the same stretch of water by when it was first heard.
        lost = np.where(agreement > 0, self.fading[peer], self.emerging[peer])
        # Two ships that go dark together must not excuse each other.
        own_end_s = fixes.time_s[at[asker] + (agreement <= 0)]
        partner = lost & (np.abs(fixes.time_s[fix] - own_end_s) <= FADES_WITHIN_S)
        usable = np.flatnonzero((np.abs(agreement) > 0.7) & ~beside_own & ~partner)
        nearest = usable[
            np.unique(asker[usable] * len(fixes) + self.contact[fix[usable]], return_index=True)[1]
        ]
        lost = lost[nearest]
        return np.bincount(asker[nearest], lost, len(at)), np.bincount(asker[nearest], ~lost, len(at))

    def _beyond_heard_area_nm(self, earlier: np.ndarray, at: np.ndarray) -> np.ndarray:
        """How far outside the outline of everything heard a ship gets, if it holds these courses."""
        fixes = self.fixes
        east, north = offset_nm(fixes.lat[earlier], fixes.lon[earlier], fixes.lat[at], fixes.lon[at])
        scale = AHEAD_NM / np.maximum(np.hypot(east, north), 0.05)
        middle_lon, area = self._heard_area
        lat, lon = moved(fixes.lat[at], fixes.lon[at] - middle_lon, east * scale, north * scale)
        return shapely.distance(area, shapely.points(lon, lat)) * NM_PER_DEGREE

    @cached_property
    def _heard_area(self) -> tuple[float, shapely.Geometry]:
        fixes = self.fixes.take(self.fixes.uncrowded(np.arange(len(self.fixes))))
        middle_lon = mean_lon(fixes.lon)
        # As one line, the positions need no Python object each.
        everything = shapely.linestrings(wrap_deg(fixes.lon - middle_lon), fixes.lat)
        return middle_lon, everything.convex_hull
