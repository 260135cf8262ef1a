"""Fixes of many ships in flat arrays, and the step that leads to each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from trajad_core import geo, ragged
from trajad_core.computing import computed_once

# Publishers round positions to whole minutes of arc, two decimals or three, and long-range messages to
# tenths of a minute. Such a ship seems to weave, stand still and hop.
ROUNDINGS_DEG = (1 / 60, 0.01, 1 / 600, 0.001)
COARSE_DEG = 0.01  # from here on, one hop is more than a ship sails between two reports
_ON_GRID = 0.01  # of a cell: what five decimals or a 32-bit float leave over
SHORTEST_SILENCE_S, USUAL_WAITS = 600.0, 4  # a ship at rest reports every three minutes, and some are lost
LONGEST_SILENCE_S = 48 * 3600  # a ship that is unheard for longer has been somewhere else


def codes(column: pl.Series) -> np.ndarray:
    """Numbers that differ wherever the values of a Categorical do."""
    return column.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def ship_and_time(ship: np.ndarray, time_ms: pl.Series) -> np.ndarray:
    """Both as one number, so that one sorted search never pairs two ships."""
    time_ms = time_ms.round() if time_ms.dtype.is_float() else time_ms
    return ship.astype(np.int64) << 43 | time_ms.cast(pl.Int64).to_numpy()


def changes(values: np.ndarray) -> np.ndarray:
    """True at the first element and wherever the value differs from the one before."""
    changed = np.ones(len(values), dtype=bool)
    changed[1:] = values[1:] != values[:-1]
    return changed


def runs(first: np.ndarray) -> np.ndarray:
    """Offsets of the runs that start where `first` is true."""
    return np.append(np.flatnonzero(first), len(first))


def spread(per_run: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Give each element its run's value."""
    return np.repeat(per_run, np.diff(offsets))


@dataclass(frozen=True, eq=False)
class Steps:
    """Entry i describes the step from fix i-1 to fix i, and is zero where `first` starts a ship or track."""

    first: np.ndarray
    time_ms: np.ndarray
    lat: np.ndarray
    lon: np.ndarray

    @classmethod
    def of(cls, offsets: np.ndarray, time_s: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> Steps:
        """From tracks laid end to end: track i owns the fixes `offsets[i]:offsets[i + 1]`."""
        first = np.zeros(len(lat), bool)
        first[offsets[:-1]] = True
        return cls(first, time_s * 1000, lat, lon)

    def where(self, keep: np.ndarray) -> Steps:
        """The steps between the fixes that are kept."""
        at = np.flatnonzero(keep)
        first = np.zeros(len(at) + 1, bool)
        first[np.searchsorted(at, np.flatnonzero(self.first))] = True
        return Steps(first[:-1], self.time_ms[at], self.lat[at], self.lon[at])

    def _from_previous(self, values: np.ndarray) -> np.ndarray:
        values = np.concatenate([[0.0], values])[: len(self.first)]
        values[self.first] = 0
        return values

    @computed_once
    def seconds(self) -> np.ndarray:
        return self._from_previous(np.diff(self.time_ms) / 1000)

    @computed_once
    def nm(self) -> np.ndarray:
        return self._from_previous(geo.steps_nm(self.lat, self.lon)[:-1])

    @computed_once
    def kn(self) -> np.ndarray:
        return self.nm / np.maximum(self.seconds, 1) * 3600

    @computed_once
    def silent(self) -> np.ndarray:
        """The steps that last far longer than one beside them."""
        beside_s = np.minimum(np.roll(self.seconds, 1), np.roll(self.seconds, -1))
        beside_s = np.where(
            beside_s > 0, beside_s, np.maximum(np.roll(self.seconds, 1), np.roll(self.seconds, -1))
        )
        return self.seconds > np.maximum(SHORTEST_SILENCE_S, USUAL_WAITS * beside_s)

    @computed_once
    def rounding_deg(self) -> np.ndarray:
        """For each fix, the widest of ROUNDINGS_DEG that fits all positions of its track, or 0."""
        offsets = runs(self.first)
        on_grid = [self._on_grid(cell_deg, offsets) for cell_deg in ROUNDINGS_DEG]
        return spread(np.select(on_grid, ROUNDINGS_DEG), offsets)

    def _on_grid(self, cell_deg: float, offsets: np.ndarray) -> np.ndarray:
        def fits(at: np.ndarray) -> np.ndarray:
            cells = np.array([self.lat[at], self.lon[at]]) / cell_deg
            return (np.abs(cells - np.rint(cells)) < _ON_GRID).all(axis=0)

        # One fix rules out nearly every ship, so unrounded data costs little.
        rounded = fits(offsets[:-1])
        at, chosen = ragged.gather(offsets, np.flatnonzero(rounded))
        rounded[rounded] = np.logical_and.reduceat(fits(at), chosen[:-1])
        return rounded

    @computed_once
    def coarse(self) -> np.ndarray:
        return self.rounding_deg >= COARSE_DEG

    @computed_once
    def hop_nm(self) -> np.ndarray:
        """How far coarse rounding alone can move a ship in each step: across a cell, corner to corner."""
        return self.coarse * self.rounding_deg * (np.sqrt(2) * geo.NM_PER_DEGREE)

    @computed_once
    def sure_nm(self) -> np.ndarray:
        """The part of each step that rounding cannot explain."""
        return np.maximum(self.nm - self.hop_nm, 0) if self.coarse.any() else self.nm

    def clock_ms(self, legs: np.ndarray) -> np.ndarray:
        """A time that rises through these runs of fixes end to end, for interpolating in all at once."""
        # Whole milliseconds are exact in floats, so no result depends on a ship's place in the arrays.
        elapsed_ms = np.diff(self.time_ms, prepend=0)
        elapsed_ms[legs[:-1]] = 1
        return np.cumsum(elapsed_ms).astype(np.float64)

    def between(self, start: np.ndarray | slice, end: np.ndarray | slice) -> np.ndarray:
        """Miles between any fixes."""
        return geo.distance_nm(self.lat[start], self.lon[start], self.lat[end], self.lon[end])

    @computed_once
    def unwrapped_lon(self) -> np.ndarray:
        """Longitudes that run on past 180°."""
        laps = np.rint(self._from_previous(np.diff(self.lon)) / 360)
        if not laps.any():
            return self.lon
        laps, offsets = np.cumsum(laps), runs(self.first)
        return self.lon - 360 * (laps - spread(laps[offsets[:-1]], offsets))

    def extent_nm(self, offsets: np.ndarray) -> np.ndarray:
        """The diagonal of the box around each run of fixes."""
        starts = offsets[:-1]
        north, east = (
            np.maximum.reduceat(degrees, starts) - np.minimum.reduceat(degrees, starts)
            for degrees in (self.lat, self.unwrapped_lon)
        )
        return np.hypot(north, east * np.cos(np.radians(self.lat[starts]))) * geo.NM_PER_DEGREE


def silent_after_s(time_s: np.ndarray) -> float:
    """For one ship's times: a longer step is a silence, which no map may draw as its track."""
    return (
        max(SHORTEST_SILENCE_S, USUAL_WAITS * float(np.median(np.diff(time_s))))
        if len(time_s) > 1
        else np.inf
    )


# Positions that a publisher has rounded: the ship seems to weave, stand still and hop.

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
