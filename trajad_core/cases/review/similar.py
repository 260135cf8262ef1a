"""The voyages whose routes are closest to a given one, by Hausdorff distance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import directed_hausdorff

from trajad_core.ais.trajectories import Trajectories
from trajad_core.geo import NM_PER_DEGREE, offset_nm, wrap_deg

POINTS = 64  # per route, evenly spaced along it, so that nothing depends on how often a ship reports
FINE_POINTS = 2000  # for the shortlist: POINTS cut the corners of a ferry's day of crossings
SHORTLIST = 10
BATCH = 24
# Thousands of voyages along one line can all be nearly as close as the best. Any of them will do.
MOST_BATCHES = 40
MOST_WITNESSES = 4


@dataclass(frozen=True)
class Likeness:
    row: int
    distance_nm: float  # neither route is ever further than this from the other
    same_way: bool


@dataclass(frozen=True, eq=False)
class Routes:
    """Every trajectory as the same number of positions. Longitudes run on past 180° instead of jumping."""

    lat: np.ndarray
    lon: np.ndarray

    @classmethod
    def of(cls, trajectories: Trajectories, points: int = POINTS) -> Self:
        first, last = trajectories.offsets[:-1], trajectories.offsets[1:] - 1
        lat = trajectories.lat
        east_deg = wrap_deg(np.diff(trajectories.lon, prepend=0))
        east_deg[first] = 0
        shrink = np.repeat(np.cos(np.radians(lat[first])), np.diff(trajectories.offsets))
        leg_deg = np.sqrt((east_deg * shrink) ** 2 + np.diff(lat, prepend=0) ** 2) + 1e-9
        along = np.cumsum(leg_deg)  # all routes end to end, so that one interpolation serves them all
        wanted = np.linspace(along[first], along[last], points, axis=1)
        travelled_deg = np.interp(wanted, along, np.cumsum(east_deg))
        lon = trajectories.lon[first, None] + travelled_deg - travelled_deg[:, :1]
        return cls(np.interp(wanted, along, lat), lon)

    @cached_property
    def boxes(self) -> np.ndarray:
        """West, south, east and north of each route."""
        return np.column_stack([self.lon.min(1), self.lat.min(1), self.lon.max(1), self.lat.max(1)])

    def crossing(self, west: float, south: float, east: float, north: float) -> np.ndarray:
        """For each route, whether its box meets this one."""
        boxes = self.boxes
        apart_deg = np.abs(wrap_deg((boxes[:, 0] + boxes[:, 2] - west - east) / 2))
        reach_deg = (boxes[:, 2] - boxes[:, 0] + east - west) / 2
        return (apart_deg <= reach_deg) & (boxes[:, 1] <= north) & (boxes[:, 3] >= south)

    def nearest(self, row: int, among: np.ndarray, count: int = 3) -> list[Likeness]:
        """The closest of the routes marked in `among`, closest first.

        Few distances are worked out in full. A route is at least as far as the sides of its box are
        from ours, and as it is from any one point of ours, and these bounds rule out the rest.
        """
        origin_lat, origin_lon = self.lat[row].mean(), self.lon[row].mean()
        east_nm = NM_PER_DEGREE * np.cos(np.radians(origin_lat))
        origin_lons = self.lon[:, 0] - wrap_deg(self.lon[:, 0] - origin_lon)  # on each route's side of 180°

        def on_plane(rows: np.ndarray) -> np.ndarray:
            east = (self.lon[rows] - origin_lons[rows, None]) * east_nm
            return np.array([east, (self.lat[rows] - origin_lat) * NM_PER_DEGREE], np.float32)

        ours = on_plane(np.array([row]))
        east_sides = (self.boxes[:, ::2] - origin_lons[:, None]) * east_nm
        sides = np.hstack([east_sides, self.boxes[:, 1::2] * NM_PER_DEGREE])
        at_least = np.where(among, np.abs(sides - sides[row]).max(axis=1), np.inf)
        at_least[row] = np.inf

        found: list[Likeness] = []
        witnesses: set[int] = set()
        hopeful = np.flatnonzero(np.isfinite(at_least))
        for _ in range(MOST_BATCHES):
            if not len(hopeful):
                break
            hopeful = hopeful[np.argsort(at_least[hopeful], kind="stable")]
            batch, hopeful = hopeful[:BATCH], hopeful[BATCH:]
            theirs = on_plane(batch)
            from_ours = _to_lines_nm(ours, theirs)
            distance_nm = np.maximum(from_ours.max(axis=1), _to_lines_nm(theirs, ours).max(axis=1))
            along, against = (np.hypot(*(theirs - way)).sum(axis=1) for way in (ours, ours[..., ::-1]))
            same_way = along <= 2 * against  # a round trip fits about as well either way, and is no reverse
            found += map(Likeness, batch.tolist(), distance_nm.tolist(), same_way.tolist())
            found = sorted(found, key=lambda each: each.distance_nm)[:count]
            to_beat_nm = found[-1].distance_nm if len(found) == count else np.inf
            hopeful = hopeful[at_least[hopeful] < to_beat_nm]

            # The point of ours that most of this batch miss by most is likely to rule out others too.
            witness = int(np.bincount(from_ours.argmax(axis=1)).argmax())
            if len(hopeful) > BATCH and witness not in witnesses and len(witnesses) < MOST_WITNESSES:
                witnesses.add(witness)
                missed_nm = _to_lines_nm(ours[..., [witness]], on_plane(hopeful))[:, 0]
                at_least[hopeful] = np.maximum(at_least[hopeful], missed_nm)
                hopeful = hopeful[at_least[hopeful] < to_beat_nm]
        return found


def similar_voyages(
    trajectories: Trajectories, routes: Routes, row: int, among: np.ndarray, count: int = 3
) -> list[Likeness]:
    """The closest of the trajectories marked in `among`, closest first. `routes` are their `Routes`."""
    shortlist = routes.nearest(row, among, SHORTLIST)
    fine = Routes.of(trajectories.take([row, *(each.row for each in shortlist)]), FINE_POINTS)
    ours, *others = np.stack(offset_nm(fine.lat[0].mean(), fine.lon[0].mean(), fine.lat, fine.lon), axis=-1)
    measured = [
        replace(
            each, distance_nm=max(directed_hausdorff(ours, theirs)[0], directed_hausdorff(theirs, ours)[0])
        )
        for each, theirs in zip(shortlist, others, strict=True)
    ]
    return sorted(measured, key=lambda each: each.distance_nm)[:count]


def _to_lines_nm(points: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """From each point to the line of the same route. Both are (east and north, route, point)."""
    leg_east, leg_north = np.diff(lines)[:, :, None, :]
    east, north = points[..., None] - lines[:, :, None, :-1]
    share = np.clip((east * leg_east + north * leg_north) / (leg_east**2 + leg_north**2 + 1e-12), 0, 1)
    return np.sqrt(((east - share * leg_east) ** 2 + (north - share * leg_north) ** 2).min(axis=-1))
