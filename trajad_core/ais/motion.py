"""What a track's fixes show: speed and course, stops, and the values between them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trajad_core import geo
from trajad_core.ais.steps import Steps, runs, spread
from trajad_core.geo import wrap_deg

# Speed and course from positions.

# The same stretch of time whatever the reporting rate. Over two minutes, 10 m of GPS noise is 0.2 kn.
HALF_WINDOW_S = 60.0
COARSE_HALF_WINDOW_S = 600.0  # positions rounded to 0.01° change only every few minutes


def velocity_kn(
    steps: Steps, half_window_s: float | np.ndarray | None = None, legs: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Knots east and north at each fix, from where the ship was `half_window_s` before and after.

    Without a window, from the fixes on either side. `legs` are offsets of unbroken runs of fixes, by
    default the tracks; nothing is measured across two. A lone fix gets NaN.
    """
    legs = runs(steps.first) if legs is None else legs
    first, last = legs[:-1], legs[1:] - 1
    if half_window_s is None:
        index = np.arange(len(steps.lat))
        before, after = np.maximum(index - 1, spread(first, legs)), np.minimum(index + 1, spread(last, legs))
        ends = [degrees[at] for at in (before, after) for degrees in (steps.lat, steps.lon)]
        elapsed_ms = steps.time_ms[after] - steps.time_ms[before]
    else:
        clock_ms = steps.clock_ms(legs)
        start = np.maximum(clock_ms - half_window_s * 1000, spread(clock_ms[first], legs))
        end = np.minimum(clock_ms + half_window_s * 1000, spread(clock_ms[last], legs))
        axes = (steps.lat, steps.unwrapped_lon)
        ends = [np.interp(when, clock_ms, degrees) for when in (start, end) for degrees in axes]
        elapsed_ms = end - start
    east_nm, north_nm = geo.offset_nm(*ends)
    with np.errstate(invalid="ignore", divide="ignore"):
        return east_nm / elapsed_ms * 3.6e6, north_nm / elapsed_ms * 3.6e6


def speed_and_course(
    steps: Steps, half_window_s: float | np.ndarray | None = None, legs: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`velocity_kn` as knots and degrees."""
    east_kn, north_kn = velocity_kn(steps, half_window_s, legs)
    return np.hypot(east_kn, north_kn), geo.course_deg(east_kn, north_kn)


def as_if_reported(steps: Steps, legs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Speeds and courses to stand in for those that a file lacks."""
    half_window_s = np.where(steps.coarse, COARSE_HALF_WINDOW_S, HALF_WINDOW_S)
    speed_kn, course_deg = speed_and_course(steps, half_window_s, legs)
    # A ship that has not moved keeps the course it had.
    known = speed_kn > 0
    known[legs[:-1]] = True
    return speed_kn.round(2), spread(course_deg[known], runs(known)).round(1) % 360


# Where ships lie stopped.


class Stops(NamedTuple):
    """Stop i lasts from fix `first[i]` to fix `last[i]` of one track."""

    first: np.ndarray
    last: np.ndarray

    def cover(self, fixes: int) -> np.ndarray:
        """Whether each of so many fixes lies in a stop."""
        edges = np.zeros(fixes + 1, np.int8)
        edges[self.first] = 1
        edges[self.last + 1] -= 1
        return np.cumsum(edges[:-1], dtype=np.int8).astype(bool)


def find_stops(stopped: np.ndarray, time_s: np.ndarray, begins: np.ndarray, least_s: float = 0) -> Stops:
    """The runs of `stopped` fixes, such as `speed_kn < STOPPED_KN`, that last `least_s` or longer.

    `begins` marks each track's first fix, and any other that no stop may reach back from, such as the
    first after a long silence.
    """
    goes_on = stopped[1:] & stopped[:-1] & ~begins[1:]
    first = np.flatnonzero(stopped & ~np.append(False, goes_on)[: len(stopped)])
    last = np.flatnonzero(stopped & ~np.append(goes_on, False)[: len(stopped)])
    long_enough = time_s[last] - time_s[first] >= least_s
    return Stops(first[long_enough], last[long_enough])


# Values between fixes, for many tracks at once.


@dataclass(frozen=True, eq=False)
class Resampler:
    """Wanted moment i lies `share[i]` of the way from fix `before[i]` to fix `after[i]`."""

    before: np.ndarray
    after: np.ndarray
    share: np.ndarray

    @classmethod
    def at(cls, offsets: np.ndarray, clock: np.ndarray, track: np.ndarray, wanted: np.ndarray) -> Resampler:
        """For the moments `wanted`, each on its `track`. Beyond a track's ends, the ends hold.

        Track i owns the fixes `offsets[i]:offsets[i + 1]`. `clock` never falls within a track: it is
        the time of each fix, or the distance sailed. `track` and `wanted` may have any one shape.
        """
        first, last = offsets[:-1], offsets[1:] - 1
        # Lay the tracks end to end on one clock, only to find each moment's neighbours.
        shift = np.append(0.0, np.cumsum(np.ceil(clock[last] - clock[first]) + 1))[:-1] - clock[first]
        joined = clock + np.repeat(shift, np.diff(offsets))
        first, last = first[track], last[track]
        before = np.searchsorted(joined, wanted + shift[track], side="right") - 1
        before = np.maximum(np.minimum(before, last - 1), first)
        after = np.minimum(before + 1, last)
        share = (wanted - clock[before]) / np.maximum(clock[after] - clock[before], 1e-12)
        return cls(before, after, np.clip(share, 0, 1))

    def values(self, per_fix: np.ndarray) -> np.ndarray:
        start = per_fix[self.before]
        return (start + self.share * (per_fix[self.after] - start)).astype(per_fix.dtype)

    def angles(self, per_fix_deg: np.ndarray) -> np.ndarray:
        """Courses or longitudes, the short way round. The result may lie just outside their range."""
        start = per_fix_deg[self.before]
        return (start + self.share * wrap_deg(per_fix_deg[self.after] - start)).astype(per_fix_deg.dtype)

    def positions(self, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.values(lat), wrap_deg(self.angles(lon))
