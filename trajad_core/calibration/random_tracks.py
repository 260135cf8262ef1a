"""The paper's stand-ins for anomalies: straight legs between random waypoints."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely
from scipy import ndimage

from trajad_core import coast, geo, ragged
from trajad_core.ais.trajectories import Trajectories, as_times
from trajad_core.features.clustering import subsample
from trajad_core.features.points import MARGIN, Scaling
from trajad_core.geo import course_deg

# The water that some traffic could reach, inside its own extent.

CELLS = 200  # along each side of the model's area
MOST_TO_TRACE = 500  # trajectories: enough to show every canal that is in use
ANY_NEIGHBOUR = np.ones((3, 3), bool)


@dataclass(frozen=True, eq=False)
class Waters:
    """Places are east and north on the area's scale of 0 to 1, along the last axis."""

    navigable: np.ndarray  # a row per cell east, a column per cell north
    cells: np.ndarray  # the navigable ones, a row each

    @classmethod
    def around(cls, traffic: Trajectories, scaling: Scaling) -> Waters:
        area = scaling.area
        traced = traffic.take(subsample(np.arange(len(traffic)), MOST_TO_TRACE, seed=0))
        traced = traced.resampled(scaling.step_s / 2)
        places = np.column_stack(area.scale(traced.lat, traced.lon))
        # The area has a margin, into which only a few strays reach.
        inside = places[(np.abs(places - 0.5) <= 0.5 / MARGIN).all(axis=1)]
        cells = _cells(inside if len(inside) else places)
        sailed, extent = np.zeros((2, CELLS, CELLS), bool)
        sailed[cells] = True
        extent[tuple(slice(axis.min(), axis.max() + 1) for axis in cells)] = True

        lat, lon = area.unscale(*(np.argwhere(extent).T + 0.5) / CELLS)
        lon = area.lon + geo.wrap_deg(lon - area.lon)
        land = coast.land_in(lon.min() - 0.01, lat.min() - 0.01, lon.max() + 0.01, lat.max() + 0.01)
        water = np.zeros_like(extent)
        water[extent] = ~shapely.contains_xy(land, lon, lat)
        # Where ships sail there is water, although the coastline takes canals and rivers for land.
        bodies, _ = ndimage.label(water | sailed, ANY_NEIGHBOUR)
        navigable = np.isin(bodies, bodies[sailed])
        return cls(navigable, np.ascontiguousarray(np.argwhere(navigable)))

    def anywhere(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return (rng.choice(self.cells, count) + rng.random((count, 2))) / CELLS

    def towards(self, start: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """How far a ship gets on a straight line to each goal: the goal, or its last place short of land."""
        ways = start + np.linspace(0, 1, CELLS)[:, None, None] * (goals - start)
        afloat = np.logical_and.accumulate(self.navigable[_cells(ways)], axis=0)
        return ways[np.maximum(afloat.sum(axis=0) - 1, 0), np.arange(len(goals))]


def _cells(places: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(np.moveaxis(np.clip(places * CELLS, 0, CELLS - 1).astype(np.intp), -1, 0))


# The paper's stand-ins for anomalies: straight legs between random waypoints.

FEWEST_LEGS, MOST_LEGS = 5, 9
MOST_FIXES = 5000  # bounds the work where ordinary speeds are tiny for the area
GOALS_TRIED = 12  # for each leg, in search of one that no land blocks
ROUTES_TRIED = 4  # for each route: the most widely spread one is taken


@dataclass(frozen=True, eq=False)
class RandomRoutes:
    """Route i has the waypoints `offsets[i]:offsets[i + 1]`, as east and north on the area's scale."""

    offsets: np.ndarray
    waypoints: np.ndarray
    speed_kn: np.ndarray

    @classmethod
    def drawn(
        cls,
        waypoints_of: Callable[[int, np.random.Generator], np.ndarray],
        scaling: Scaling,
        count: int,
        seed: int,
    ) -> RandomRoutes:
        """Each at one ordinary speed. `waypoints_of` draws a given number of waypoints."""
        rng = np.random.default_rng([seed, 1])  # not the stream that RAND draws its diagnostic points from
        routes, speed_kn = [], []
        for _ in range(count):
            routes.append(waypoints_of(int(rng.integers(FEWEST_LEGS, MOST_LEGS + 1)) + 1, rng))
            speed_kn.append(rng.uniform(*scaling.ordinary_speed_kn))
        offsets = ragged.offsets_of(np.array([len(route) for route in routes]))
        return cls(offsets, np.concatenate(routes), np.array(speed_kn))

    @classmethod
    def on(cls, waters: Waters, scaling: Scaling, count: int, seed: int) -> RandomRoutes:
        def attempt(wanted: int, rng: np.random.Generator) -> np.ndarray:
            route = [waters.anywhere(1, rng)[0]]
            for _ in range(wanted - 1):
                goals = waters.anywhere(GOALS_TRIED, rng)
                ends = waters.towards(route[-1], goals)
                # The first goal in plain sight or, in narrow waters, the longest way towards any.
                in_sight = np.isclose(ends, goals).all(axis=1)
                route.append(ends[np.where(in_sight, np.inf, np.hypot(*(ends - route[-1]).T)).argmax()])
            return np.array(route)

        def waypoints_of(wanted: int, rng: np.random.Generator) -> np.ndarray:
            # One route that is caught in a creek, or happens to keep to a lane, would set the threshold.
            routes = (attempt(wanted, rng) for _ in range(ROUTES_TRIED))
            return max(routes, key=lambda route: np.linalg.det(np.cov(route.T)))

        return cls.drawn(waypoints_of, scaling, count, seed)

    def sailed(self, scaling: Scaling) -> Trajectories:
        """With the course following the path."""
        tracks = []
        routes = zip(np.split(self.waypoints, self.offsets[1:-1]), self.speed_kn.tolist(), strict=True)
        for number, (waypoints, speed_kn) in enumerate(routes, 1):
            legs = np.diff(waypoints, axis=0)
            reached_nm = np.concatenate([[0], np.cumsum(np.hypot(*legs.T))]) * scaling.area.side_nm
            step_nm = max(speed_kn * scaling.step_s / 3600, reached_nm[-1] / MOST_FIXES)
            length_nm = max(reached_nm[-1], step_nm)  # a route that land hems in still takes some time
            along_nm = np.linspace(0, length_nm, int(length_nm / step_nm) + 2)
            lat, lon = scaling.area.unscale(*(np.interp(along_nm, reached_nm, axis) for axis in waypoints.T))
            leg = np.minimum(np.searchsorted(reached_nm, along_nm, side="right") - 1, len(legs) - 1)
            name = f"random-{number}"
            fixes: dict[str, object] = {
                "trajectory_id": name,
                "mmsi": name,
                "time": as_times(along_nm / speed_kn * 3600),
            }
            fixes |= {"lat": lat, "lon": lon, "sog": speed_kn, "cog": course_deg(*legs[leg].T)}
            tracks.append(pl.DataFrame(fixes))
        return Trajectories.from_fixes(pl.concat(tracks))


def random_trajectories(traffic: Trajectories, count: int, seed: int) -> Trajectories:
    """Random tracks on the waters of some traffic."""
    scaling = Scaling.fit(traffic)
    return RandomRoutes.on(Waters.around(traffic, scaling), scaling, count, seed).sailed(scaling)
