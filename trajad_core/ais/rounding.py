"""Positions that a publisher has rounded: the ship seems to weave, stand still and hop."""

import numpy as np

from trajad_core import geo
from trajad_core.ais.steps import ROUNDINGS_DEG, Steps, runs, spread

SMOOTHING_S = (240, 120, 120, 60, 60, 60, 30, 15)  # the short passes take out the kinks that clipping leaves
AT_ONCE = 65_536  # positions, whose working arrays stay in the cache


def may_be_rounded(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Whether each position, taken alone, is a rounded one. A precise one seldom falls on the grid."""
    rounded = np.zeros(len(lat), bool)
    for cell_deg in ROUNDINGS_DEG[-2:]:  # the wider grids lie on these
        for start in range(0, len(lat), AT_ONCE):
            at = start + np.flatnonzero(_near_a_line(lat[start : start + AT_ONCE], cell_deg))
            at = at[_near_a_line(lon[at], cell_deg)]
            rounded[at] |= _on_a_line(lat[at], cell_deg) & _on_a_line(lon[at], cell_deg)
    return rounded


def _near_a_line(degrees: np.ndarray, cell_deg: float) -> np.ndarray:
    """A quick first test."""
    cells = degrees * (1 / cell_deg)
    cells -= np.rint(cells)
    return np.abs(cells, out=cells) < 1e-4 / cell_deg


def _on_a_line(degrees: np.ndarray, cell_deg: float) -> np.ndarray:
    """As a file would give it: with four decimals or more, perhaps as a 32-bit float."""
    line_deg = np.rint(degrees / cell_deg) * cell_deg
    written = [line_deg.round(decimals) for decimals in (4, 5, 6)]
    return np.any(np.isclose(degrees, written, atol=1.1e-6, rtol=6e-8), axis=0)


def unrounded(steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    """Latitudes and longitudes on a smooth path that keeps every rounded fix inside its cell."""
    if not (cells := steps.rounding_deg).any():
        return steps.lat, steps.lon
    at = np.flatnonzero(cells)
    rounded = Steps(steps.first[at], steps.time_ms[at], steps.lat[at], steps.lon[at])
    offsets = runs(rounded.first)
    clock_ms = rounded.clock_ms(offsets)
    # As far back as ahead, or the ends would be drawn along the track.
    room_ms = np.minimum(
        clock_ms - spread(clock_ms[offsets[:-1]], offsets),
        spread(clock_ms[offsets[1:] - 1], offsets) - clock_ms,
    )

    def smooth(given: np.ndarray) -> np.ndarray:
        path, least, most = given, given - cells[at] / 2, given + cells[at] / 2
        for seconds in SMOOTHING_S:
            reach_ms = np.minimum(room_ms, seconds * 1000)
            around = np.interp(clock_ms - reach_ms, clock_ms, path) + np.interp(
                clock_ms + reach_ms, clock_ms, path
            )
            path = np.clip(path / 2 + around / 4, least, most)
        return path

    lat, lon = steps.lat.copy(), steps.lon.copy()
    lat[at], lon[at] = smooth(rounded.lat), geo.wrap_deg(smooth(rounded.unwrapped_lon))
    return lat, lon
