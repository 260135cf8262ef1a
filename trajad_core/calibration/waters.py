"""The water that some traffic could reach, inside its own extent."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage

from trajad_core import coast, geo
from trajad_core.ais.trajectories import Trajectories
from trajad_core.features.area import MARGIN
from trajad_core.features.clustering import subsample
from trajad_core.features.points import Scaling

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
        return cls(navigable, np.argwhere(navigable))

    def anywhere(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return (rng.choice(self.cells, count) + rng.random((count, 2))) / CELLS

    def towards(self, start: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """How far a ship gets on a straight line to each goal: the goal, or its last place short of land."""
        ways = start + np.linspace(0, 1, CELLS)[:, None, None] * (goals - start)
        afloat = np.logical_and.accumulate(self.navigable[_cells(ways)], axis=0)
        return ways[np.maximum(afloat.sum(axis=0) - 1, 0), np.arange(len(goals))]


def _cells(places: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(np.moveaxis(np.clip(places * CELLS, 0, CELLS - 1).astype(np.intp), -1, 0))
