"""Speed and course from positions."""

import numpy as np

from trajad_core import geo
from trajad_core.ais.steps import Steps, runs, spread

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
