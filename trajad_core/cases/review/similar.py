"""The voyages that run the same way as a given one and stay near it, by Hausdorff distance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import directed_hausdorff

from trajad_core.ais.motion import Resampler
from trajad_core.ais.trajectories import Trajectories
from trajad_core.computing import computed_once
from trajad_core.geo import NM_PER_DEGREE, offset_nm, wrap_deg

POINTS = 64  # per route, evenly spaced along it, so that nothing depends on how often a ship reports
FINE_POINTS = 2000  # for the shortlist: POINTS cut the corners of a ferry's day of crossings
SHORTLIST = 10
BATCH = 24
# Thousands of voyages along one line can all be nearly as close as the best. Any of them will do.
MOST_BATCHES = 40
MOST_PROBES = 4
# A voyage is similar if it stays within this share of the route's extent, or within a fairway's width.
NEAR_SHARE = 0.06
NEAR_AT_LEAST_NM = 0.3
ROUND_TRIP_SLACK = 1.2  # there and back fits about as well either way, and is no reverse


@dataclass(frozen=True)
class Likeness:
    row: int
    distance_nm: float  # neither route is ever further than this from the other


@dataclass(frozen=True, eq=False)
class Routes:
    """Every trajectory as the same number of positions. Longitudes run on past 180° instead of jumping."""

    lat: np.ndarray
    lon: np.ndarray

    @classmethod
    def of(cls, trajectories: Trajectories, points: int = POINTS) -> Self:
        offsets, sailed_nm = trajectories.offsets, np.cumsum(np.nan_to_num(trajectories.steps().nm))
        wanted_nm = np.linspace(sailed_nm[offsets[:-1]], sailed_nm[offsets[1:] - 1], points, axis=1)
        rows = np.broadcast_to(np.arange(len(trajectories))[:, None], wanted_nm.shape)
        lat, lon = Resampler.at(offsets, sailed_nm, rows, wanted_nm).positions(
            trajectories.lat, trajectories.lon
        )
        return cls(lat, np.unwrap(lon, period=360))

    @computed_once
    def boxes(self) -> np.ndarray:
        """West, south, east and north of each route."""
        return np.column_stack([self.lon.min(1), self.lat.min(1), self.lon.max(1), self.lat.max(1)])

    def crossing(self, west: float, south: float, east: float, north: float) -> np.ndarray:
        """For each route, whether its box meets this one."""
        boxes = self.boxes
        apart_deg = np.abs(wrap_deg((boxes[:, 0] + boxes[:, 2] - west - east) / 2))
        reach_deg = (boxes[:, 2] - boxes[:, 0] + east - west) / 2
        return (apart_deg <= reach_deg) & (boxes[:, 1] <= north) & (boxes[:, 3] >= south)

    def extent_nm(self, row: int) -> float:
        west, south, east, north = self.boxes[row]
        return float(np.hypot((east - west) * np.cos(np.radians(south)), north - south) * NM_PER_DEGREE)

    def nearest(self, row: int, among: np.ndarray, count: int, within_nm: float) -> list[Likeness]:
        """The closest of the routes marked in `among` that run the same way, closest first.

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
        probes: set[int] = set()
        candidates = np.flatnonzero(at_least < within_nm)
        for _ in range(MOST_BATCHES):
            if not len(candidates):
                break
            candidates = candidates[np.argsort(at_least[candidates], kind="stable")]
            batch, candidates = candidates[:BATCH], candidates[BATCH:]
            theirs = on_plane(batch)
            from_ours = _to_lines_nm(ours, theirs)
            distance_nm = np.maximum(from_ours.max(axis=1), _to_lines_nm(theirs, ours).max(axis=1))
            along, against = (np.hypot(*(theirs - way)).sum(axis=1) for way in (ours, ours[..., ::-1]))
            fits = (along <= ROUND_TRIP_SLACK * against) & (distance_nm < within_nm)
            found += map(Likeness, batch[fits].tolist(), distance_nm[fits].tolist())
            found = sorted(found, key=lambda each: each.distance_nm)[:count]
            to_beat_nm = found[-1].distance_nm if len(found) == count else within_nm
            candidates = candidates[at_least[candidates] < to_beat_nm]

            # The point of ours that most of this batch miss by most is likely to rule out others too.
            probe = int(np.bincount(from_ours.argmax(axis=1)).argmax())
            if len(candidates) > BATCH and probe not in probes and len(probes) < MOST_PROBES:
                probes.add(probe)
                missed_nm = _to_lines_nm(ours[..., [probe]], on_plane(candidates))[:, 0]
                at_least[candidates] = np.maximum(at_least[candidates], missed_nm)
                candidates = candidates[at_least[candidates] < to_beat_nm]
        return found


def similar_voyages(
    trajectories: Trajectories, routes: Routes, row: int, among: np.ndarray, count: int = 3
) -> list[Likeness]:
    """The similar ones of the trajectories marked in `among`, closest first. `routes` are their `Routes`."""
    near_nm = max(NEAR_SHARE * routes.extent_nm(row), NEAR_AT_LEAST_NM)
    shortlist = routes.nearest(row, among, SHORTLIST, 2 * near_nm)  # measured roughly, so with room to spare
    fine = Routes.of(trajectories.take([row, *(each.row for each in shortlist)]), FINE_POINTS)
    ours, *others = np.stack(offset_nm(fine.lat[0].mean(), fine.lon[0].mean(), fine.lat, fine.lon), axis=-1)
    measured = [
        replace(
            each, distance_nm=max(directed_hausdorff(ours, theirs)[0], directed_hausdorff(theirs, ours)[0])
        )
        for each, theirs in zip(shortlist, others, strict=True)
    ]
    near = [each for each in measured if each.distance_nm <= near_nm]
    return sorted(near, key=lambda each: each.distance_nm)[:count]


def _to_lines_nm(points: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """From each point to the line of the same route. Both are (east and north, route, point)."""
    leg_east, leg_north = np.diff(lines)[:, :, None, :]
    east, north = points[..., None] - lines[:, :, None, :-1]
    share = np.clip((east * leg_east + north * leg_north) / (leg_east**2 + leg_north**2 + 1e-12), 0, 1)
    return np.sqrt(((east - share * leg_east) ** 2 + (north - share * leg_north) ** 2).min(axis=-1))
