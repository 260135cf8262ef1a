"""All reports as flat arrays, track by track, and the stretches that the rules cut from them."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from trajad_core import ragged
from trajad_core.ais.motion import Resampler
from trajad_core.ais.steps import Steps, changes, unrounded
from trajad_core.computing import compiled, computed_once
from trajad_core.geo import course_deg, distance_nm, offset_nm, points_nm, steps_nm

THIN_S = 120  # over two minutes, a GPS error of metres no longer reads as speed
INTERVALS = 20  # the reports on each side of a fix that set the ship's own rate
CITED = ("mmsi", "name", "ship_type", "trajectory_id", "lat", "lon")  # what an event takes from a report


def groups(count: int, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A group number for each of `count` things, shared by those that links from `one` to `other` connect."""
    links = coo_array((np.ones(len(one)), (one, other)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)


class Stretches(NamedTuple):
    """Stretch i runs from fix `first[i]` to fix `last[i]` of one track."""

    first: np.ndarray
    last: np.ndarray

    @classmethod
    def of_steps(cls, marked: np.ndarray) -> Stretches:
        """The runs of marked steps. Step i leads from fix i to the next."""
        edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
        return cls(edges[::2], edges[1::2])

    def where(self, keep: np.ndarray) -> Stretches:
        return Stretches(self.first[keep], self.last[keep])

    def breaks(self) -> Stretches:
        """What lies between each stretch and the next, which may be of another track."""
        return Stretches(self.last[:-1], self.first[1:])

    def joined(self, across: np.ndarray) -> Stretches:
        """With the marked breaks closed."""
        if not len(self.first):
            return self
        return Stretches(self.first[np.append(True, ~across)], self.last[np.append(~across, True)])

    def total(self, per_step: np.ndarray) -> np.ndarray:
        """The sum over each stretch's steps, of which it has at least one."""
        return np.add.reduceat(per_step, np.column_stack(self).ravel(), dtype=np.float64)[::2]

    def steps(self) -> np.ndarray:
        """Every step of every stretch."""
        return Stretches(self.first, self.last - 1).fixes()[0]

    def fixes(self) -> tuple[np.ndarray, np.ndarray]:
        """Every fix of every stretch, and the stretch that each belongs to."""
        offsets = ragged.offsets_of(self.last - self.first + 1)
        owner = ragged.owners(offsets)
        return self.first[owner] + ragged.places(offsets), owner


@dataclass(eq=False)
class Fixes:
    reports: pl.DataFrame
    mmsi_of_ships: pl.Series  # by ship number
    row: np.ndarray  # where each fix is in `reports`
    ship: np.ndarray  # one number for each MMSI
    track: np.ndarray  # one number for each sender: two ships on one MMSI have two
    time_s: np.ndarray
    lat: np.ndarray
    lon: np.ndarray

    @classmethod
    def of(cls, reports: pl.DataFrame) -> Fixes:
        ship = reports["mmsi"].to_physical().rle_id().to_numpy().astype(np.int32)
        time_s = reports["time"].dt.epoch("ms").to_numpy() / 1000
        track = ship * (np.max(reports["track"].to_numpy()).item() + 1) + reports["track"].to_numpy()
        row = np.arange(len(reports), dtype=np.int32)
        mmsis = reports["mmsi"].filter(changes(ship)).cast(pl.String)
        fixes = cls(
            reports, mmsis, row, ship, track, time_s, *(reports[x].to_numpy() for x in ("lat", "lon"))
        )
        return fixes.take(np.argsort(track, kind="stable")) if reports["track"].max() else fixes

    def unrounded(self) -> Fixes:
        """On a smooth path where positions were rounded. The reports change too."""
        lat, lon = unrounded(Steps(changes(self.track), self.time_s * 1000, self.lat, self.lon))
        if lat is self.lat:
            return self
        fix = self.at_rows(np.arange(len(self)))
        return replace(self, reports=self.reports.with_columns(lat=lat[fix], lon=lon[fix]), lat=lat, lon=lon)

    def take(self, at: np.ndarray) -> Fixes:
        arrays = (self.row, self.ship, self.track, self.time_s, self.lat, self.lon)
        return Fixes(self.reports, self.mmsi_of_ships, *(array[at] for array in arrays))

    def at_rows(self, rows: np.ndarray) -> np.ndarray:
        """The fixes that these rows of `reports` became."""
        return self._fix_of_row[rows]

    @computed_once
    def _fix_of_row(self) -> np.ndarray:
        fix = np.empty(len(self.reports), np.int32)
        fix[self.row] = np.arange(len(self), dtype=np.int32)
        return fix

    def __len__(self) -> int:
        return len(self.row)

    @computed_once
    def thinned(self) -> Fixes:
        # Never `self`: an object that holds itself keeps its arrays until the next full garbage collection.
        return copy(self.one_in(THIN_S))

    def one_in(self, seconds: float) -> Fixes:
        """One fix in each such time, and both ends of every track and silence."""
        slot = self.time_s / seconds
        np.floor(slot, out=slot)
        before_silence = self.step_s > 2 * seconds
        keep = changes(slot) | before_silence | np.roll(before_silence, 1)
        return self if keep.all() else self.take(np.flatnonzero(keep))

    @computed_once
    def step_s(self) -> np.ndarray:
        """The time to the next fix; infinite at the end of a track."""
        seconds = np.full(len(self), np.inf)
        np.subtract(self.time_s[1:], self.time_s[:-1], out=seconds[:-1], where=~changes(self.track)[1:])
        return seconds

    @computed_once
    def step_nm(self) -> np.ndarray:
        return steps_nm(self.lat, self.lon)

    @computed_once
    def step_kn(self) -> np.ndarray:
        return self.step_nm / np.maximum(self.step_s, 1) * 3600

    @computed_once
    def sog(self) -> np.ndarray:
        return self.numbers("sog")

    @computed_once
    def heading_deg(self) -> np.ndarray:
        """Without a heading, the course."""
        return np.where(np.isfinite(given := self.numbers("heading")), given, self.numbers("cog"))

    def intervals_s(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ship's median wait round each report (NaN if it has few), and one that it often reaches."""
        at = self.at_rows(rows)[:, None]
        around = at + np.delete(np.arange(-INTERVALS, INTERVALS + 1), INTERVALS)
        inside = np.clip(around, 0, len(self) - 1)
        own = (around == inside) & (self.track[inside] == self.track[at])
        ordered_s = np.sort(np.where(own, self.step_s[inside], np.inf), axis=1)
        count = np.isfinite(ordered_s).sum(axis=1)
        median_s, long_s = (
            ordered_s[np.arange(len(at)), (share * (count - 1)).astype(int)] for share in (0.5, 0.95)
        )
        return np.where(count >= 4, median_s, np.nan), long_s

    def during(self, mmsi: pl.Series, start_s: np.ndarray, end_s: np.ndarray) -> Stretches:
        """For each of these ships, the fixes of its first track from one time to the other, at least one."""
        ship = mmsi.replace_strict(self.mmsi_of_ships, np.arange(len(self.mmsi_of_ships))).to_numpy()
        track = self.track[np.searchsorted(self.ship, ship)]
        # Each track's times are offset, so that one sorted search never pairs two ships.
        offset_s, clock_s = track * 1e10, self.track * 1e10 + self.time_s
        first = np.searchsorted(clock_s, offset_s + start_s)
        first = np.minimum(first, np.searchsorted(self.track, track, "right") - 1)
        return Stretches(first, np.maximum(np.searchsorted(clock_s, offset_s + end_s, "right") - 1, first))

    def ships_with(self, marked: np.ndarray, least: int = 1) -> np.ndarray:
        """By ship number, whether at least so many of its fixes are marked."""
        firsts = np.searchsorted(self.ship, np.arange(len(self.mmsi_of_ships) + 1, dtype=self.ship.dtype))
        return np.diff(np.searchsorted(np.flatnonzero(marked), firsts)) >= least

    def reach(self, at: np.ndarray, seconds: float | np.ndarray, longest_step_s: float) -> np.ndarray:
        """The first fixes at least so many seconds after these, or before if negative.

        None lies beyond a step longer than `longest_step_s`, and so none on another track.
        """
        if not len(at):
            return at
        if longest_step_s not in self._spell_ends:
            self._spell_ends[longest_step_s] = np.flatnonzero(self.step_s > longest_step_s)
        ends = self._spell_ends[longest_step_s]
        by_ms = np.rint(np.multiply(seconds, 1000.0)) * np.ones(len(at))
        return _reach(self.time_s, ends, at.astype(np.int64), by_ms)

    @computed_once
    def _spell_ends(self) -> dict[float, np.ndarray]:
        """By a step's length, the fixes that a longer one follows."""
        return {}

    def on_clock(
        self, steps: np.ndarray, tick_s: float, beyond_s: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each tick of a common clock within these steps: the step, the tick, latitude and longitude.

        Each step is carried on for `beyond_s`.
        """
        ends_s = self.time_s[steps], self.time_s[steps + 1] + beyond_s
        first, following = (np.ceil(time_s / tick_s).astype(np.int64) for time_s in ends_s)
        tick, owner = Stretches(first, following - 1).fixes()
        step = steps[owner]
        share = (tick * tick_s - self.time_s[step]) / self.step_s[step]
        return step, tick, *Resampler(step, step + 1, share).positions(self.lat, self.lon)

    def points_nm(self, at: np.ndarray | slice) -> np.ndarray:
        return points_nm(self.lat[at], self.lon[at])

    def seconds(self, stretches: Stretches) -> np.ndarray:
        """How long each stretch lasts; infinite if its ends are of two tracks."""
        first, last = stretches
        return np.where(self.track[first] == self.track[last], self.time_s[last] - self.time_s[first], np.inf)

    def miles(self, stretches: Stretches) -> np.ndarray:
        """From each stretch's first fix straight to its last."""
        first, last = stretches
        return distance_nm(self.lat[first], self.lon[first], self.lat[last], self.lon[last])

    def knots(self, stretches: Stretches) -> np.ndarray:
        return self.miles(stretches) * 3600 / np.maximum(self.seconds(stretches), 1)

    def courses_deg(self, stretches: Stretches) -> np.ndarray:
        """Made good, from each stretch's first fix to its last."""
        first, last = stretches
        return course_deg(*offset_nm(self.lat[first], self.lon[first], self.lat[last], self.lon[last]))

    def numbers(self, column: str) -> np.ndarray:
        """A reported number at each fix, NaN where it is missing."""
        if column not in self.reports.columns:
            return np.full(len(self), np.nan, np.float32)
        return self._cells(column).cast(pl.Float32).to_numpy()

    def says(self, column: str, *values: str) -> np.ndarray:
        """Whether a reported text, such as the status, is one of these at each fix."""
        if column not in self.reports.columns:
            return np.zeros(len(self), bool)
        return self._cells(column).is_in(values).fill_null(False).to_numpy()

    def _cells(self, column: str) -> pl.Series:
        return self.reports[column] if self._is_every_row else self.reports[column].gather(self.row)

    @computed_once
    def _is_every_row(self) -> bool:
        return len(self) == len(self.reports) and bool((self.row[1:] > self.row[:-1]).all())

    def mmsi(self, at: np.ndarray) -> pl.Series:
        return self.mmsi_of_ships.gather(self.ship[at])

    def cited(self, at: np.ndarray) -> pl.DataFrame:
        """Who sent each of these fixes, and where: the CITED columns."""
        texts = CITED[:-2]
        given = self.reports.select(pl.selectors.by_name(texts, require_all=False))[self.row[at]]
        missing = (pl.lit(None).alias(name) for name in texts if name not in given.columns)
        cited = given.with_columns(missing).select(texts).cast(pl.String)
        return cited.with_columns(lat=self.lat[at], lon=self.lon[at])

    def spans(self, stretches: Stretches, at: np.ndarray | None = None) -> pl.DataFrame:
        """A row for each stretch, with `start_s` and `end_s`. It cites its fix in `at`, or else its first."""
        first, last = stretches
        cited = self.cited(first if at is None else at)
        return cited.with_columns(start_s=self.time_s[first], end_s=self.time_s[last])


@compiled
def _reach(time_s: np.ndarray, ends: np.ndarray, at: np.ndarray, by_ms: np.ndarray) -> np.ndarray:
    """A binary search between the `ends` round each fix. Whole milliseconds compare exactly."""
    found, spell = np.empty(len(at), np.int64), np.searchsorted(ends, at)
    for each in range(len(at)):
        first = ends[spell[each] - 1] + 1 if spell[each] else 0
        low, high, wanted_ms = first, ends[spell[each]], np.rint(time_s[at[each]] * 1000) + by_ms[each]
        while low < high:
            middle = (low + high) // 2
            if np.rint(time_s[middle] * 1000) < wanted_ms:
                low = middle + 1
            else:
                high = middle
        is_past = by_ms[each] < 0 and np.rint(time_s[low] * 1000) > wanted_ms
        found[each] = max(low - is_past, first)
    return found
