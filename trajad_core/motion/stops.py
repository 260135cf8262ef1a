"""Every stop of every ship: how it came, where it lay, and how briskly it lost its speed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from trajad_core.geo import METRES_PER_NM
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.settings import Thresholds
from trajad_core.ranking import ORDINARY_LENGTH_M
from trajad_core.units import PASSING_KN, STEERAGE_KN, UNDER_POWER_KN
from trajad_core.yardsticks import APPROACH_S, BRIEF_S, SAME_SPOT_NM, WAIT_S

LEAST_S = 4 * 60  # a ferry's call at a landing
LONGEST_SILENCE_S = 24 * 3600  # boats switch off overnight at their berth
DERIVE_OVER_S = 15  # over less, the GPS error alone is a knot
STOP_LENGTHS = 3  # a ship takes more of its own lengths to stop from manoeuvring speed
STEP_TIMES = 3  # a single step between reports may be this many times as long as a sudden stop


def stopped_steps(fixes: Fixes, knots: np.ndarray, speeds_derived: np.ndarray) -> np.ndarray:
    """What "stopped" means: without steerage way between two thinned fixes. `speeds_derived` is by row."""
    frozen = ~speeds_derived[fixes.row] & (fixes.sog > UNDER_POWER_KN)
    return (knots < STEERAGE_KN) & ~frozen


def stops_in(fixes: Fixes, stopped: np.ndarray) -> Stretches:
    """The runs of `stopped` steps, joined wherever the ship has not left in between."""
    stops = Stretches.of_steps(stopped)
    breaks = stops.breaks()
    break_s = fixes.seconds(breaks)
    # Out and straight back is a stray position.
    moved_nm = np.where(break_s <= BRIEF_S, fixes.miles(breaks), breaks.total(fixes.step_nm))
    stops = stops.joined((moved_nm < SAME_SPOT_NM) & (break_s <= LONGEST_SILENCE_S))
    return stops.where(fixes.seconds(stops) >= LEAST_S)


def table_of(fixes: Fixes, stops: Stretches) -> pl.DataFrame:
    """`mmsi, lat, lon, start_s, end_s, approach_kn`, placed where the ship lay half-way through."""
    midway = (stops.first + stops.last) // 2
    approach = Stretches(fixes.reach(stops.first, -APPROACH_S, 2 * APPROACH_S), stops.first)
    return pl.DataFrame(
        {
            "mmsi": fixes.mmsi(midway),
            "lat": fixes.lat[midway],
            "lon": fixes.lon[midway],
            "start_s": fixes.time_s[stops.first],
            "end_s": fixes.time_s[stops.last],
            "approach_kn": fixes.knots(approach),  # 0 if it was not heard
        }
    )


def is_haul() -> pl.Expr:
    """A brief stop out of slow work, such as a trawler's to haul its net."""
    return (pl.col("approach_kn") < PASSING_KN) & (pl.col("end_s") - pl.col("start_s") < WAIT_S)


class Halts(NamedTuple):
    """Every time that a ship came from speed to rest."""

    fixes: Fixes  # those that were judged
    speed_kn: np.ndarray  # at each of them
    stops: Stretches  # from the last fast fix to the first stopped one
    length_m: np.ndarray  # of each one's ship, or an ordinary one
    ran_m: np.ndarray  # see `run_m`
    is_brisk: np.ndarray  # within seconds, or a few lengths

    @classmethod
    def among(cls, fixes: Fixes, speeds_derived: np.ndarray, settings: Thresholds) -> Halts:
        """`speeds_derived` marks the rows of the reports that gave no speeds."""
        longest_step_s = STEP_TIMES * settings.stop_seconds
        # The import's derived speed is smoothed over two minutes, which would hide the stop.
        if speeds_derived.any():
            judged = ~speeds_derived
            judged[fixes.one_in(DERIVE_OVER_S).row] = True
            fixes = fixes.take(np.flatnonzero(judged[fixes.row]))
            step_kn = np.where(np.isfinite(fixes.step_s), fixes.step_kn, np.nan)
            speed_kn = np.where(speeds_derived[fixes.row], step_kn, fixes.sog)
        else:
            speed_kn = fixes.sog

        # From a fast fix to a stopped one, with only middling speeds between.
        fast, stopped = speed_kn > settings.stop_from_kn, speed_kn < settings.stop_to_kn
        last_fast = np.flatnonzero(fast[:-1] & ~fast[1:])
        plain = (
            np.flatnonzero((fast | stopped)[1:] & ~(fast[:-1] & fast[1:]) & ~(stopped[:-1] & stopped[1:])) + 1
        )
        following = np.append(plain, last_fast[-1:])[np.searchsorted(plain, last_fast, "right")]
        stops = Stretches(last_fast, following)
        stops = stops.where(stopped[following] & np.isfinite(fixes.seconds(stops)))

        derived = speeds_derived[fixes.row[stops.first]]
        braking = Stretches(stops.first + derived, stops.last)  # a derived speed lasts until the next fix
        allowed_s = np.where(braking.last - braking.first <= 1, longest_step_s, settings.stop_seconds)
        step_s = fixes.step_s[stops.first]
        seen = step_s <= longest_step_s
        # A longer step will do if it covers so much ground that little time is left for braking.
        lost_s = step_s.clip(max=3600) * (1 - speed_kn[stops.first] / speed_kn[stops.first - 1].clip(min=1))
        seen |= derived & (step_s <= 2 * longest_step_s) & (np.abs(lost_s) <= settings.stop_seconds / 2)
        quick = (fixes.seconds(braking) <= allowed_s) & seen
        # A large ship that runs aground takes minutes, but little room.
        length_m = fixes.take(stops.first).numbers("length")
        length_m = np.where(length_m > 0, length_m, ORDINARY_LENGTH_M)
        ran_m = run_m(fixes, speed_kn, stops)
        return cls(fixes, speed_kn, stops, length_m, ran_m, quick | (ran_m <= STOP_LENGTHS * length_m))

    def where(self, keep: np.ndarray) -> Halts:
        of_each = (self.length_m[keep], self.ran_m[keep], self.is_brisk[keep])
        return Halts(self.fixes, self.speed_kn, self.stops.where(keep), *of_each)


def run_m(fixes: Fixes, speed_kn: np.ndarray, stops: Stretches) -> np.ndarray:
    """How far the ship ran in each stop: the longer of what its positions and its speeds show.

    A ship that is lost at speed and heard again at rest nearby has not stopped short.
    """
    at = stops.steps()
    by_speed_nm = np.minimum(speed_kn[at], 2 * STEERAGE_KN) * fixes.step_s[at] / 3600
    step_nm, steps = np.fmax(fixes.step_nm[at], by_speed_nm), stops.last - stops.first
    return np.bincount(np.repeat(np.arange(len(steps)), steps), step_nm, len(steps)) * METRES_PER_NM
