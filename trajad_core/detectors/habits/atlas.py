"""What ships were seen doing where."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from trajad_core import geo
from trajad_core.detectors.habits import keys, tuning
from trajad_core.detectors.habits.motion import Motion
from trajad_core.detectors.habits.steps import MINUTE_S

MOST_PROBES = 300_000  # about 15 MB
TRAITS = (
    "ship",
    "day",
    "lat",
    "lon",
    "east",
    "north",
    "speed_kn",
    "cruise_kn",
    "turning",
    "circling",
    "slowness",
    "dip",
)
# Lengths, here and wherever the atlas is read, are for steps of a minute and grow with the step.
THINNING_CELL_NM = 0.5
FAR_NM = 60.0  # no witness is sought farther off
NO_WITNESS = -1  # the index of a placeholder row, used where no other ship passed


@dataclass(frozen=True, eq=False)
class Atlas:
    columns: dict[str, np.ndarray]  # a row per probe, and then the placeholder
    step_s: float

    @classmethod
    def of(cls, motion: Motion, probes: np.ndarray, step_s: float, seed: int) -> Atlas:
        if len(probes) > MOST_PROBES:
            probes = _thinned(motion, probes, THINNING_CELL_NM * step_s / MINUTE_S, seed)
        return cls({name: np.pad(getattr(motion, name)[probes], (0, 1)) for name in TRAITS}, step_s)

    @property
    def scale(self) -> float:
        return self.step_s / MINUTE_S

    def of_probes(self, *traits: str) -> list[np.ndarray]:
        """Columns without the placeholder."""
        return [self.columns[name][:NO_WITNESS] for name in traits]

    def away_nm(self, rows: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """From places to the piece of track that each of these probes stands for, over `scale`."""
        columns, nm_per_deg = self.columns, geo.NM_PER_DEGREE / self.scale
        east = geo.wrap_deg(lon - columns["lon"].take(rows)) * (np.cos(np.radians(lat)) * nm_per_deg)
        north = (lat - columns["lat"].take(rows)) * nm_per_deg
        along = np.abs(east * columns["east"].take(rows) + north * columns["north"].take(rows))
        covered = np.minimum(along, columns["speed_kn"].take(rows) * (tuning.STEPS_PER_PROBE / 2 / 60))
        away_nm = np.sqrt(np.maximum(east**2 + north**2 - covered * (2 * along - covered), 0))
        away_nm[rows == NO_WITNESS] = FAR_NM
        return away_nm


def _thinned(motion: Motion, probes: np.ndarray, cell_nm: float, seed: int) -> np.ndarray:
    """Keeps all of the quiet places, and of busy ones as many different ships as fit."""
    cells = geo.Grid(cell_nm).cells(motion.lat[probes], motion.lon[probes])
    place = keys.mixed(cells, keys.of_courses(motion.east[probes], motion.north[probes]))
    order = np.random.default_rng(seed).permutation(len(probes))
    for key in (keys.mixed(place, motion.ship[probes]), place):
        seen = np.minimum(keys.times_seen(key[order]), np.iinfo(np.uint16).max).astype(np.uint16)
        order = order[np.argsort(seen, kind="stable")]
    return probes[np.sort(order[:MOST_PROBES])]
